"""Who is on the broker, with which key and job, as far as announcements tell. It has no clock and no I/O."""

from collections.abc import Callable
from dataclasses import dataclass

from appliance.dispatch.checking import MAX_RESULT_BYTES
from appliance.dispatch.messages import ANNOUNCE_SECONDS, Announcement
from appliance.dispatch.workers import Advanced, Delivered, Dropped, Event, Lost, Presence

_RESULTS_PER_JOB = 8
"""More are not even parsed, so that one worker cannot swamp the dispatcher."""


@dataclass
class _Sent:
    job_id: str
    confirmed_at: float
    """When it was sent, or the worker last said that it had it."""
    results: int = 0
    aborted: bool = False
    outage: bool = False


@dataclass
class _Member:
    said: Announcement
    heard_at: float
    current: bool = True
    """Heard on this connection, and lately."""
    sent: _Sent | None = None
    reminded_at: float = float("-inf")

    @property
    def unwanted(self) -> str | None:
        wanted = self.sent.job_id if self.sent and not self.sent.aborted else None
        return self.said.job_id if self.said.job_id != wanted else None


class Roster:
    """`stop(worker, job_id)` is called for each job that a worker should give up."""

    def __init__(
        self, silence: float, notify: Callable[[Event], None], stop: Callable[[str, str], None]
    ) -> None:
        self._silence, self._notify, self._stop = silence, notify, stop
        self._members: dict[str, _Member] = {}

    def presence(self) -> dict[str, Presence]:
        return {
            name: "lost" if not member.current else "busy" if member.unwanted else member.said.state
            for name, member in sorted(self._members.items())
            if member.current or member.said.state != "stopping"
        }

    def key(self, worker: str) -> str:
        return self._members[worker].said.key

    def recipient(self, worker: str) -> str:
        return self._members[worker].said.recipient

    def sent(self, worker: str, job_id: str, now: float) -> None:
        self._members[worker].sent = _Sent(job_id, now)

    def abort(self, worker: str, job_id: str) -> None:
        if (sent := self._members[worker].sent) and sent.job_id == job_id:
            sent.aborted = True
            self._stop(worker, job_id)

    def announced(self, worker: str, said: Announcement, now: float) -> None:
        member = self._members.setdefault(worker, _Member(said, now))
        if said.key != member.said.key:
            self._lose(worker, member)
        member.said, member.heard_at, member.current = said, now, True
        if member.sent and member.sent.job_id == said.job_id:
            member.sent.confirmed_at, member.sent.outage = now, False
            if said.answered:
                self._notify(Advanced(worker, member.sent.job_id, said.answered))
        if member.unwanted and now - member.reminded_at >= ANNOUNCE_SECONDS / 2:
            member.reminded_at = now
            self._stop(worker, member.unwanted)

    def delivered(self, worker: str, message: bytes) -> None:
        member = self._members.get(worker)
        if len(message) > MAX_RESULT_BYTES:
            self._notify(Dropped("oversized"))
        elif not member or not member.sent or member.sent.results >= _RESULTS_PER_JOB:
            self._notify(Dropped("duplicate"))
        else:
            member.sent.results += 1
            member.said = member.said.model_copy(update={"job_id": None})
            self._notify(Delivered(worker, message))

    def disconnected(self) -> None:
        for member in self._members.values():
            member.current = False
            if member.sent:
                member.sent.outage = True

    def listening(self, now: float) -> None:
        """Nobody could be heard meanwhile, so silence counts from now."""
        for member in self._members.values():
            if member.sent:
                member.sent.confirmed_at = now

    def sweep(self, now: float) -> None:
        """A job is lost once its worker has not named it for a while, whatever the cause."""
        for worker, member in self._members.items():
            if now - member.heard_at > self._silence:
                member.current = False
            if member.sent and now - member.sent.confirmed_at > self._silence:
                if not member.sent.results:
                    self._stop(worker, member.sent.job_id)
                self._lose(worker, member)

    def _lose(self, worker: str, member: _Member) -> None:
        if member.sent:
            self._notify(Lost(worker, member.sent.job_id, member.sent.outage))
            member.sent = None
