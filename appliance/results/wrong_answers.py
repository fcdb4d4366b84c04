"""Looking into a run's wrong answers: the stored snippets, or the outputs themselves, live."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from appliance.evalsets import catalog, keys
from appliance.governance import approvals, audit
from appliance.governance.policy import check_reader, site_policy
from appliance.runs.execute.jobs import Series
from appliance.runs.plan.allowlist import check_plan
from appliance.runs.plan.planning import checked
from appliance.runs.plan.unseen import sides
from appliance.runs.records import completed
from appliance.runs.repeating import readings_of
from appliance.schema.base import Frozen
from appliance.schema.candidate import Candidate
from appliance.schema.errors import ApplianceError, BadInput, Refused
from appliance.schema.failure import Failed
from appliance.schema.job import Job
from appliance.schema.manifest import Manifest
from appliance.schema.person import Person
from appliance.schema.run import Run
from appliance.schema.tally import Cell
from appliance.schema.tally_file import Arm
from appliance.store import read_rows, tally_rows, wrong_rows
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
    retrieved: tuple[dict[str, str], ...]
    """The `id` and `text` of each chunk or example, the nearest first."""


@dataclass(frozen=True)
class _Failures:
    run: Run
    arm: Arm
    candidate: Candidate
    manifest: Manifest

    def by_series(self, store: Store, held_out: bool) -> list[tuple[Series, dict[int, float]]]:
        """On one side of the holdout, the points that each measured block lost."""
        plan, name = self.run.plan, self.manifest.name
        part = next(part for part in plan.exam.parts if part.id == name)
        side, sealed = sides(plan, part)[held_out], readings_of(store, self.run.id)[self.arm]
        found = []
        for variant in plan.exam.variants_of(part) if side else ():
            series = Series(plan, self.run.id, self.candidate, name, *variant)
            if not plan.labelled:
                pair = plan.model_copy(update={"change": self.candidate})
                series = Series(pair, self.run.id, plan.baseline, name, *variant)
            # After a confirmation, the run's own files no longer hold what its search read.
            searched = tally_rows.stored(store, series.key, side) if plan.space and not held_out else {}
            tallies = {block: one.tally for block, one in searched.items()}
            tallies |= {at: sealed[cell] for at in side if (cell := Cell(name, at, *variant)) in sealed}
            found.append((series, {at: one.items - sum(one.sums[:1]) for at, one in tallies.items()}))
        if plan.space and not held_out and not any(lost for _, lost in found):
            # An upgrade has emptied the cache, so any block may hold a failure.
            return [(series, dict.fromkeys(side, 1.0)) for series, _ in found]
        return found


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
    if failures.run.plan.together or not manifest.allowed_outputs.store_redacted_outputs:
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
    store: Store,
    person: Person,
    run_id: str,
    benchmark: str | None = None,
    baseline: bool = False,
    held_out: bool = False,
    limit: Annotated[int, Field(ge=1)] | None = None,
) -> list[Job]:
    """Jobs that run the blocks of a run's first `limit` failures again on the caller's host.

    They can store nothing. They hold no held-out item, or with `held_out` no other.
    A later comparison with new wording leaves out the items up to the last of these blocks.
    """
    failures = _failures(store, person, run_id, benchmark, baseline, "see its items")
    run = failures.run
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
    audit.record(store, person, "items.inspect", sets=run.plan.refs, run=run_id, held_out=held_out)
    by_series = failures.by_series(store, held_out)
    passed = _first_blocks([lost for _, lost in by_series], limit)
    jobs = [
        for_caller(store, series.job(store, blocks, series.endpoints[0], None))
        for series, lost in by_series
        if (blocks := tuple(block for block in passed if lost.get(block, 0) > 0))
    ]
    if jobs:
        # The blocks without a failure count too. Leaving out failures alone would flatter this candidate.
        read_rows.note(store, run.id, failures.manifest, passed, shown=True)
    return jobs


def _first_blocks(losses: Sequence[Mapping[int, float]], limit: int | None) -> list[int]:
    """The blocks in their order, until they hold `limit` failures."""
    taken, failed = [], 0
    for block in sorted({block for lost in losses for block in lost}):
        if limit and failed >= limit:
            break
        taken.append(block)
        failed += sum(math.ceil(lost.get(block, 0)) for lost in losses)
    return taken


def live(
    call: Call, run_id: str, benchmark: str | None, baseline: bool, held_out: bool, limit: int
) -> Iterator[Seen]:
    """Run the failing blocks again, with the worker's code in this process. Nothing is stored."""
    from appliance.ollama.pinning import at_any
    from appliance.worker.grading import Arm as Answered
    from appliance.worker.grading import arms
    from appliance.worker.leak_guards import forbid_core_dumps
    from appliance.worker.worker import Worker

    jobs = call(
        inspection, run_id=run_id, benchmark=benchmark, baseline=baseline, held_out=held_out, limit=limit
    )
    forbid_core_dumps()
    worker = Worker()

    def answered(job: Job, block: int, endpoint: str) -> list[Answered]:
        alone = {"rivals": ()} if job.bundle.manifest.labelled else {"judge": None, "again": False}
        return worker.with_bench(
            job.model_copy(update={"blocks": (block,), "endpoint": endpoint} | alone), arms
        )

    for job, block in ((one, block) for one in jobs for block in one.blocks):
        try:
            done = at_any(job.model.endpoints, partial(answered, job, block))
        except Failed as error:
            raise ApplianceError(f"The items could not be run again: {error.failure.advice}.") from None
        for answer, first in zip(done[-1].answers, done[0].answers, strict=True):
            if answer.grade.scores[0] < 1:
                # With no labels, a reply is set beside the baseline's.
                item, said = answer.item, answer.reply.said
                target = item.target if job.bundle.manifest.labelled else first.reply.said
                found = tuple({"id": row.id, "text": row.input} for row in answer.retrieved)
                yield Seen(item.id or item.key, "\n".join(item.parts), target, said, answer.fault, found)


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
