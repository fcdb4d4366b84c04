"""Approvals: asking for one, deciding, and finding the one that covers a run."""

import secrets
from datetime import UTC, datetime, timedelta

from appliance.evalsets import catalog, names
from appliance.governance import audit
from appliance.governance.policy import approval_reasons, require_role, site_policy
from appliance.governance.scan import masked
from appliance.schema.approval import Approval, Given
from appliance.schema.base import digest
from appliance.schema.documents import near_miss
from appliance.schema.errors import BadInput, Refused
from appliance.schema.person import Person
from appliance.schema.run import Run
from appliance.store import approval_rows, identity_rows, run_rows
from appliance.store.store import Store


def clearance(store: Store, person: Person, run: Run) -> Approval | None:
    """None if the run needs no approval. Else the approval that covers it, or the pending request for one."""
    policy, plan, now = site_policy(store), run.plan, datetime.now(UTC)
    reasons = approval_reasons(policy, plan.spec, plan.bundles, plan.patch is not None)
    if not reasons:
        return None
    subject = plan.subject()
    known = [approval.as_of(now) for approval in approval_rows.latest(store, digest(subject))]
    for approval in known:
        if approval.status == "rejected" and approval.id == run.approval_id:
            raise Refused("the approver", _rejection(approval))
        if (
            approval.status == "approved"
            and (approval.run_id == run.id or not approval.once)
            and (may_approve_own(store, person) or approval.decided_by != run.submitter)
        ):
            return approval
    for approval in known:
        if approval.status == "pending" and approval.submitter == run.submitter:
            return approval

    asked = Approval(
        id=f"ap-{secrets.token_hex(5)}",
        run_id=run.id,
        submitter=run.submitter,
        requested_at=now,
        needed_because=reasons,
        subject=subject,
        subject_digest=digest(subject),
        spec=plan.spec_text,
        patch=plan.patch.text if plan.patch else None,
        findings=plan.patch.findings if plan.patch else (),
    )
    approval_rows.add(store, asked)
    audit.record(store, person, "approval.request", sets=plan.refs, approval=asked.id, run=run.id)
    return asked


def listed(store: Store, person: Person) -> list[Approval]:
    """Every approval, the newest first."""
    require_role(person, "viewer", "see approvals")
    return [_as_seen(approval, person) for approval in approval_rows.latest(store)]


def shown(store: Store, person: Person, approval_id: str) -> Approval:
    """What a run asks for, by the approval's id or the run's."""
    require_role(person, "viewer", "see approvals")
    found = _as_seen(_find(store, approval_id), person)
    used = (one for one in catalog.manifests(store.bundles) if one.ref in found.subject["bundles"])
    sources = {
        one.ref: names.attachments(store.bundles, one).get("scorer") for one in used if one.attachments
    }
    return found.model_copy(update={"scorers": {ref: source for ref, source in sources.items() if source}})


def _as_seen(approval: Approval, person: Person) -> Approval:
    """An approver must read every character that is to run. Nobody else needs a patch's secrets."""
    if approval.patch and "approver" not in person.roles:
        approval = approval.model_copy(update={"patch": masked(approval.patch)})
    return approval.as_of(datetime.now(UTC))


def close_unneeded(store: Store, person: Person, approval_id: str) -> None:
    """Close a pending request, unless a run still waits for it."""
    asked, waiting = _find(store, approval_id), run_rows.latest(store, status="awaiting_approval")
    if asked.status == "pending" and all(run.approval_id != asked.id for run in waiting):
        _decide(store, person, asked, {"status": "closed", "reason": "Its run was cancelled."})


def may_approve(store: Store, person: Person, approval_id: str) -> bool:
    """Whether this person could approve it now."""
    require_role(person, "viewer", "see approvals")
    asked = _find(store, approval_id)
    second = person.name != asked.submitter or may_approve_own(store, person)
    return asked.status == "pending" and "approver" in person.roles and second


