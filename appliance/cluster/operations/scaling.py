"""Changing the number of workers. Every step can be repeated, so a second run finishes a failed one."""

from collections.abc import Callable
from datetime import UTC, datetime

from appliance.cluster.operations import ansible, draining, enrolment, logins
from appliance.cluster.operations.ledger import Ledger
from appliance.cluster.proxmox import stack, template
from appliance.cluster.proxmox.api import Proxmox
from appliance.cluster.site import Site
from appliance.cluster.topology import description
from appliance.cluster.topology.hosts import worker
from appliance.cluster.topology.schema import MAX_WORKERS
from appliance.schema.base import Frozen
from appliance.schema.errors import ApplianceError, BadInput


class Scaled(Frozen):
    workers: int
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


def scale(site: Site, ledger: Ledger, count: int, existing: set[str], say: Callable[[str], None]) -> Scaled:
    """Drain those that go, edit the file, run Pulumi, set up those that come, and settle the credentials."""
    wanted = {worker(site.cluster, number).name for number in range(1, count + 1)}
    touched = sorted({*ledger.entries.scaling, *(wanted ^ existing)})
    coming = [name for name in touched if name in wanted]
    going = [name for name in touched if name not in wanted]
    program = stack.select(site.path, site.cluster.name) if touched else None
    client = logins.admin_host_client(site)

    ledger.note(scaling=tuple(touched))
    draining.drain(client, going, say)
    description.set_workers(site.path, count)
    site = Site(site.path)
    for name in sorted(wanted - existing):
        site.forget_host(name)
    if program:
        stack.update(program, touched, say)
    if coming:
        ansible.play(site, "site.yml", limit=coming)
    if missed := sorted(set(coming) & set(enrolment.reconcile(site, say).unreachable)):
        raise ApplianceError(f"{', '.join(missed)} could not be enrolled. Mend that, and run this again.")
    draining.await_silence(client, going)
    draining.release(client, touched)

    entries = ledger.entries
    clean = {name: since for name, since in entries.clean_since.items() if name in wanted}
    ledger.note(
        scaling=(),
        recycling={name: held for name, held in entries.recycling.items() if name in wanted},
        reimaged=entries.reimaged & wanted,
        clean_since=clean | dict.fromkeys(wanted - existing, datetime.now(UTC)),
    )
    return Scaled(workers=count, added=tuple(coming), removed=tuple(going))


def present(site: Site, count: int) -> set[str]:
    """The workers that Proxmox has, whatever the file says. Refused if the rest cannot be made."""
    cluster, guests, found = site.cluster, Proxmox(site.cluster).guests(), set()
    for number in range(1, MAX_WORKERS + 1):
        host = worker(cluster, number)
        assert host.guest_id
        assert host.node
        guest = guests.get(host.guest_id)
        if guest and guest.stands_for(host):
            found.add(host.name)
        elif guest and number <= count:
            raise BadInput(
                f"The id of {host.name}, {guest.id}, is that of {guest.name}. Set proxmox.ids.{host.name}."
            )
        elif number <= count:
            template.require(cluster, guests, host.node)
    return found
