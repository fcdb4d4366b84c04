"""What the playbooks do on the admin host. Each step returns the values that Ansible registers."""

import base64
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from appliance.cluster.doctor.examination import ADMIN, examine
from appliance.cluster.operations import backups, draining, enrolment, logins
from appliance.cluster.packaging import front_end_files
from appliance.cluster.packaging.gather import gather
from appliance.cluster.secrets import bundle_keys
from appliance.cluster.secrets.vault import Vault
from appliance.cluster.site import Site
from appliance.cluster.topology.hosts import hosts_of
from appliance.schema.errors import BadInput
from appliance.server import staffing
from appliance.settings import expanded


def payload(site: Site, without: Sequence[str] = (), workers_only: bool = False) -> dict[str, Any]:
    return gather(site, without, workers_only=workers_only).model_dump(mode="json")


def renew_authority(site: Site) -> dict[str, Any]:
    renewed = site.keyring.renew_authority()
    told = [
        "The cluster has a new authority. Give every operator its certificate, which is printed at the end."
    ]
    return {"changed": renewed, "warnings": told if renewed else []}


def enrol(site: Site, required: Sequence[str] = ()) -> dict[str, Any]:
    said: list[str] = []
    done = enrolment.reconcile(site, said.append)
    failed = bool(set(required) & set(done.unreachable))
    return {"changed": bool(done.enrolled or done.revoked), "failed": failed, "msg": " ".join(said)}


def welcome(site: Site) -> dict[str, Any]:
    return {"url": site.url, "authority": str(site.authority_file()), "code": logins.first_login(site)}


def flows(site: Site) -> dict[str, Any]:
    """Flowise's flows as one JSON text, in base64, so that Ansible does not take their braces for its own."""
    titled = [
        {"name": flow.title, "data": front_end_files.graph(name)}
        for name, flow in front_end_files.FLOWS.items()
    ]
    return {"flows": base64.b64encode(json.dumps(titled).encode()).decode()}


def drain(site: Site) -> dict[str, Any]:
    """Drain every worker, and wait for their jobs. Those that someone else drained stay so afterwards."""
    client, ours = logins.admin_host_client(site), site.vault.get("drained") or ""
    statuses = client.call(staffing.workers)
    names = [one.name for one in statuses if not one.drained]
    site.vault.put("drained", " ".join(sorted({*ours.split(), *names})))
    draining.drain(client, [one.name for one in statuses], lambda _: None)
    return {"changed": bool(names)}


def undrain(site: Site, backup: str | None = None) -> dict[str, Any]:
    """A `backup` that an upgrade made brings that upgrade's drains back with it."""
    vaults = [site.vault, *([Vault(_beside(site, backup) / site.vault.path.name)] if backup else [])]
    ours = {name for vault in vaults for name in (vault.get("drained") or "").split()}
    draining.release(logins.admin_host_client(site), ours)
    site.vault.drop("drained")
    return {"changed": bool(ours)}


def await_workers(site: Site, seconds: float = 180) -> dict[str, Any]:
    """Wait until each of the file's workers is known to the orchestrator."""
    client, deadline = logins.admin_host_client(site), time.monotonic() + seconds
    wanted = {one.name for one in hosts_of(site.cluster, "worker")}
    while True:
        away = ("lost", "connecting", "stopping")
        if not (
            missing := wanted - {one.name for one in client.call(staffing.workers) if one.state not in away}
        ):
            return {}
        if time.monotonic() > deadline:
            return {
                "warnings": [f"{', '.join(sorted(missing))} did not report for work. Run `appliance doctor`."]
            }
        time.sleep(1)


def rotate(site: Site, authority: bool = False) -> dict[str, Any]:
    site.keyring.rotate(with_authority=authority)
    return {"changed": True}


def doctor(site: Site) -> dict[str, Any]:
    """A missed nightly backup is no reason to keep the workers drained."""
    failed = [one for one in examine(site) if one.result == "failed" and one.host != ADMIN]
    return {
        "failed": bool(failed),
        "msg": [f"{one.host}, {one.check}: {one.detail}. {one.fix}" for one in failed],
    }


def begin_backup(site: Site, folder: str | None = None, nightly: bool = False) -> dict[str, Any]:
    usual = backups.nightly_folder(site) if nightly else site.path.parent / site.cluster.backups.folder
    path = _beside(site, folder) if folder else usual / time.strftime(backups.TIME_FORMAT, time.gmtime())
    if path.exists() and any(path.iterdir()):
        raise BadInput(f"{path} is not empty. Give a new folder as backup_folder.")
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return {"changed": True, "folder": str(path)}


def seal_backup(site: Site, folder: str) -> dict[str, Any]:
    backups.seal(site, Path(folder))
    return {"changed": True}


def prune_backups(site: Site) -> dict[str, Any]:
    return {"changed": bool(backups.prune(site))}


def expect_backups(site: Site) -> dict[str, Any]:
    return {"changed": backups.expect(site)}


def check_backup(site: Site, folder: str) -> dict[str, Any]:
    backups.check(site, _beside(site, folder))
    return {"folder": str(_beside(site, folder))}


def keep_keys(site: Site, archive: str, restoring: bool = False) -> dict[str, Any]:
    return {"changed": bundle_keys.merge(site, archive, restoring)}


def check_keys(site: Site, folder: str) -> dict[str, Any]:
    backups.check_keys(site, _beside(site, folder))
    return {}


def kept_keys(site: Site) -> dict[str, Any]:
    return {"archive": bundle_keys.packed(site)}


def _beside(site: Site, folder: str) -> Path:
    """A task does not run in the caller's folder, so a relative path starts beside `cluster.yaml`."""
    return site.path.parent / expanded(folder)


STEPS: dict[str, Callable[..., dict[str, Any]]] = {
    step.__name__: step
    for step in (
        *(payload, renew_authority, enrol, await_workers, welcome, flows),
        *(drain, undrain, rotate, doctor),
        *(begin_backup, seal_backup, check_backup, prune_backups, expect_backups),
        *(keep_keys, check_keys, kept_keys),
    )
}
