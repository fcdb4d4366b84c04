"""Which workers may have a job: those that are neither drained nor resting after failures."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from appliance.dispatch.placement import Work, rest
from appliance.dispatch.status import State, WorkerStatus
from appliance.dispatch.workers import Presence, Workers
from appliance.schema.failure import Failure
from appliance.schema.job import AnyJob
from appliance.schema.tally import Incident, Tally

_LONGEST_REST = 60.0
_VIOLATIONS = (Incident.NETWORK, Incident.FILE, Incident.PROCESSES)
"""Attempts to get out of the sandbox, unlike running into one of its limits."""


@dataclass
class _Record:
    done: int = 0
    failed: int = 0
    last_failure: Failure | None = None
    strikes: int = 0
    """Failures since its last good result. With none it is sound."""
    resting_until: float = 0.0


@dataclass(frozen=True)
class Violations:
    """When patched code last tried to get out, by worker."""

    latest: dict[str, datetime] = field(default_factory=dict)
    keep: Callable[[str, datetime], None] = lambda worker, at: None
    """Stores a new one. If it raises, the job's result is not handed over."""


class Availability:
    def __init__(self, workers: Workers, violations: Violations) -> None:
        self._workers, self._violations = workers, violations
        self._records: dict[str, _Record] = defaultdict(_Record)
        self.drained: set[str] = set()

    def present(self) -> list[str]:
        return [name for name in self._workers.names() if name not in self.drained]

    def usable(self, present: Sequence[str], now: float) -> list[str]:
        """The sound ones first. A worker rests only while another is sound."""
        if self._workers.alike:
            return list(present)
        ranked = sorted(present, key=lambda name: self._records[name].strikes)
        if ranked and self._records[ranked[0]].strikes:
            return ranked
        return [name for name in ranked if self._records[name].resting_until <= now]

    def fresh_for(self, work: Work) -> list[str]:
        """The sound workers on which this work has not failed."""
        if self._workers.alike:
            return []
        return [n for n in self.present() if not self._records[n].strikes and n not in work.failed_on]

    def succeeded(self, name: str, tallies: Sequence[Tally]) -> None:
        record = self._records[name]
        record.done, record.strikes, record.resting_until = record.done + 1, 0, 0.0
        if any(incident in _VIOLATIONS for tally in tallies for incident, _ in tally.incidents):
            self._violations.latest[name] = at = datetime.now(UTC)
            self._violations.keep(name, at)

    def failed(self, name: str, failure: Failure, to_blame: bool, now: float) -> None:
        record = self._records[name]
        record.failed, record.last_failure = record.failed + 1, failure
        if to_blame and not self._workers.alike:
            record.strikes += 1
            # Where all fail the cause lies elsewhere, and none should sit out its end.
            if any(not self._records[other].strikes for other in self.present()):
                record.resting_until = now + rest(record.strikes, _LONGEST_REST)

    def status(self, name: str, presence: Presence, job: AnyJob | None, now: float) -> WorkerStatus:
        record, drained = self._records[name], name in self.drained
        state: State
        if job or presence == "busy":
            state = "draining" if drained else "busy" if presence == "ready" else presence
        elif presence == "ready":
            state = "drained" if drained else "resting" if record.resting_until > now else "idle"
        else:
            state = presence
        return WorkerStatus(
            name=name,
            state=state,
            drained=drained,
            job_id=job.id if job else None,
            endpoint=job.endpoint if job else None,
            jobs_done=record.done,
            jobs_failed=record.failed,
            last_failure=record.last_failure,
            last_violation=self._violations.latest.get(name),
        )
