"""The right to read a router's data: asked for as a run asks, and checked again as the work goes on."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from filelock import FileLock, Timeout

from appliance.evalsets import catalog
from appliance.governance import approvals, audit
from appliance.governance.policy import Use, check_run, check_use, site_policy
from appliance.schema.base import digest
from appliance.schema.errors import ApplianceError, BadInput, Refused
from appliance.schema.person import Person
from appliance.schema.plan import Plan
from appliance.schema.run import Progress, Run
from appliance.store import memo_rows
from appliance.store.store import Store


class AwaitingApproval(ApplianceError):
    exit_code = 3

    def __init__(self, approval_id: str) -> None:
        super().__init__(
            "This waits for approval. No item has been read.\n"
            f"  See what it asks:  appliance approvals show {approval_id}\n"
            f"  Approve it:        appliance approvals approve {approval_id} --reason TEXT\n"
            "  Then give the same command again."
        )
        self.approval_id = approval_id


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


def check_standing(store: Store, person: Person, plan: Plan, use: Use, approval_id: str | None) -> None:
    policy, now = site_policy(store), datetime.now(UTC)
    with audit.refusals(store, person, plan.refs):
        for manifest in plan.bundles:
            catalog.find(store.bundles, manifest.name, manifest.version)
        # Allowing a pool allows its members.
        pooled = {
            one for url, members in policy.pools.items() if policy.allows_endpoint(url) for one in members
        }
        endpoints = [endpoint for endpoint in plan.endpoints if endpoint not in pooled]
        check_run(policy, plan.spec, plan.evalsets, list(plan.corpora.values()), endpoints, now)
        for manifest in plan.evalsets.values():
            check_use(policy, manifest, use, now)
        if approval_id and (state := approvals.shown(store, person, approval_id).status) != "approved":
            raise Refused(
                "the approver", f"{approval_id} is now {state}. Give the command again to ask anew."
            )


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
            cleared(store, person, plan, name, action) as (approval_id, token),
        ):
            for entry in (f"route.{action}", "items.read"):
                audit.record(store, person, entry, sets=plan.refs, router=name, approval=approval_id)
            yield Permit(store, person, plan, use, approval_id, token)
    finally:
        lock.release()


@contextmanager
def cleared(
    store: Store, person: Person, plan: Plan, name: str, action: str
) -> Iterator[tuple[str | None, str]]:
    """The approval's id, if one is needed, and the token that stands for this piece of work."""
    memo = f"routing/under-way/{digest([name, action, person.name, plan.subject()])}"
    memo_rows.remember(store, memo, secrets.token_hex(3))
    token = memo_rows.recall(store, memo) or ""
    asking = Run(
        id=f"route:{name}:{action}-{token}",
        created_at=datetime.now(UTC),
        submitter=person.name,
        status="awaiting_approval",
        plan=plan,
        approval_id=None,
        progress=Progress(),
        error=None,
        results=None,
    )
    approval = approvals.clearance(store, person, asking)
    if approval and approval.status != "approved":
        raise AwaitingApproval(approval.id)
    yield approval.id if approval else None, token
    memo_rows.forget(store, memo)
