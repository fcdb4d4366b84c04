"""The doctor's round of a cluster."""

import json
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address
from pathlib import Path

from appliance.cluster.doctor import expectations, inference
from appliance.cluster.doctor.diagnosis import Diagnosis, judged
from appliance.cluster.doctor.expectations import CONVERGE
from appliance.cluster.doctor.probes import Probe, probes
from appliance.cluster.operations import backups, logins, shell
from appliance.cluster.site import Site
from appliance.cluster.topology.hosts import Host, hosts, hosts_of
from appliance.runs.plan import allowlist
from appliance.schema.base import Frozen
from appliance.schema.errors import ApplianceError
from appliance.server import staffing

ADMIN = "admin host"

_MOST_SKEW_SECONDS = 60
_LEAST_FREE = 0.05
_MOST_HOURS_WITHOUT_BACKUP = 36
_PATIENCE_SECONDS = {True: 10, False: 3}


class _Report(Frozen):
    units: dict[str, str]
    failed: tuple[str, ...]
    free: float
    swap: bool
    probes: tuple[bool, ...]
    commands: tuple[tuple[bool, str], ...]
    time: float


def examine(site: Site, *, scheduled: bool = False) -> list[Diagnosis]:
    """A scheduled round, or one during a run, makes Ollama unload no model."""
    internet, may_evict = upstream_address(site), not scheduled and not _may_be_at_work(site)

    def visit(host: Host) -> list[Diagnosis]:
        models = inference.examined(site, host, may_evict) if host.role == "ollama" else ()
        return [*examined(site, host, internet), *models]

    findings = []
    fix = "Start it in Proxmox, check the admin host's route to it, and run `ansible-playbook site.yml`."
    for name, found in shell.on_each(hosts(site.cluster), visit).items():
        if isinstance(found, shell.HostFault):
            findings.append(judged(name, "ssh", str(found), fix))
        else:
            findings += [judged(name, "ssh", None, fix), *found]
    return [*findings, *_through_the_api(site), *nightly_backup(site)]


def nightly_backup(site: Site) -> Iterator[Diagnosis]:
    if (seconds := backups.seconds_without(site)) is not None:
        hours = seconds / 3600
        fault = f"none for {hours:.0f} hours" if hours > _MOST_HOURS_WITHOUT_BACKUP else None
        yield judged(ADMIN, "nightly backup", fault, "Read `journalctl -u appliance-backup` here.")


def _may_be_at_work(site: Site) -> bool:
    with suppress(ApplianceError):
        return any(one.job_id for one in logins.admin_host_client(site).call(staffing.workers))
    return True


def upstream_address(site: Site) -> IPv4Address | None:
    """Where the mirror gets its packages: an address outside that is known to answer."""
    if site.cluster.network.air_gapped:
        return None
    script = "getent ahostsv4 $(grep -om1 '://[^/: ]*' /etc/apt/appliance.list | cut -c4-)"
    with suppress(shell.HostFault, ValueError, IndexError):
        return IPv4Address(shell.run(site, site.only("mirror"), script).split()[0])
    return None


def examined(site: Site, host: Host, internet: IPv4Address | None) -> Iterator[Diagnosis]:
    commands = list(expectations.commands(site, host))
    packets = probes(site.cluster, host, internet) if host.role == "worker" else []
    order = {
        "units": expectations.units(site, host),
        "commands": [command.script for command in commands],
        "probes": [(one.address, one.port, one.protocol, _PATIENCE_SECONDS[one.allowed]) for one in packets],
    }
    source, began = Path(__file__).with_name("inside.py").read_text(), time.time()
    printed = shell.run(site, host, f"python3 - {shlex.quote(json.dumps(order))}", source)
    try:
        report = _Report.model_validate_json(printed)
        answers, passed = (
            list(zip(commands, report.commands, strict=True)),
            dict(zip(packets, report.probes, strict=True)),
        )
    except ValueError:
        raise shell.HostFault(f"{host.name} gave a report that cannot be read.") from None

    yield _services(host, report)
    yield _system(host, report, skew=max(began - report.time, report.time - time.time()))
    for command, (worked, said) in answers:
        last = re.sub(r"\s+", " ", said.rpartition("\n")[2])[:200]
        yield judged(host.name, command.check, None if worked else last or "it failed", command.fix, last)
    if packets:
        yield from _flows(host, passed)


def _services(host: Host, report: _Report) -> Diagnosis:
    down = [unit for unit, state in report.units.items() if state != "active"] + list(report.failed)
    if down == ["qdrant"] and report.units["qdrant"] == "unmet":
        return Diagnosis(host=host.name, check="services", result="skipped", detail="Qdrant was left out")
    fix = f"Read `journalctl -u {down and down[0]}` on {host.name}. {CONVERGE}"
    return judged(
        host.name,
        "services",
        f"not running: {', '.join(down)}" if down else None,
        fix,
        ", ".join(report.units),
    )


def _system(host: Host, report: _Report, skew: float) -> Diagnosis:
    clock = "Check chrony on the mirror, and the clocks of the admin host and the Proxmox nodes."
    faults = [
        (skew > _MOST_SKEW_SECONDS, f"its clock is {skew:.0f} s from this machine's", clock),
        (
            report.free < _LEAST_FREE,
            f"{report.free:.0%} of its disk is free",
            "Raise its disk_gb under `sizes`.",
        ),
        (report.swap and host.kind == "vm", "it swaps", CONVERGE),
    ]
    fault, fix = next(((fault, fix) for found, fault, fix in faults if found), (None, ""))
    return judged(host.name, "system", fault, fix, f"{report.free:.0%} of the disk is free")


def _flows(host: Host, passed: dict[Probe, bool]) -> Iterator[Diagnosis]:
    mend = (
        "Run `pulumi up` and `ansible-playbook site.yml`. `cluster plan` has the rules for your own router."
    )
    urgent = f"Run `appliance workers drain {host.name}` now, and find who changed the firewalls. {mend}"
    for allowed, check, wrongly, rightly, fix in (
        (True, "allowed flows", "blocked", "pass", mend),
        (False, "other flows", "it reaches", "are blocked", urgent),
    ):
        tried = [probe for probe in passed if probe.allowed == allowed]
        wrong = ", ".join(str(probe) for probe in tried if passed[probe] != allowed)
        yield judged(host.name, check, wrong and f"{wrongly}: {wrong}", fix, f"{len(tried)} {rightly}")


def _through_the_api(site: Site) -> Iterator[Diagnosis]:
    read = "Read `journalctl -u appliance` on the orchestrator."
    try:
        client = logins.admin_host_client(site)
        states = {one.name: one.state for one in client.call(staffing.workers)}
        yield judged("orchestrator", "api", None, read, site.url)
        for worker in hosts_of(site.cluster, "worker"):
            state = states.get(worker.name, "unknown")
            fault = f"it is {state} to the orchestrator" if state in ("unknown", "lost") else None
            fix = f"Run `appliance workers sync`, and read `journalctl -u appliance-worker` on {worker.name}."
            yield judged(worker.name, "takes jobs", fault, fix, state)
        yield judged("orchestrator", "pool", None, read, f"{len(client.call(allowlist.models))} models")
    except ApplianceError as error:
        yield judged("orchestrator", "api", str(error), read)
