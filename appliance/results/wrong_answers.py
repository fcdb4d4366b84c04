"""Looking into a run's wrong answers: the stored snippets, or the outputs themselves, live."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from appliance.evalsets import catalog, keys
from appliance.governance import approvals, audit
from appliance.governance.policy import check_reader, site_policy
from appliance.runs.execute.jobs import Series
from appliance.runs.execute.repeating import readings_of
from appliance.runs.plan.allowlist import check_plan
from appliance.runs.plan.planning import checked
from appliance.runs.records import completed
from appliance.schema.base import Frozen
from appliance.schema.candidate import Candidate
from appliance.schema.errors import ApplianceError, BadInput, Refused
from appliance.schema.failure import Failed
from appliance.schema.job import Job
from appliance.schema.manifest import Manifest
from appliance.schema.person import Person
from appliance.schema.run import Run
from appliance.schema.tally_file import Arm
from appliance.store import wrong_rows
from appliance.store.calls import Call, for_caller
from appliance.store.locations import CLIENT_GRANT_SECONDS, fetch
from appliance.store.objects import snippets_key
from appliance.store.store import Store

_SHOWN = {"id", "error", "snippet"}


@dataclass(frozen=True, repr=False)
class Seen:
    """One failing item with its text. For the terminal alone."""

    id: str
    input: str
    target: str
    output: str
    error: str | None


@dataclass(frozen=True)
class _Failures:
    run: Run
    arm: Arm
    candidate: Candidate
    manifest: Manifest

    def by_series(self, store: Store) -> Iterator[tuple[Series, list[int]]]:
        grouped: dict[tuple[int, bool], list[int]] = defaultdict(list)
        run, name = self.run, self.manifest.name
        for cell, tally in readings_of(store, run.id)[self.arm].items():
            if cell.benchmark == name and tally.sums[0] < tally.items:
                grouped[cell.seed, cell.perturbed].append(cell.block)
        for variant, blocks in grouped.items():
            yield Series(run.plan, run.id, self.candidate, name, *variant), blocks


class SnippetFile(Frozen):
    location: str
    blocks: tuple[int, ...]
    """The file's blocks that belong to the run."""
    key: str | None = Field(default=None, repr=False)
    """What the file is encrypted under, in hex."""


def snippet_files(
    store: Store,
    person: Person,
    run_id: str,
    benchmark: str | None = None,
    baseline: bool = False,
    limit: Annotated[int, Field(ge=1)] = 20,
) -> list[SnippetFile]:
    """Short-lived locations of the snippets of a run's first `limit` failing blocks."""
    failures = _failures(store, person, run_id, benchmark, baseline, "read its snippets")
    manifest = failures.manifest
    if not manifest.allowed_outputs.store_redacted_outputs:
        raise BadInput(
            f"{manifest.ref} keeps no snippets. See outputs live with `appliance runs inspect {run_id}`."
        )
    audit.record(store, person, "snippets.read", sets=[manifest.ref], run=run_id)
    by_key: dict[str, list[int]] = defaultdict(list)
    for job_id, block in wrong_rows.of(store, failures.run.id, failures.arm, manifest.name)[:limit]:
        by_key[snippets_key(manifest, job_id)].append(block)
    secret = keys.to_hex(catalog.secret(store.bundles, manifest))
    return [
        SnippetFile(
            location=store.objects.download_grant(key, CLIENT_GRANT_SECONDS), blocks=tuple(blocks), key=secret
        )
        for key, blocks in by_key.items()
    ]


def snippets(
    call: Call, run_id: str, benchmark: str | None, baseline: bool, limit: int
) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for file in call(snippet_files, run_id=run_id, benchmark=benchmark, baseline=baseline, limit=limit):
        try:
            content = keys.decrypt(keys.from_hex(file.key), fetch(file.location))
            found = list(map(json.loads, content.splitlines()))
            rows += (row for row in found if row["block"] in file.blocks and row.keys() >= _SHOWN)
        except (keys.Unreadable, ValueError, LookupError, TypeError, RecursionError):
            raise ApplianceError(
                f"A file of snippets is damaged. See outputs live with `appliance runs inspect {run_id}`."
            ) from None
        if len(rows) >= limit:
            break
    return rows[:limit]


def inspection(
    store: Store, person: Person, run_id: str, benchmark: str | None = None, baseline: bool = False
) -> list[Job]:
    """Jobs that run a run's failing blocks again on the caller's host. They can store nothing."""
    failures = _failures(store, person, run_id, benchmark, baseline, "see its items")
    run, failing = failures.run, list(failures.by_series(store))
    with audit.refusals(store, person, run.plan.refs):
        # An output can quote a corpus, and a job that uses one reads all of the run's sets to keep them out.
        uses_corpus = failures.candidate.retrieval or failures.candidate.examples
        for manifest in run.plan.bundles if uses_corpus else ():
            check_reader(site_policy(store), person, manifest, "see its rows", datetime.now(UTC))
        check_plan(store, person, run.plan)
        checked(store, run.plan)
        approval = approvals.clearance(store, person, run.model_copy(update={"approval_id": None}))
        if approval and approval.status != "approved":
            raise Refused("requires_approval", f"the run's approval has ended. Have {approval.id} approved.")
    audit.record(store, person, "items.inspect", sets=run.plan.refs, run=run_id)
    return [
        for_caller(store, series.job(store, tuple(blocks), series.endpoints[0], None))
        for series, blocks in failing
    ]


def live(call: Call, run_id: str, benchmark: str | None, baseline: bool) -> Iterator[Seen]:
    """Run the failing blocks again, with the worker's code in this process. Nothing is stored."""
    from appliance.ollama.pinning import at_any
    from appliance.worker.answering import Answer
    from appliance.worker.leak_guards import forbid_core_dumps
    from appliance.worker.worker import Worker

    jobs = call(inspection, run_id=run_id, benchmark=benchmark, baseline=baseline)
    forbid_core_dumps()
    worker = Worker()

    def answered(job: Job, block: int, endpoint: str) -> list[Answer]:
        return worker.answer(job.model_copy(update={"blocks": (block,), "endpoint": endpoint}))

    for job, block in ((one, block) for one in jobs for block in one.blocks):
        try:
            answers = at_any(job.model.endpoints, partial(answered, job, block))
        except Failed as error:
            raise ApplianceError(f"The items could not be run again: {error.failure.advice}.") from None
        for answer in answers:
            if answer.grade.scores[0] < 1:
                item = answer.item
                yield Seen(item.id or item.key, item.input, item.target, answer.reply.text, answer.fault)


def _failures(
    store: Store, person: Person, run_id: str, benchmark: str | None, baseline: bool, doing: str
) -> _Failures:
    run, results = completed(store, person, run_id)
    names = list(run.plan.evalsets)
    if benchmark not in names and (benchmark or len(names) > 1):
        raise BadInput(f"Pass --benchmark with one of {run.id}'s: {', '.join(names)}.")
    manifest = run.plan.evalsets[benchmark or names[0]]
    with audit.refusals(store, person, [manifest.ref]):
        catalog.find(store.bundles, manifest.name, manifest.version)
        check_reader(site_policy(store), person, manifest, doing, datetime.now(UTC))
    card = results.baseline if baseline else results.best or results.baseline
    arm: Arm = "baseline" if card is results.baseline else "best"
    return _Failures(run, arm, card.candidate, manifest)
