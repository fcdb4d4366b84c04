"""Returning workers to the clean image."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta

from appliance.cluster.operations import ansible, draining, enrolment, logins
from appliance.cluster.operations.ledger import Ledger
from appliance.cluster.proxmox import template
from appliance.cluster.proxmox.api import Proxmox
from appliance.cluster.site import Site
from appliance.cluster.topology.hosts import Host, hosts_of
from appliance.schema.documents import near_miss
from appliance.schema.errors import ApplianceError, BadInput
from appliance.server import staffing


def recycle(
    site: Site, ledger: Ledger, names: Sequence[str], say: Callable[[str], None], resume: bool = False
) -> tuple[str, ...]:
    """One at a time, so that runs go on, and a fault takes one worker out and not all.

    With `resume`, a worker that got its clean disk in a failed try is not given another.
    """
    workers = {host.name: host for host in hosts_of(site.cluster, "worker")}
    for name in names:
        if name not in workers:
            hint = near_miss(name, workers) or f" Its workers are {', '.join(workers)}."
            raise BadInput(f'{site.path.name} has no worker "{name}".{hint}')
    done = tuple(dict.fromkeys(names))
    for name in done:
        if not (resume and name in ledger.entries.reimaged):
            _reimage(site, ledger, workers[name], say)
        _set_up(site, ledger, name, say)
    return done


def set_aside(site: Site, ledger: Ledger) -> None:
    """Drain each worker with a new violation. That needs no Proxmox, so it holds whatever fails later."""
    client = logins.admin_host_client(site)
    for name, one in draining.statuses(client, _names(site)).items():
        if one.last_violation not in (None, ledger.entries.violations.get(name)):
            ledger.note(recycling={name: one.drained} | ledger.entries.recycling)
            if not one.drained:
                client.call(staffing.drain, name=name)


def due(site: Site, ledger: Ledger) -> list[str]:
    """Those set aside or left unfinished, and the one that is longest past its time."""
    names, now = _names(site), datetime.now(UTC)
    # A worker that `pulumi up` made is as old as the first sync that saw it.
    ledger.note(clean_since={name: ledger.entries.clean_since.get(name, now) for name in names})
    entries = ledger.entries
    unfinished = [name for name in names if name in entries.recycling]
    oldest = min(names, key=entries.clean_since.__getitem__)
    stale = now - entries.clean_since[oldest] >= timedelta(hours=site.cluster.recycle_hours)
    return list(dict.fromkeys([*unfinished, *[oldest] * stale]))


def _names(site: Site) -> list[str]:
    return [host.name for host in hosts_of(site.cluster, "worker")]


def _reimage(site: Site, ledger: Ledger, host: Host, say: Callable[[str], None]) -> None:
    proxmox, name = Proxmox(site.cluster), host.name
    guests = proxmox.guests()
    guest = guests.get(host.guest_id or 0)
    if not guest or not guest.stands_for(host):
        raise BadInput(f"Proxmox has no {name}. Run `appliance workers scale {site.cluster.workers}`.")
    clean, client = template.require(site.cluster, guests, guest.node), logins.admin_host_client(site)

    before = draining.statuses(client, [name]).get(name)
    ledger.note(recycling={name: bool(before and before.drained)} | ledger.entries.recycling)
    draining.drain(client, [name], say)
    say(f"Giving {name} a clean disk.")
    ledger.note(reimaged=ledger.entries.reimaged - {name})
    template.reimage(proxmox, host, guest, clean)
    site.forget_host(name)
    ledger.note(reimaged=ledger.entries.reimaged | {name})


def _set_up(site: Site, ledger: Ledger, name: str, say: Callable[[str], None]) -> None:
    client = logins.admin_host_client(site)
    last = draining.statuses(client, [name]).get(name)
    ansible.play(site, "site.yml", limit=[name])
    if name in enrolment.reconcile(site, say).unreachable:
        raise ApplianceError(f"{name} could not be enrolled. Mend that, and run this again.")
    if not ledger.entries.recycling[name]:
        draining.release(client, [name])

    entries = ledger.entries
    ledger.note(
        recycling={other: held for other, held in entries.recycling.items() if other != name},
        reimaged=entries.reimaged - {name},
        clean_since=entries.clean_since | {name: datetime.now(UTC)},
        violations=entries.violations | ({name: last.last_violation} if last and last.last_violation else {}),
    )
