"""The right to read a router's data, for training or a sweep."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from filelock import FileLock, Timeout

from appliance.evalsets import catalog
from appliance.governance import audit
from appliance.governance.policy import Use
from appliance.schema.errors import BadInput
from appliance.schema.person import Person
from appliance.schema.plan import Plan
from appliance.serving.permit import check_standing, cleared
from appliance.store.store import Store


@dataclass(frozen=True)
class Permit:
    store: Store
    person: Person
    plan: Plan
    use: Use
    approval_id: str | None
    token: str
    """The same until the command has once come to its end."""

    def check(self) -> None:
        """Raise if a set is withdrawn or expired, or the policy or the approver now says no."""
        check_standing(self.store, self.person, self.plan, self.use, self.approval_id)


@contextmanager
def permitted(store: Store, person: Person, plan: Plan, name: str, action: str, use: Use) -> Iterator[Permit]:
    """Raises `AwaitingApproval`. An approval for one run lasts until the block first ends well."""
    lock = FileLock(store.root / "routing.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise BadInput(
            "Another router is being trained or swept, and would spoil the timings. Wait for it."
        ) from None
    try:
        with (
            catalog.using(store.bundles, plan.bundles),
            cleared(store, person, plan, "route", name, action) as (approval_id, token),
        ):
            for entry in (f"route.{action}", "items.read"):
                audit.record(store, person, entry, sets=plan.refs, router=name, approval=approval_id)
            yield Permit(store, person, plan, use, approval_id, token)
    finally:
        lock.release()
