"""Workers' credentials: short-lived, and held in memory alone.

The broker is the record of who is enrolled. Each worker's account has a tag that says until when, and a
timer on the queue's host deletes the accounts whose time is up.
"""

import io
import json
import secrets
import tarfile
import time
from collections.abc import Callable, Mapping
from datetime import timedelta

from filelock import FileLock

from appliance.cluster.operations import shell
from appliance.cluster.secrets import authority
from appliance.cluster.site import Site
from appliance.cluster.topology.flows import PORTS
from appliance.cluster.topology.hosts import Host, hosts_of
from appliance.dispatch import permissions
from appliance.schema.base import Frozen, digest

LIFETIME = timedelta(hours=48)
RENEW_WITHIN = timedelta(hours=24)

_TAG = "until-"
_FOLDER = "/run/appliance"

# The stamp comes last, so an enrolment that is cut short is done again. A running worker ends its job first.
_INSTALL = f"""
test "$(stat -f -c %T /run)" = tmpfs
install -d -m 755 {_FOLDER}
cd {_FOLDER}
rm -f stamp
tar -x
systemctl restart --no-block appliance-worker rsyslog
mv stamp.new stamp
"""


class Enrolled(Frozen):
    enrolled: tuple[str, ...] = ()
    revoked: tuple[str, ...] = ()
    unreachable: tuple[str, ...] = ()


def reconcile(site: Site, say: Callable[[str], None] = lambda _: None) -> Enrolled:
    """Enrol each worker that lacks credentials or will soon, and revoke those that the file no longer has."""
    with FileLock(site.folder / "enrolment.lock"):
        workers, ends = hosts_of(site.cluster, "worker"), accounts(site)
        revoked = sorted(ends.keys() - {worker.name for worker in workers})
        for name in revoked:
            revoke(site, name)
            site.forget_host(name)
            say(f"{name} has lost its credentials.")

        stamps = shell.on_each(workers, lambda one: shell.run(site, one, f"cat {_FOLDER}/stamp || true"))
        soon = time.time() + RENEW_WITHIN.total_seconds()
        due = [
            one
            for one in workers
            if isinstance(stamps[one.name], str)
            and (ends.get(one.name, 0) < soon or stamps[one.name] != _stamp(site, ends[one.name]))
        ]
        outcomes: dict[str, object] = {**stamps, **_enrolled(site, due)}
        faults = {name: fault for name, fault in outcomes.items() if isinstance(fault, shell.HostFault)}
        enrolled = tuple(one.name for one in due if one.name not in faults)
        for message in (*(f"{name} is enrolled." for name in enrolled), *map(str, faults.values())):
            say(message)
        return Enrolled(enrolled=enrolled, revoked=tuple(revoked), unreachable=tuple(faults))


def accounts(site: Site) -> dict[str, int]:
    """When each worker's account on the broker ends, in seconds since 1970."""
    listed = json.loads(shell.run(site, site.only("queue"), "rabbitmqctl list_users --formatter json"))
    return {
        entry["user"]: int(tag.removeprefix(_TAG))
        for entry in listed
        for tag in entry["tags"]
        if tag.startswith(_TAG)
    }


def revoke(site: Site, name: str) -> None:
    """RabbitMQ closes the connections of a deleted account, and the orchestrator sends its job elsewhere."""
    shell.run(site, site.only("queue"), f"rabbitmqctl delete_user {site.host(name).name}")


def _enrolled(site: Site, workers: list[Host]) -> Mapping[str, object]:
    if not workers:
        return {}
    until = int(time.time() + LIFETIME.total_seconds())
    passwords = {one.name: secrets.token_hex(24) for one in workers}
    definitions = {
        "users": [
            {"name": name, "password": word, "tags": f"{_TAG}{until}"} for name, word in passwords.items()
        ],
        "permissions": [
            {"user": name, "vhost": "/", **permissions.worker(name)._asdict()} for name in passwords
        ],
    }
    shell.run(site, site.only("queue"), "appliance-import-accounts", json.dumps(definitions))
    parcels = {one.name: _parcel(site, one, passwords[one.name], until) for one in workers}
    return shell.on_each(workers, lambda one: shell.run(site, one, _INSTALL, parcels[one.name]))


def _settings(site: Site) -> dict[str, str]:
    settings = {}
    if site.cluster.allow.workers_to_vector:
        settings["APPLIANCE_QDRANT_URL"] = f"https://{site.only('vector').fqdn}:{PORTS['qdrant']}"
        settings["APPLIANCE_QDRANT_KEY"] = site.vault.password("qdrant-read-only")
    if site.cluster.allow.workers_to_papers:
        settings["APPLIANCE_GROBID_URL"] = f"https://{site.only('papers').fqdn}:{PORTS['grobid']}"
    return settings


def _stamp(site: Site, until: int) -> str:
    return digest(
        [until, site.keyring.job_key().public, site.keyring.authority().certificate, _settings(site)]
    )


def _parcel(site: Site, worker: Host, password: str, until: int) -> bytes:
    broker = f"amqps://{worker.name}:{password}@{site.only('queue').fqdn}:{PORTS['amqp']}/"
    settings = {"APPLIANCE_BROKER_URL": broker, **_settings(site)}
    identity = authority.issue(site.keyring.authority(), worker, LIFETIME)
    files = {
        "worker.env": (0o600, "".join(f"{key}={value}\n" for key, value in settings.items())),
        "jobs.pem": (0o644, site.keyring.job_key().public),
        "cert.pem": (0o644, identity.certificate),
        "key.pem": (0o640, identity.key),
        "stamp.new": (0o600, _stamp(site, until)),
    }
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, (mode, text) in files.items():
            entry = tarfile.TarInfo(name)
            entry.mode, entry.size, entry.uname, entry.gname = mode, len(text), "root", "ssl-cert"
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()
