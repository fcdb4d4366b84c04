"""A spec arrives as text, from this machine or another. No path that it names is opened here."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from appliance.evalsets import catalog
from appliance.governance import approvals, audit
from appliance.governance.policy import require_role
from appliance.runs import lifecycle, records
from appliance.runs.plan.allowlist import check_spec
from appliance.runs.plan.planning import plan
from appliance.runs.plan.preview import Preview, preview
from appliance.schema import documents
from appliance.schema.base import Frozen, Name
from appliance.schema.errors import BadInput, Refused
from appliance.schema.person import Person
from appliance.schema.plan import Plan
from appliance.schema.run import Summary
from appliance.schema.spec import Benchmark, Spec
from appliance.store.store import Store

Label = Annotated[str, Field(max_length=4096)]


class Submission(Frozen):
    spec: str = Field(description="The text of a run_spec.yaml.")
    patch: str | None = Field(default=None, description="The text of a diff of the experiment template.")
    pulled: dict[Name, Name] = Field(
        default={}, description="By benchmark, the version that a pull with its options has made."
    )
    fresh: bool = Field(default=False, description="Take nothing from the cache.")
    approve: str | None = Field(
        default=None, max_length=4096, description="A reason with which to approve one's own run, if allowed."
    )
    spec_name: Label = Field(default="The spec", description="What errors call the spec.")
    patch_name: Label = "The patch"


def submit(store: Store, person: Person, submission: Submission) -> Summary:
    """Start a run, or ask for its approval. It goes on without the caller."""
    run = lifecycle.submit(store, person, planned(store, person, submission))
    if submission.approve is not None and run.status == "awaiting_approval":
        return approve_own(store, person, run.id, submission.approve)
    return records.summary(store, run)


def approve_own(store: Store, person: Person, run_id: str, reason: str) -> Summary:
    """Approve a run that waits, and go on with it."""
    try:
        approvals.approve(store, person, run_id, reason.strip() or "No reason was given.")
    except Refused as refusal:
        waiting = records.show(store, person, run_id)
        return waiting.model_copy(update={"notices": (*waiting.notices, str(refusal))})
    return resume(store, person, run_id)


def dry_run(store: Store, person: Person, submission: Submission) -> Preview:
    """Check a spec and show its plan. Nothing is started."""
    return preview(store, planned(store, person, submission))


def resume(store: Store, person: Person, run_id: str) -> Summary:
    """Go on with a run that was approved, cancelled or failed."""
    return records.summary(store, lifecycle.reopen(store, person, run_id))


def planned(store: Store, person: Person, submission: Submission) -> Plan:
    with audit.refusals(store, person):
        require_role(person, "operator", "start a run")
        spec = documents.parse(Spec, submission.spec.encode(), submission.spec_name)
        check_spec(store, person, spec)
        patch = None
        if submission.patch is not None:
            from appliance.governance.patches import parse_patch

            patch = parse_patch(submission.patch, submission.patch_name)
    spec = spec.model_copy(update={"benchmarks": tuple(_held(store, spec, submission.pulled))})
    return plan(store, person, spec, submission.spec, patch, submission.fresh)


def _held(store: Store, spec: Spec, pulled: dict[str, str]) -> Iterator[Benchmark]:
    """The benchmarks, in a form for which planning pulls nothing."""
    for benchmark in spec.benchmarks:
        if benchmark.source == "public" and (version := pulled.get(benchmark.id)):
            if benchmark.dataset_version not in (None, version):
                raise BadInput(f"The spec and the pull name different versions of {benchmark.id}. Give one.")
            plain = {"dataset_version": version, "data_files": None, "num_fewshot": None}
            benchmark = benchmark.model_copy(update=plain)
        held = catalog.exists(store.bundles, benchmark.id, benchmark.dataset_version)
        if benchmark.source == "public" and (benchmark.reshaped or not held):
            raise BadInput(
                f"{benchmark.id} must be pulled first, and the server reads no file or hub for a client. "
                f"Run `appliance evalset pull {benchmark.id}`, and name the version that it prints as "
                "dataset_version, with no data_files or num_fewshot. `appliance run` does this for you."
            )
        yield benchmark
