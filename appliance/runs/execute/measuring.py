"""Tallies for the cells that a run wants: from the store where it has them, else from workers."""

import queue
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from importlib import import_module

from appliance.dispatch.checking import attestation
from appliance.dispatch.dispatcher import Dispatcher
from appliance.dispatch.lane import Lane, Outcome
from appliance.dispatch.placement import Work
from appliance.dispatch.retries import OF_THE_CANDIDATE
from appliance.governance import keys
from appliance.governance.attestations import countersigned, vouched
from appliance.runs.execute.jobs import Series
from appliance.runs.execute.journal import Journal
from appliance.runs.plan.budget import control_blocks, workers_for
from appliance.schema.base import digest
from appliance.schema.candidate import Candidate
from appliance.schema.errors import ApplianceError
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import Job
from appliance.schema.run import Run
from appliance.schema.tally import Cell, Incident, Readings, Tally, of_rival, tally_digest
from appliance.search.lab import OutOfTime, Rejected
from appliance.store import read_rows, tally_rows
from appliance.store.store import Store
from appliance.store.tally_rows import Stored

_JOBS_PER_RUN, _JOBS_AHEAD, _MOST_REQUESTS = 12, 5, 400
"""A kill repeats the jobs that were under way, so none is a large part of its run."""
_NEEDED_AT_THE_END = ("appliance.report.render", "scipy.special")


