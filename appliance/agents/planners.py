"""Tuned planners: deciding on them, and which one a run may use."""

from datetime import UTC, datetime

from appliance.agents import tuned_rows
from appliance.agents.tuned import Tuned
from appliance.governance import audit
from appliance.governance.approvals import check_second_person
from appliance.governance.grants import grant
from appliance.governance.live_bundles import LiveBundles
from appliance.governance.policy import require_role, site_policy
from appliance.ollama.pinning import NoSuchModel
from appliance.runs.plan.pins import pinned
from appliance.schema.errors import BadInput, Refused
from appliance.schema.grant import full_name
from appliance.schema.person import Person
from appliance.schema.plan import Plan
from appliance.store.store import Store

_UNFIT = {
    "untested": "it has not been tested",
    "lost": "it did not beat the current planner",
    "pending": "it has not been approved",
    "approved": "it is approved already",
    "rejected": "it was rejected",
    "withdrawn": "data that it learnt from has been withdrawn or has expired",
}


def listed(store: Store, person: Person) -> list[Tuned]:
    """Every tuned planner, the newest first."""
    require_role(person, "viewer", "see tuned planners")
    return standing(store)


def approve(store: Store, person: Person, version: int, reason: str) -> Tuned:
    """Let a tuned planner that has beaten the current one take its place, for as long as its digest stays."""
    with tuned_rows.lock(store):
        tuned = find(store, version)
        with audit.refusals(store, person, tuned.bundles):
            require_role(person, "approver", "approve a tuned planner")
            check_second_person(store, person, tuned.submitter, "this planner")
        if tuned.status != "pending":
            raise BadInput(f"{tuned.name} cannot be approved: {_UNFIT[tuned.status]}.")
        if outdated(store, tuned):
            raise BadInput(
                f"The current planner has changed since {tuned.name} was tested. "
                f"Run `appliance tune test {version}`."
            )
        return _decide(store, person, tuned, "approve", "approved", reason)


def reject(store: Store, person: Person, version: int, reason: str) -> Tuned:
    """Turn a tuned planner down, or take its approval back. No run starts or resumes with it."""
    with tuned_rows.lock(store):
        tuned = find(store, version)
        with audit.refusals(store, person, tuned.bundles):
            require_role(person, "approver", "reject a tuned planner")
        if tuned.status == "rejected":
            raise BadInput(f"{tuned.name} is already rejected.")
        return _decide(store, person, tuned, "reject", "rejected", reason)


def standing(store: Store) -> list[Tuned]:
    if not (known := tuned_rows.latest(store)):
        return known
    usable = LiveBundles(store, datetime.now(UTC))
    return [
        one if usable.holds(*one.bundles) else one.model_copy(update={"status": "withdrawn"}) for one in known
    ]


def find(store: Store, version: int) -> Tuned:
    for tuned in standing(store):
        if tuned.version == version:
            return tuned
    raise BadInput(f"There is no tuned planner {version}. `appliance tune list` shows them all.")


def current(store: Store, base_digest: str) -> Tuned | None:
    """The tuning of this model that was approved last, and still is."""
    approved = [one for one in standing(store) if one.base_digest == base_digest and one.status == "approved"]
    return max(approved, key=lambda one: one.decided_at or one.created_at, default=None)


def outdated(store: Store, tuned: Tuned) -> bool:
    """Whether the planner that it was tested against is no longer the current one."""
    holder = current(store, tuned.base_digest)
    return not tuned.trial or tuned.trial.against_digest != (holder.digest if holder else tuned.base_digest)


def with_tuned(store: Store, plan: Plan) -> Plan:
    """The pinned plan, with the approved tuning of the planner's model in its place, if there is one."""
    planner = plan.agents.get("planner")
    if not (
        planner and plan.spec.agents.tuned and (tuned := current(store, plan.pins[planner.model.uri].digest))
    ):
        return plan
    model = planner.model.model_copy(update={"name": tuned.name})
    try:
        pin = pinned(model, plan.spec.endpoints, site_policy(store).pools, grant(store), [])
    except NoSuchModel:
        pin = None
    if pin is None or pin.digest != tuned.digest:
        notice = (
            f"{model.endpoint} does not hold {tuned.name} as it was approved, so {planner.model.name} plans."
        )
        return plan.model_copy(update={"notices": (*plan.notices, notice)})
    notice = (
        f"The planner is {tuned.name}, a tuning of {planner.model.name} that {tuned.decided_by} approved."
    )
    return plan.model_copy(
        update={
            "seats": plan.seats | {"planner": planner.model_copy(update={"model": model})},
            "notices": (*plan.notices, notice),
        }
    )


def check_approved(store: Store, plan: Plan) -> None:
    """Refuse a tuned model as an agent, under any name, unless exactly that model is approved."""
    for tuned in standing(store) if plan.agents else ():
        for pin in (plan.pins[agent.model.uri] for agent in plan.agents.values()):
            same = pin.digest == tuned.digest
            if (same or full_name(pin.name) == full_name(tuned.name)) and not (
                same and tuned.status == "approved"
            ):
                why = (
                    "it has changed since its approval"
                    if tuned.status == "approved"
                    else _UNFIT[tuned.status]
                )
                raise Refused(
                    "the approval of tuned planners",
                    f'"{pin.name}" is tuning {tuned.version}, and {why}. '
                    f"Run a spec that names {tuned.base.name} under agents, or see `appliance tune list`.",
                )


def _decide(store: Store, person: Person, tuned: Tuned, action: str, status: str, reason: str) -> Tuned:
    facts = {"version": tuned.version, "model": tuned.name, "digest": tuned.digest, "reason": reason}
    # The entry comes first, so that no kill leaves a decision off the record.
    audit.record(store, person, f"planner.{action}", sets=tuned.bundles, **facts)
    decision = {
        "status": status,
        "reason": reason,
        "decided_by": person.name,
        "decided_at": datetime.now(UTC),
    }
    tuned_rows.save(store, decided := tuned.model_copy(update=decision))
    return decided
