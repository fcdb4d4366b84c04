"""The right to use data outside a run: asked for as a run asks, and checked again as the work goes on."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from appliance.evalsets import catalog
from appliance.governance import approvals, audit
from appliance.governance.policy import Use, check_reader, check_run, check_use, site_policy
from appliance.schema.base import digest
from appliance.schema.errors import ApplianceError, Refused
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


def cleared_to_serve(store: Store, person: Person, plan: Plan, kind: str, name: str) -> str | None:
    """The approval's id, if one is needed. No item gets out, but a reply can quote a corpus to any caller."""
    with audit.refusals(store, person, plan.refs):
        for corpus in plan.corpora.values():
            check_reader(site_policy(store), person, corpus, "serve its rows", datetime.now(UTC))
    exposed = plan.model_copy(
        update={"evalsets": {}, "spec_text": f"# appliance {kind} serve\n{plan.spec_text}"}
    )
    with cleared(store, person, exposed, kind, name, "serve") as (approval_id, _):
        audit.record(store, person, f"{kind}.serve", sets=plan.refs, model=name, approval=approval_id)
    return approval_id


@contextmanager
def cleared(
    store: Store, person: Person, plan: Plan, kind: str, name: str, action: str
) -> Iterator[tuple[str | None, str]]:
    """The approval's id, if one is needed, and the token that stands for this piece of work."""
    memo = f"routing/under-way/{digest([name, action, person.name, plan.subject()])}"
    memo_rows.remember(store, memo, secrets.token_hex(3))
    token = memo_rows.recall(store, memo) or ""
    asking = Run(
        id=f"{kind}:{name}:{action}-{token}",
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