class Measurer:
    def __init__(
        self, store: Store, dispatcher: Dispatcher, run: Run, journal: Journal, repeat: int = 0
    ) -> None:
        self._store, self._dispatcher, self._run, self._journal = store, dispatcher, run, journal
        self._plan, self._repeat = run.plan, repeat
        self._held: dict[str, dict[int, Stored]] = defaultdict(dict)
        self._signing_key = keys.signing_key(store)
        self.met: dict[Candidate, dict[Cell, Tally]] = defaultdict(dict)
        """All that each candidate was measured on."""
        self.cache_hits = 0
        self.ran_out_of_time = False

    def measure(
        self, wanted: Mapping[Candidate, Sequence[Cell]], *, spare_seconds: float = 0
    ) -> dict[Candidate, Readings | Rejected]:
        """Every wanted tally, or an exception. Finished jobs are stored either way."""
        asks = {candidate: list(self._by_series(candidate, cells)) for candidate, cells in wanted.items()}
        missing = [(series, self._missing(series, blocks)) for ask in asks.values() for series, blocks in ask]
        self._note_reads(cell for cells in wanted.values() for cell in cells)
        rejected = self._run_all([(series, blocks) for series, blocks in missing if blocks], spare_seconds)
        measured = {
            candidate: {
                Cell(series.benchmark, block, series.seed, series.perturbed): held[block].tally
                for series, blocks in ask
                for held in [self._held[series.key]]
                for block in blocks
            }
            for candidate, ask in asks.items()
            if candidate not in rejected
        }
        for index, rival in enumerate(self._plan.challengers if self._plan.together else ()):
            if rival in measured:
                measured[rival] = dict(of_rival(measured[rival], index))
        for candidate, readings in measured.items():
            self.met[candidate] |= readings
        return {
            one: rejected.get(one) or self._unconstrained(one, measured[one]) or measured[one] for one in asks
        }

    def try_judge(self) -> None:
        """Raises unless the judge gets its controls right. One that has done so is not asked again."""
        for part in self._plan.exam.parts:
            if blocks := control_blocks(self._plan, part):
                self._journal.enter("trying the judge")
                series = Series(
                    self._plan, self._run.id, self._plan.baseline, part.id, 0, False, controls=True
                )
                if self._missing(series, blocks):
                    self._run_all([(series, blocks)], 0)

    def errand(self, work: Work) -> Job:
        """Run a job that tallies nothing, and give the try of it that succeeded. Raises `Failed`."""
        self._check_time(0)
        lane = Lane(1, self._plan.spec.resources.patience_seconds, slots=self._plan.slots)
        if (left := self._journal.requests_left()) is not None:
            lane.spare = left - work.requests
        with self._dispatcher.running(lane, [work]):
            while True:
                if outcome := self._next(lane):
                    tally_rows.save_job(
                        self._store, self._run.id, outcome.job.id, outcome.requests, None, "", {}
                    )
                    self._journal.requests += outcome.requests
                    self._journal.refund(outcome.unserved)
                    if not outcome.retrying:
                        break
                self._check_time(0)
                self._journal.beat()
        if outcome.failure:
            raise Failed(outcome.failure)
        assert isinstance(outcome.job, Job)
        return outcome.job

    def _unconstrained(self, candidate: Candidate, readings: Readings) -> Rejected | None:
        """A search must not credit a constraint that the server ignored."""
        added = (
            self._plan.space
            and candidate.decoding.constrained
            and not self._plan.baseline.decoding.constrained
        )
        if added and any(Incident.UNCONSTRAINED in dict(tally.incidents) for tally in readings.values()):
            reason = f"Ollama ignores constrained output for {candidate.model.name}"
            self._journal.notice(f"{reason}, so the search did without it. A newer Ollama may apply it.")
            return Rejected(reason)
        return None

    def sources(self, candidate: Candidate, cells: Iterable[Cell]) -> Iterator[tuple[str, int, Stored]]:
        """Per measured cell its benchmark and block, and the run and job that tallied it."""
        for series, blocks in self._by_series(candidate, cells):
            held = self._held[series.key]
            yield from ((series.benchmark, block, held[block]) for block in blocks)

    def _by_series(self, candidate: Candidate, cells: Iterable[Cell]) -> Iterator[tuple[Series, list[int]]]:
        grouped: dict[tuple[str, int, bool], list[int]] = defaultdict(list)
        for cell in cells:
            grouped[cell.benchmark, cell.seed, cell.perturbed].append(cell.block)
        host = self._plan.baseline if self._plan.together else candidate
        for variant, blocks in grouped.items():
            yield Series(self._plan, self._run.id, host, *variant, self._repeat), sorted(set(blocks))

    def _missing(self, series: Series, blocks: Sequence[int]) -> list[int]:
        held = self._held[series.key]
        if unknown := [block for block in blocks if block not in held]:
            found = tally_rows.stored(self._store, series.key, unknown)
            if self._plan.fresh:
                found = {block: one for block, one in found.items() if one.run_id == self._run.id}
            found = self._as_signed(series, found)
            held |= found
            self._journal.done += series.requests(found)
            self.cache_hits += series.requests((b for b, one in found.items() if one.run_id != self._run.id))
        return [block for block in unknown if block not in held]

    def _note_reads(self, cells: Iterable[Cell]) -> None:
        blocks: dict[str, set[int]] = defaultdict(set)
        for cell in cells:
            blocks[cell.benchmark].add(cell.block)
        for name, read in blocks.items():
            read_rows.note(self._store, self._run.id, self._plan.evalsets[name], sorted(read))

    def _as_signed(self, series: Series, found: dict[int, Stored]) -> dict[int, Stored]:
        """Those that are what a worker signed for this series and block. The rest are dropped."""
        if not found:
            return found
        trusted = keys.public_keys(self._store)
        lines = tally_rows.attestations(self._store, {one.job_id for one in found.values()})
        signed = {tally for line in lines for tally in vouched(line, series.key, trusted).items()}
        if altered := {
            block for block, one in found.items() if (block, tally_digest(one.tally)) not in signed
        }:
            tally_rows.forget(self._store, series.key, altered)
            told = (
                f"Stored tallies of {series.benchmark} did not match their workers' signatures, and were "
                "measured again. The database is damaged, or someone has edited it."
            )
            if told not in self._journal.notices:
                self._journal.warn(told)
                self._journal.notice(told)
        return {block: one for block, one in found.items() if block not in altered}

    def _run_all(
        self, missing: Sequence[tuple[Series, list[int]]], spare_seconds: float
    ) -> dict[Candidate, Rejected]:
        rejected: dict[Candidate, Rejected] = {}
        if not missing:
            return rejected
        self._check_time(spare_seconds)
        pending, resources = dict(self._work(missing)), self._plan.spec.resources
        lane = Lane(workers_for(self._plan), resources.patience_seconds, slots=self._plan.slots)
        lane.save = partial(self._save, dict(pending))
        if (left := self._journal.requests_left()) is not None:
            lane.spare = left - sum(work.requests for work in pending)
        with self._dispatcher.running(lane, pending), ExitStack() as stack:
            stack.callback(setattr, self._journal, "under_way", 0)
            outcome = None
            while pending:
                # They take a second, which this thread has to spare once no worker needs a core to start on.
                for module in _NEEDED_AT_THE_END if outcome or lane.parallel == 1 else ():
                    import_module(module)
                self._check_time(spare_seconds)
                if outcome := self._next(lane):
                    series = pending[outcome.work] if outcome.retrying else pending.pop(outcome.work)
                    self._keep(series, outcome)
                    if refusal := self._refusal(series, outcome):
                        rejected[series.candidate] = refusal
                    if not outcome.retrying:
                        lane.answered.pop(outcome.work, None)
                self._journal.under_way = self._under_way(lane, pending)
                self._journal.beat()
        return rejected

    def _under_way(self, lane: Lane, pending: Mapping[Work, Series]) -> int:
        return sum(
            min(
                items * series.requests([0]) // (series.manifest.blocks.rows(0) * series.answers_per_item),
                work.requests,
            )
            for work, items in lane.answered.copy().items()
            if (series := pending.get(work))
        )

    def _check_time(self, spare_seconds: float) -> None:
        left = self._journal.seconds_left()
        if left is not None and left <= spare_seconds:
            self.ran_out_of_time = True
            raise OutOfTime

    def _work(self, missing: Sequence[tuple[Series, list[int]]]) -> Iterator[tuple[Work, Series]]:
        workers = workers_for(self._plan)
        left = sum(series.requests(blocks) for series, blocks in missing)

        def size() -> int:
            """Several workers get ever smaller jobs, so that they end together. One has no gaps to spare."""
            if workers == 1:
                return min(max(self._plan.requests // _JOBS_PER_RUN, 20), _MOST_REQUESTS)
            return min(left // (_JOBS_AHEAD * workers), _MOST_REQUESTS // 2)

        # Sorted, so that candidates with the same model and system text follow each other.
        for series, blocks in sorted(missing, key=lambda one: _start_of_prompt(one[0])):
            candidate = series.candidate
            prefix, model = (
                (digest(candidate), series.benchmark),
                (candidate.model.name, series.decoding.num_ctx or 0),
            )
            for run_of_blocks in series.cut(blocks, size):
                left -= series.requests(run_of_blocks)
                mint = partial(series.job, self._store, run_of_blocks)
                yield Work(prefix, model, series.endpoints, series.requests(run_of_blocks), mint), series

    def _next(self, lane: Lane) -> Outcome | None:
        while lane.messages:
            self._journal.warn(lane.messages.popleft())
        try:
            outcome = lane.outcomes.get(timeout=0.1)
        except queue.Empty:
            return None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _save(self, series_of: Mapping[Work, Series], outcome: Outcome) -> None:
        """It runs in the dispatcher's thread, so a kill costs only the jobs that are under way."""
        job, key, proof = outcome.job, series_of[outcome.work].key, None
        assert isinstance(job, Job)
        if outcome.signed and (tallies := _tallies(outcome)):
            proof = countersigned(attestation(outcome.signed), key, job.blocks, self._signing_key)
            if self._plan.fresh:
                tally_rows.forget(self._store, key, tallies.keys())
        tally_rows.save_job(
            self._store, self._run.id, job.id, outcome.requests, proof, key, _tallies(outcome)
        )

    def _keep(self, series: Series, outcome: Outcome) -> None:
        self._journal.refund(outcome.unserved)
        if outcome.signed is None:
            self._journal.requests += outcome.requests
            return
        job, result, tallies = outcome.job, outcome.signed.result, _tallies(outcome)
        self._held[series.key] |= {b: Stored(tally, self._run.id, job.id) for b, tally in tallies.items()}
        self._journal.sent(result.requests)
        self._journal.done += series.requests(tallies)
        if result.left_out:
            self._journal.notice(f"{result.left_out:,} corpus rows match evaluation items and were left out.")

    def _refusal(self, series: Series, outcome: Outcome) -> Rejected | None:
        """A failure that closes one node of a tree. Any other that is final fails the run."""
        if outcome.failure is None:
            return None
        assert isinstance(outcome.job, Job)
        place = outcome.signed and outcome.signed.result.place
        code = f"{outcome.failure} at {place}" if place else outcome.failure
        of_the_judge = outcome.failure in (Failure.JUDGE_FAILED, Failure.JUDGE_UNSOUND) and outcome.job.judge
        what = f"{(of_the_judge or outcome.job.model).name} on {outcome.job.endpoint} ({code})"
        if outcome.retrying:
            self._journal.warn(f"A job for {what} failed, and will be tried again.")
            return None
        if (
            outcome.failure in OF_THE_CANDIDATE
            and self._plan.space
            and series.candidate != self._plan.baseline
        ):
            return Rejected(outcome.failure.advice)
        raise ApplianceError(f"A job for {what} failed: {outcome.failure.advice}.")


def _tallies(outcome: Outcome) -> dict[int, Tally]:
    assert isinstance(outcome.job, Job)
    return dict(
        zip(outcome.job.blocks, outcome.signed.result.tallies if outcome.signed else (), strict=False)
    )


def _start_of_prompt(series: Series) -> tuple[object, ...]:
    candidate = series.candidate
    texts = (candidate.prompt.system or candidate.prompt.task or "", candidate.prompt.instruction)
    examples = candidate.examples.ids if candidate.examples else ()
    return (candidate.model.uri, series.decoding.num_ctx or 0, series.benchmark, texts, examples)
