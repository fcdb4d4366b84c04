"""One run's work in the dispatcher: what waits, what it may spend, and what has come back."""

import queue
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import ceil

from appliance.dispatch.placement import Work
from appliance.schema.failure import Failure
from appliance.schema.job import AnyJob, SignedResult

NO_WORKER = "No worker takes jobs now, so the run waits. See `appliance workers list`."
_QUIET_SECONDS = 5.0


@dataclass(frozen=True)
class Outcome:
    work: Work
    job: AnyJob
    signed: SignedResult | None
    """None where the worker was lost."""
    failure: Failure | None
    requests: int
    retrying: bool = False
    unserved: int = 0
    """Of the requests, those that do not count towards the run's cap."""


@dataclass(eq=False)
class Lane:
    """One run's share of the workers."""

    parallel: int
    patience: float
    """For how many seconds work may keep failing before its failure is final."""
    spare: int | None = None
    """The requests left under the run's cap once all work has had its own. They pay for retries."""
    slots: Mapping[str, int] = field(default_factory=dict)
    """The endpoints that take more than one job at a time."""
    save: Callable[[Outcome], None] = lambda outcome: None
    """Called by the dispatcher before it places the next job, however far behind the run's own thread is."""
    outcomes: "queue.SimpleQueue[Outcome | Exception]" = field(default_factory=queue.SimpleQueue)
    messages: deque[str] = field(default_factory=deque)
    """For the user."""
    waiting: dict[Hashable, deque[Work]] = field(default_factory=dict)
    answered: dict[Work, int] = field(default_factory=dict)
    """By work that has begun, its items that are answered so far."""
    served: float = 0.0
    """The seconds that its jobs have had, from the level of the other runs when it came."""
    setbacks: int = 0
    resting_until: float = 0.0
    store_away_since: float | None = None
    stalled_at: float = float("-inf")
    """When there last was no worker. Patience counts from then."""
    _staffed_at: float | None = None
    _told: bool = False

    def add(self, work: Iterable[Work]) -> None:
        for one in work:
            self.waiting.setdefault(one.prefix, deque()).append(one)

    def take(self, work: Work) -> None:
        self.waiting[work.prefix].remove(work)
        if not self.waiting[work.prefix]:
            del self.waiting[work.prefix]

    def note_staffing(self, workers: bool, now: float) -> None:
        """Tell the user, once in a spell, that there is no worker."""
        if workers or self._staffed_at is None:
            self._staffed_at, self._told = now, False
        if not workers:
            self.stalled_at = now
            if not self._told and now - self._staffed_at >= _QUIET_SECONDS:
                self._told = True
                self.messages.append(NO_WORKER)

    def fail(self, error: Exception) -> None:
        self.waiting.clear()
        self.outcomes.put(error)

    @contextmanager
    def contained(self) -> Iterator[None]:
        """An exception in the block fails this run alone."""
        try:
            yield
        except Exception as error:
            self.fail(error)

    def lend(self, work: Work) -> int | None:
        """The job's allowance: its own requests and a share of the spare ones."""
        if self.spare is None:
            return None
        share = max(self.spare, -work.requests) if self.spare < 0 else ceil(self.spare / self.parallel)
        self.spare -= share
        return work.requests + share

    def settle(self, outcome: Outcome) -> None:
        if self.spare is not None:
            again = outcome.work.requests if outcome.retrying else 0
            self.spare += (outcome.job.allowance or 0) - outcome.requests + outcome.unserved - again
        if outcome.retrying:
            self.answered.pop(outcome.work, None)
            # At the front: from the back, a lasting failure would be final only after every job had met it.
            self.waiting.setdefault(outcome.work.prefix, deque()).appendleft(outcome.work)
        self.outcomes.put(outcome)
