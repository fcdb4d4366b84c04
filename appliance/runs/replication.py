"""Starting a replication. It is a run like any other, so it is approved, resumed and sealed like one."""

from appliance.governance import audit
from appliance.governance.policy import require_role
from appliance.runs import lifecycle, records
from appliance.runs.plan.allowlist import check_plan
from appliance.runs.plan.planning import checked
from appliance.runs.repeating import cells_of
from appliance.schema.candidate import Candidate, Endpoint, ModelRef
from appliance.schema.documents import validate
from appliance.schema.errors import BadInput
from appliance.schema.person import Person
from appliance.schema.plan import Plan
from appliance.schema.replication import MAX_REPEATS, Original
from appliance.schema.run import Run, Summary
from appliance.store.store import Store


def replicate(
    store: Store, person: Person, run_id: str, repeats: int = 3, endpoint: Endpoint | None = None
) -> Summary:
    """Measure a completed run's baseline and winner again, with its seeds and without the cache.

    The answer is a new run. Once that is completed, its `replication` says whether the verdict holds.
    With `endpoint`, all models run there in place of where they ran.
    """
    return records.summary(store, begin(store, person, run_id, repeats, endpoint))


def replications(store: Store, person: Person, run_id: str) -> list[Summary]:
    """The replications of a run, the newest first."""
    run_id = records.show(store, person, run_id).run_id
    return [summary for summary in records.listed(store, person) if summary.replicates == run_id]


def begin(store: Store, person: Person, run_id: str, repeats: int, endpoint: str | None = None) -> Run:
    with audit.refusals(store, person):
        require_role(person, "operator", "replicate a run")
    if not 1 <= repeats <= MAX_REPEATS:
        raise BadInput(f"A replication has 1 to {MAX_REPEATS} repeats, not {repeats}. Give one of those.")
    run, results = records.completed(store, person, run_id)
    if run.plan.original:
        run, results = records.completed(store, person, run.plan.original.run_id)
    plan = run.plan
    # The spec's caps were meant for one pass. Its text stays, and with that its approval.
    resources = plan.spec.resources.model_copy(update={"max_requests": None, "time_budget_minutes": None})
    spec = plan.spec.model_copy(update={"run_id": f"{run.id[:80]}-replication", "resources": resources})
    turns = {"baseline": plan.baseline.turns, "best": (results.best or results.baseline).candidate.turns}
    once = sum(
        plan.exam.cost(cells, turns[arm]) for arm, cells in cells_of(store, run.id).items() if arm in turns
    )
    draft = plan.model_copy(
        update={
            "spec": spec,
            "original": Original(run_id=run.id, repeats=repeats, pins={} if endpoint else plan.pins),
            "change": results.best.candidate if results.best else None,
            "rivals": (),
            "space": None,
            "requests": repeats * once,
            "notices": (),
        }
    )
    if endpoint:
        draft = _moved(draft, endpoint)
    with audit.refusals(store, person, plan.refs):
        check_plan(store, person, draft)
        begun = lifecycle.submit(store, person, checked(store, draft))
    audit.record(store, person, "run.replicate", sets=plan.refs, run=begun.id, of=run.id, repeats=repeats)
    return begun


def _moved(plan: Plan, endpoint: str) -> Plan:
    def model(ref: ModelRef) -> ModelRef:
        return validate(ModelRef, ref.model_dump() | {"endpoint": endpoint}, "--endpoint")

    def arm(candidate: Candidate) -> Candidate:
        return candidate.model_copy(update={"model": model(candidate.model)})

    baseline, change = arm(plan.baseline), plan.change and arm(plan.change)
    if baseline == change:
        raise BadInput(
            "The run compared two endpoints, so it cannot be repeated on one. Leave --endpoint out."
        )
    return plan.model_copy(
        update={
            "spec": plan.spec.model_copy(update={"endpoints": ()}),
            "baseline": baseline,
            "change": change,
            "judge": plan.judge and model(plan.judge),
            "notices": (f"The models ran on {baseline.model.endpoint}, whatever the spec names.",),
        }
    )
