"""The metrics watcher: a sliding window for each endpoint and model. The caller tells it the time."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from appliance.routing.schema.trial import Timing


class Lane(NamedTuple):
    endpoint: str
    model: str


class Reading(NamedTuple):
    """The times are means over the window, in seconds, and None where it holds none."""

    running: int
    queue_depth: int
    time_to_first_token: float | None
    inter_token_latency: float | None
    end_to_end_latency: float | None
    memory_bytes: int | None
    """All that the loaded model takes. Ollama does not say how much of its KV cache is in use."""


@dataclass(slots=True, eq=False)
class Ticket:
    """A request that Ollama has not finished."""

    lane: Lane
    sent: float
    work: float
    """The seconds that it would take alone."""
    until: float
    """When it will be cancelled."""


class _Window:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._sum = seconds, 0.0
        self._values: deque[tuple[float, float]] = deque()

    def add(self, now: float, value: float) -> None:
        self.count(now)
        self._values.append((now, value))
        self._sum += value

    def count(self, now: float) -> int:
        while self._values and self._values[0][0] <= now - self._seconds:
            self._sum -= self._values.popleft()[1]
        if not self._values:
            self._sum = 0.0
        return len(self._values)

    def mean(self, now: float) -> float | None:
        count = self.count(now)
        return max(self._sum, 0.0) / count if count else None


class _Track:
    def __init__(self, seconds: float) -> None:
        self.open: list[Ticket] = []
        self.freed = float("-inf")
        self.first, self.between, self.whole = _Window(seconds), _Window(seconds), _Window(seconds)
        self.memory: int | None = None


class Watcher:
    """It sees its owner's requests. Other people's show in the latencies, and not in the queue depth."""

    def __init__(self, lanes: Iterable[Lane], slots: int, window: float, now: float) -> None:
        self.window, self._slots, self._began = window, slots, now
        self._tracks = {lane: _Track(window) for lane in lanes}
        self._arrivals = _Window(window)

    @property
    def lanes(self) -> list[Lane]:
        return list(self._tracks)

    def arrived(self, now: float) -> None:
        self._arrivals.add(now, 0)

    def rate(self, now: float) -> float:
        """Arrivals per second."""
        watched = min(max(now - self._began, self.window / 5), self.window)
        return self._arrivals.count(now) / watched

    def sent(self, lane: Lane, now: float, work: float, until: float) -> Ticket:
        self._tracks[lane].open.append(ticket := Ticket(lane, now, work, until))
        return ticket

    def ended(self, ticket: Ticket, now: float, timing: Timing | None) -> None:
        """A request that was cancelled has no timing, and counts with the time that it had waited."""
        track = self._tracks[ticket.lane]
        if track.open.index(ticket) < self._slots:
            track.freed = now
        track.open.remove(ticket)
        track.whole.add(now, now - ticket.sent)
        if timing and timing.written:
            track.first.add(now, timing.prepare + timing.read)
            track.between.add(now, timing.write / timing.written)

    def holds(self, lane: Lane, memory_bytes: int | None) -> None:
        self._tracks[lane].memory = memory_bytes

    def open(self, lane: Lane) -> int:
        return len(self._tracks[lane].open)

    def reading(self, lane: Lane, now: float) -> Reading:
        track = self._tracks[lane]
        running = min(len(track.open), self._slots)
        latencies = track.first.mean(now), track.between.mean(now), track.whole.mean(now)
        return Reading(running, len(track.open) - running, *latencies, track.memory)

    def wait(self, lane: Lane, now: float, slowness: float) -> float:
        """The seconds until a slot is free, if work takes `slowness` times as long as it would alone."""
        track = self._tracks[lane]
        if len(track.open) < self._slots:
            return 0.0
        free = []
        for ticket in track.open[: self._slots]:
            due = max(ticket.sent, track.freed) + ticket.work * slowness
            # One that is overdue is taken to have a little left.
            free.append(min(max(due, now + ticket.work / 10), ticket.until))
        for ticket in track.open[self._slots :]:
            slot = free.index(start := min(free))
            free[slot] = max(start, min(start + ticket.work * slowness, ticket.until))
        return max(min(free) - now, 0.0)
