"""How many workers people want, and how many the admin host last found. Only that host acts on it."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import AwareDatetime

from appliance.governance import audit
from appliance.governance.policy import require_role
from appliance.schema.base import Frozen
from appliance.schema.errors import BadInput, Refused
from appliance.schema.person import Person
from appliance.store import memo_rows
from appliance.store.store import Store
from appliance.store.versioned import read

DEFAULT = 3
CEILING = 1000
MAX_ERROR = 1000

_WISH, _SYNC = "headcount/wish", "headcount/sync"


class Sync(Frozen):
    format: Literal[1] = 1
    at: AwareDatetime
    actual: int
    maximum: int
    gpus: int
    error: str | None = None


class _Wish(Frozen):
    format: Literal[1] = 1
    desired: int
    set_by: str
    set_at: AwareDatetime


class Headcount(Frozen):
    desired: int | None = None
    """None until someone sets it."""
    default: int = DEFAULT
    """What a form offers while `desired` is None."""
    set_by: str | None = None
    set_at: AwareDatetime | None = None
    last_sync: Sync | None = None


def headcount(store: Store) -> Headcount:
    """The desired number of workers, and what `appliance workers sync` last reported."""
    wish, sync = memo_rows.recall(store, _WISH), memo_rows.recall(store, _SYNC)
    wanted = read(_Wish, wish, "The worker count").model_dump(exclude={"format"}) if wish else {}
    return Headcount(**wanted, last_sync=read(Sync, sync, "The last sync") if sync else None)


def set_headcount(store: Store, person: Person, count: int) -> Headcount:
    """Ask for this many workers. The admin host's next sync acts on it."""
    before = headcount(store)
    with audit.refusals(store, person):
        require_role(person, "operator", "set the worker count")
        if (sync := before.last_sync) and count > sync.maximum:
            raise Refused(
                "cluster.yaml",
                f"the cluster has room for {sync.maximum} workers, not {count}. "
                "Ask for fewer, or have an admin raise the maximum.",
            )
    if not 0 <= count <= CEILING:
        raise BadInput(f"A worker count lies between 0 and {CEILING:,}. Give one in that range.")
    audit.record(store, person, "workers.desire", before=before.desired, after=count)
    wish = _Wish(desired=count, set_by=person.name, set_at=datetime.now(UTC))
    memo_rows.replace(store, _WISH, wish.model_dump_json())
    return headcount(store)


def report_sync(
    store: Store, person: Person, actual: int, maximum: int, gpus: int, error: str | None = None
) -> Headcount:
    """Say what a sync found. A timer sends these, so the audit log takes only those that differ."""
    with audit.refusals(store, person):
        require_role(person, "admin", "report a sync")
    if min(actual, maximum, gpus) < 0:
        raise BadInput("A sync's counts cannot be negative. Check them.")
    said = error[:MAX_ERROR] if error else None
    sync = Sync(at=datetime.now(UTC), actual=actual, maximum=maximum, gpus=gpus, error=said)
    found, last = sync.model_dump(exclude={"format", "at"}), headcount(store).last_sync
    if not last or last.model_dump(exclude={"format", "at"}) != found:
        audit.record(store, person, "workers.sync", **found)
    memo_rows.replace(store, _SYNC, sync.model_dump_json())
    return headcount(store)
