"""Placing work on endpoints and workers, retrying what fails, and handing each result over once."""

import queue
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import get_args

from appliance.dispatch import retries
from appliance.dispatch.availability import Availability, Violations
from appliance.dispatch.checking import MAX_RESULT_BYTES, authentic, fits
from appliance.dispatch.lane import Lane, Outcome
from appliance.dispatch.placement import EndpointState, Work, choose, free_endpoints, fresh_endpoints, rest
from appliance.dispatch.status import Statistics, WorkerStatus
from appliance.dispatch.workers import Advanced, Delivered, Dropped, Event, Lost, Rejection, Workers
from appliance.schema.failure import Failure
from appliance.schema.job import AnyJob, SignedResult

_TICK = 0.1
_LONGEST_REST = 8.0
_TURN_SECONDS = 10.0
"""How far a run whose model is loaded may get ahead of one whose model is not."""


@dataclass(frozen=True)
class _Running:
    lane: Lane
    work: Work
    job: AnyJob
    key: str | None
    started: float
    deadline: float


class Dispatcher:
    """One thread places jobs and handles events. Any thread may call the public methods."""

    def __init__(
        self,
        workers: Workers,
        drained: Iterable[str] = (),
        violations: Violations | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._workers, self._crew, self._clock = (
            workers,
            Availability(workers, violations or Violations()),
            clock,
        )
        self._crew.drained.update(drained)
        self._inbox: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._lanes: list[Lane] = []
        self._running: dict[str, _Running] = {}
        self._endpoints: dict[str, EndpointState] = defaultdict(EndpointState)
        self._last_endpoint: dict[str, str] = {}
        self._jobs: Counter[str] = Counter()
        self._failures: Counter[Failure] = Counter()
        self._rejected: dict[Rejection, int] = dict.fromkeys(get_args(Rejection), 0)
        self._closing = False
        self._thread = threading.Thread(target=self._loop, daemon=True)

    def __enter__(self) -> "Dispatcher":
        self._workers.open(self._inbox.put)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._inbox.put(None)
        self._thread.join()
        self._workers.close()

    @contextmanager
    def running(self, lane: Lane, work: Iterable[Work]) -> Iterator[None]:
        """Run one round. Leaving the block drops the work that waits and aborts the work that runs."""
        lane.add(work)
        with self._lock:
            lane.served = min((other.served for other in self._lanes), default=0.0)
            self._lanes.append(lane)
        try:
            self._inbox.put(None)
            yield
        finally:
            with self._lock:
                self._lanes.remove(lane)
                for worker, running in self._running.items():
                    if running.lane is lane:
                        self._workers.abort(worker, running.job.id)

    def await_aborted(self, seconds: float) -> None:
        """Wait until every job that was aborted has ended, and so sends no more."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self._closing:
            with self._lock:
                if all(running.lane in self._lanes for running in self._running.values()):
                    return
            time.sleep(_TICK)

    @property
    def closing(self) -> bool:
        """Whether no further outcome will come."""
        return self._closing

    def workers(self) -> list[WorkerStatus]:
        with self._lock:
            known, now = self._workers.known(), self._clock()
            jobs = {worker: running.job for worker, running in self._running.items()}
            names = sorted({*known, *jobs, *self._crew.drained})
            return [self._crew.status(name, known.get(name, "lost"), jobs.get(name), now) for name in names]

    def drain(self, name: str, undo: bool = False) -> None:
        """Give the worker no new job. The one that it has runs to its end."""
        with self._lock:
            (self._crew.drained.discard if undo else self._crew.drained.add)(name)

    def statistics(self) -> Statistics:
        with self._lock:
            return Statistics(
                jobs_waiting=sum(len(work) for lane in self._lanes for work in lane.waiting.values()),
                jobs_running=len(self._running),
                jobs_sent=self._jobs["sent"],
                jobs_done=self._jobs["done"],
                jobs_retried=self._jobs["retried"],
                failures=dict(self._failures),
                rejected=self._rejected,
            )

    def _loop(self) -> None:
        while not self._closing:
            try:
                event = self._inbox.get(timeout=_TICK)
            except queue.Empty:
                event = None
            with self._lock:
                try:
                    self._step(event)
                except Exception as error:
                    # Not one run's fault, and none may be left waiting for a thread that has died.
                    for lane in self._lanes:
                        lane.fail(error)

    def _step(self, event: Event | None) -> None:
        if isinstance(event, Dropped):
            self._rejected[event.reason] += 1
        elif event and (running := self._running.get(event.worker)):
            with running.lane.contained():
                self._handle(event, running)
        elif isinstance(event, Delivered):
            self._rejected["duplicate"] += 1
        now = self._clock()
        for worker, running in list(self._running.items()):
            if now > running.deadline:
                self._workers.abort(worker, running.job.id)
                self._finish(worker, None, Failure.OVERDUE)
        present = self._crew.present()
        staffed = bool(present) or any(worker in self._running for worker in self._workers.names())
        for lane in self._lanes:
            lane.note_staffing(staffed, now)
        idle = [worker for worker in self._crew.usable(present, now) if worker not in self._running]
        while idle and (taken := self._place_one(idle, now)):
            idle.remove(taken)

    def _load(self, lane: Lane) -> int:
        return sum(running.lane is lane for running in self._running.values())

    def _place_one(self, idle: Sequence[str], now: float) -> str | None:
        """The run with the fewest jobs goes first, and of those the one that has had the least time."""
        loaded = {state.model for state in self._endpoints.values()}

        def rank(lane: Lane) -> tuple[int, float]:
            warm = any(work[0].model in loaded for work in lane.waiting.values())
            return self._load(lane), lane.served - _TURN_SECONDS * warm

        for lane in sorted(self._lanes, key=rank):
            if self._load(lane) < lane.parallel and lane.resting_until <= now:
                with lane.contained():
                    for endpoint in free_endpoints(self._endpoints, lane.slots, lane.waiting, now):
                        staff = partial(self._worker_for, idle, endpoint)
                        if work := choose(endpoint, self._endpoints, lane.waiting, now, staff):
                            worker = staff(work)
                            assert worker
                            self._start(lane, work, endpoint, worker, now)
                            return worker
        return None

    def _worker_for(self, idle: Sequence[str], endpoint: str, work: Work) -> str | None:
        # Work that has failed waits for a sound worker, if there is one.
        if work.failed_on and (fresh := self._crew.fresh_for(work)):
            idle = [worker for worker in idle if worker in fresh]
        # A worker keeps its indexes, so it stays with its endpoint where it can.
        regulars = (worker for worker in idle if self._last_endpoint.get(worker) == endpoint)
        # Failing that, one with no endpoint of its own, unless its process would have to be started.
        others = idle if self._workers.alike else sorted(idle, key=self._last_endpoint.__contains__)
        return next(chain(regulars, others), None)

    def _start(self, lane: Lane, work: Work, endpoint: str, worker: str, now: float) -> None:
        job, key = work.mint(endpoint, lane.lend(work)), self._workers.key(worker)
        self._workers.send(worker, job)
        lane.take(work)
        state = self._endpoints[endpoint]
        state.prefix, state.model = work.prefix, work.model
        state.busy_until[job.id] = now + state.pace.get(work.model, 0.0) * work.requests
        self._last_endpoint[worker] = endpoint
        self._running[worker] = _Running(lane, work, job, key, now, now + retries.seconds_allowed(work, job))
        self._jobs["sent"] += 1

    def _handle(self, event: Advanced | Delivered | Lost, running: _Running) -> None:
        if isinstance(event, Advanced):
            if event.job_id == running.job.id:
                running.lane.answered[running.work] = event.answered
        elif isinstance(event, Lost):
            if event.job_id == running.job.id:
                self._finish(event.worker, None, Failure.WORKER_LOST, outage=event.outage)
        # Neither a forgery nor a second copy of an earlier result may end the real job.
        elif (signed := authentic(event.message, running.key)) is None:
            self._rejected["oversized" if len(event.message) > MAX_RESULT_BYTES else "forged"] += 1
        elif signed.result.id != running.job.id:
            self._rejected["duplicate"] += 1
        elif fits(signed, running.job):
            self._finish(event.worker, signed, signed.result.failure)
        else:
            self._rejected["unfitting"] += 1
            self._finish(event.worker, None, Failure.BAD_RESULT)

    def _finish(
        self, worker: str, signed: SignedResult | None, failure: Failure | None, outage: bool = False
    ) -> None:
        running, now = self._running.pop(worker), self._clock()
        lane, work, state = running.lane, running.work, self._endpoints[running.job.endpoint]
        del state.busy_until[running.job.id]
        lane.served += now - running.started
        retrying = False
        if failure is None:
            self._jobs["done"] += 1
            self._crew.succeeded(worker, signed.result.tallies if signed else ())
            state.failures, lane.setbacks, lane.store_away_since = 0, 0, None
            state.measured(work.model, (now - running.started) / max(work.requests, 1), now)
        elif lane in self._lanes:
            self._failures[failure] += 1
            retrying = outage or self._judge(worker, running, failure, now)
            self._jobs["retried"] += retrying
            if not retrying and failure not in retries.OF_THE_CANDIDATE:
                # The run is about to fail, and would not count what another job sent meanwhile.
                lane.waiting.clear()
        requests = signed.result.requests if signed else 0 if outage else _presumed(running)
        # What a failing server made a job throw away is not held against the run's cap.
        unserved = requests if failure in retries.OF_THE_SERVER else signed.result.unserved if signed else 0
        outcome = Outcome(work, running.job, signed, failure, requests, retrying, unserved)
        with lane.contained():
            if lane in self._lanes:
                lane.save(outcome)
            lane.settle(outcome)

    def _judge(self, worker: str, running: _Running, failure: Failure, now: float) -> bool:
        """Rest whatever may be at fault, and say whether the work is tried again."""
        lane, work, job = running.lane, running.work, running.job
        # An endpoint's failure counts against the worker too, whose own network may be the cause.
        suspect = failure not in retries.OF_THE_ENDPOINT or failure is Failure.UNREACHABLE
        self._crew.failed(worker, failure, suspect and failure not in retries.FINAL, now)
        if suspect:
            work.failed_on.add(worker)
        other_worker = bool(self._crew.fresh_for(work))
        if failure in retries.OF_THE_ENDPOINT:
            state = self._endpoints[job.endpoint]
            state.failures += 1
            state.resting_until = now + rest(state.failures, _LONGEST_REST)
            work.failed_at.add(job.endpoint)
        elif not other_worker and failure not in retries.FINAL:
            lane.setbacks += 1
            lane.resting_until = now + rest(lane.setbacks, _LONGEST_REST)
        prospects = retries.Prospects(other_worker, bool(fresh_endpoints(work, self._endpoints)))
        return retries.again(lane, work, job, failure, prospects, now)


def _presumed(running: _Running) -> int:
    """A job that gave no account of itself may have sent all its requests."""
    own, allowance = running.work.requests, running.job.allowance
    return own if allowance is None else min(own, allowance)
