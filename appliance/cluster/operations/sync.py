"""Keeping the number of workers the same in the GUI, in `cluster.yaml` and in Proxmox."""

from collections.abc import Callable
from contextlib import suppress

from appliance.cluster.operations import enrolment, logins, recycling, scaling
from appliance.cluster.operations.ledger import Busy, Ledger, opened
from appliance.cluster.site import Site
from appliance.cluster.topology import description
from appliance.cluster.topology.hosts import hosts_of
from appliance.schema.errors import ApplianceError
from appliance.server import headcount


class Synced(scaling.Scaled):
    recycled: tuple[str, ...] = ()
    enrolled: tuple[str, ...] = ()
    revoked: tuple[str, ...] = ()
    unreachable: tuple[str, ...] = ()


def sync(site: Site, say: Callable[[str], None]) -> Synced:
    """Renew credentials, follow the GUI's count, and recycle what is due. Only the last two need Proxmox."""
    try:
        credentials = enrolment.reconcile(site, say).model_dump()
        with opened(site.folder) as ledger:
            return _act(site, ledger, say).model_copy(update=credentials)
    except Busy as busy:
        say(str(busy))
        return Synced(workers=site.cluster.workers, **credentials)
    except ApplianceError as error:
        # Whoever asked in the GUI should learn why nothing happens.
        with suppress(ApplianceError):
            _report(Site(site.path), Ledger(site.folder), str(error))
        raise


def overrule(site: Site, count: int, say: Callable[[str], None]) -> scaling.Scaled:
    """Scale to the admin's own count, in place of whatever the GUI has asked for so far."""
    description.with_workers(site.path, count)
    with opened(site.folder) as ledger:
        existing = scaling.present(site, count)
        ledger.note(
            wish=logins.admin_host_client(site).call(headcount.headcount).set_at or ledger.entries.wish
        )
        scaled = scaling.scale(site, ledger, count, existing, say)
        _announce(Site(site.path), ledger)
        return scaled


def _announce(site: Site, ledger: Ledger, remark: str | None = None) -> None:
    """Tell the GUI what the file now says. A wish that nobody has acted on yet is left standing."""
    wish = _report(site, ledger, remark)
    if wish.set_at == ledger.entries.wish and wish.desired not in (None, site.cluster.workers):
        ledger.note(
            wish=logins.admin_host_client(site)
            .call(headcount.set_headcount, count=site.cluster.workers)
            .set_at
        )


def _act(site: Site, ledger: Ledger, say: Callable[[str], None]) -> Synced:
    cluster, client = site.cluster, logins.admin_host_client(site)
    wish, count, remark = client.call(headcount.headcount), cluster.workers, None
    recycling.set_aside(site, ledger)
    # Only a newer wish counts. Otherwise it would undo each later edit of the file, as would a restored one.
    followed = ledger.entries.wish
    if wish.desired is not None and wish.set_at and (followed is None or wish.set_at > followed):
        count = min(max(wish.desired, 1), cluster.worker_limit)
        if count != wish.desired:
            allowed = f"{site.path.name} allows 1 to {cluster.worker_limit} workers"
            remark = f"{allowed}, so {wish.desired} became {count}."
            say(remark)
    scaled = scaling.Scaled(workers=count)
    if count != cluster.workers or ledger.entries.scaling:
        scaled = scaling.scale(site, ledger, count, scaling.present(site, count), say)
        site = Site(site.path)
    ledger.note(wish=wish.set_at or followed)

    recycled = recycling.recycle(site, ledger, recycling.due(site, ledger), say, resume=True)
    _announce(site, ledger, remark)
    return Synced(**scaled.model_dump(), recycled=recycled)


def _report(site: Site, ledger: Ledger, error: str | None) -> headcount.Headcount:
    cluster = site.cluster
    gpus = sum(len(host.gpus) for host in hosts_of(cluster, "ollama"))
    ready = sum(host.name not in ledger.entries.scaling for host in hosts_of(cluster, "worker"))
    return logins.admin_host_client(site).call(
        headcount.report_sync, actual=ready, maximum=cluster.worker_limit, gpus=gpus, error=error
    )
