"""One request of a spec that has not run, as it would be sent. It is built on the caller's host."""

from datetime import UTC, datetime
from typing import Any

from appliance.governance import audit
from appliance.governance.policy import approval_reasons, check_reader, site_policy
from appliance.runs.execute.jobs import Series
from appliance.runs.submission import Submission, planned
from appliance.schema.errors import ApplianceError
from appliance.schema.failure import Failed
from appliance.schema.job import Job
from appliance.schema.person import Person
from appliance.store.calls import Call, for_caller
from appliance.store.store import Store


def first_job(store: Store, person: Person, submission: Submission) -> Job:
    """A job for the baseline's first block, to show its request with. It can store nothing.

    Until a run is approved, no item goes to an embedding model, so the job then has none.
    """
    plan, policy = planned(store, person, submission), site_policy(store)
    with audit.refusals(store, person, plan.refs):
        for manifest in plan.bundles:
            check_reader(policy, person, manifest, "see its items", datetime.now(UTC))
    audit.record(store, person, "items.inspect", sets=plan.refs, dry_run=True)
    series = Series(plan, "", plan.baseline, plan.exam.parts[0].id, plan.exam.seeds[0], False)
    job = for_caller(store, series.job(store, (0,), series.endpoints[0], None))
    waits = approval_reasons(policy, plan.spec, plan.bundles, plan.patch is not None)
    return job.model_copy(update={"rivals": (), "judge": None} | ({"embedder": None} if waits else {}))


def first_request(call: Call, submission: Submission) -> dict[str, Any]:
    from appliance.worker.answering import unsent
    from appliance.worker.leak_guards import forbid_core_dumps
    from appliance.worker.worker import Worker

    job = call(first_job, submission=submission)
    forbid_core_dumps()
    try:
        return Worker().with_bench(job, unsent)
    except Failed as error:
        raise ApplianceError(f"The request could not be built: {error.failure.advice}.") from None