def approve(
    store: Store, person: Person, approval_id: str, reason: str, days: float | None = None, once: bool = False
) -> Approval:
    """Approve a run and, unless `once`, repeats of the same spec until the approval expires."""
    policy, now, asked = site_policy(store), datetime.now(UTC), _find(store, approval_id)
    with audit.refusals(store, person, list(asked.subject["bundles"])):
        require_role(person, "approver", "approve a run")
        check_second_person(store, person, asked.submitter, "this run")
        if days is not None and not 0 < days <= policy.approval_days:
            raise Refused(
                "approval_days",
                f"an approval lasts more than 0 and at most {policy.approval_days} days. "
                "Give fewer, or have an admin raise approval_days with `appliance policy set FILE`.",
            )
    if asked.status != "pending":
        raise BadInput(f"{asked.id} is already {asked.as_of(now).status}. Run the spec again to ask anew.")
    for ref in asked.subject["bundles"]:
        catalog.find(store.bundles, *ref.split("/"))
    terms = {"expires_at": now + timedelta(days=days or policy.approval_days), "once": once}
    return _decide(store, person, asked, {"status": "approved", "reason": reason, **terms})


def reject(
    store: Store, person: Person, approval_id: str, reason: str, only_pending: bool = False
) -> Approval:
    """Turn a request down or, unless `only_pending`, take an approval back. Its runs are cancelled."""
    asked = _find(store, approval_id)
    with audit.refusals(store, person, list(asked.subject["bundles"])):
        require_role(person, "approver", "reject a run")
    if asked.status in ("rejected", "closed"):
        raise BadInput(f"{asked.id} is already {asked.status}.")
    given = None
    if asked.decided_by and asked.decided_at:
        if only_pending:
            raise BadInput(
                f"{asked.decided_by} has just approved this. You can still take the approval back."
            )
        given = Given(by=asked.decided_by, at=asked.decided_at, reason=asked.reason)
    rejected = _decide(store, person, asked, {"status": "rejected", "reason": reason, "taken_back": given})
    for run in run_rows.latest(store, status="awaiting_approval"):
        if run.approval_id == asked.id:
            run_rows.update(store, run.id, status="cancelled", error=_rejection(rejected))
    for run in run_rows.latest(store, status="running"):
        if run.approval_id == asked.id:
            run_rows.update(store, run.id, cancel=True)
    return rejected


def check_second_person(store: Store, person: Person, submitter: str, what: str) -> None:
    if person.name == submitter and not may_approve_own(store, person):
        rule = "the two-person rule" if person.remote else "allow_self_approval"
        raise Refused(rule, f"{person.name} submitted {what}. Ask another approver.")


def may_approve_own(store: Store, person: Person) -> bool:
    """The policy's key is for someone alone: at their machine, or as the one user of a standalone server."""
    if not (allowed := site_policy(store).allow_self_approval) or not person.remote:
        return allowed
    others = (user for user in identity_rows.users(store).values() if user.name != person.name)
    return store.objects.folder is not None and all(user.disabled for user in others)


def hides_patch(person: Person, run: Run) -> bool:
    """Whether the run's patch holds a secret that this person may not read."""
    secret = run.plan.patch and any(finding.kind == "secret" for finding in run.plan.patch.findings)
    return bool(secret) and "approver" not in person.roles and person.name != run.submitter


def _decide(store: Store, person: Person, asked: Approval, decision: dict[str, object]) -> Approval:
    decided = asked.model_copy(update=decision | {"decided_by": person.name, "decided_at": datetime.now(UTC)})
    if not approval_rows.replace(store, asked, decided):
        raise BadInput(
            f"Someone else has just decided {asked.id}. See `appliance approvals show {asked.id}`."
        )
    audit.record(
        store,
        person,
        {"approved": "approval.approve", "closed": "approval.close"}.get(decided.status, "approval.reject"),
        sets=list(asked.subject["bundles"]),
        approval=asked.id,
        run=asked.run_id,
        subject=asked.subject_digest,
        reason=decided.reason,
        expires_at=decided.expires_at,
    )
    return decided


def _find(store: Store, wanted: str) -> Approval:
    """By its own id, or by that of a run that asked for it or waits for it."""
    known = approval_rows.latest(store)
    for approval in known:
        if wanted in (approval.id, approval.run_id):
            return approval
    for run in run_rows.latest(store, status="awaiting_approval"):
        if run.id == wanted and run.approval_id:
            return _find(store, run.approval_id)
    hint = near_miss(wanted, (approval.id for approval in known))
    raise BadInput(f'There is no approval "{wanted}".{hint} `appliance approvals list` shows them all.')


def _rejection(approval: Approval) -> str:
    return f"{approval.decided_by} rejected {approval.id}: {approval.reason} (run the spec again to ask anew)"
