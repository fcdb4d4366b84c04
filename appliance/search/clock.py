"""The time budget, as a number of requests that the search can still afford."""

import math

_SAFETY = 1.5
"""The confirmation may run more slowly than the search did, and without it there is no verdict."""
_MOST_SPARED = 0.6
"""The confirmation is never given more than this share of the time at the start."""


class Clock:
    """Learns the pace from finished rounds. Without a time budget it spares nothing and affords anything."""

    def __init__(self, seconds_left: float | None) -> None:
        self.running = seconds_left is not None
        self._start = seconds_left or 0.0
        self._rounds: list[tuple[int, float]] = []

    def note(self, requests: int, before: float | None, after: float | None) -> None:
        if requests and before is not None and after is not None:
            self._rounds.append((requests, max(before - after, 0.0)))

    def spare(self, requests: float) -> float:
        """The seconds to keep back for this many requests, at a cautious pace."""
        # Cached rounds take no time, so the latest rounds may tell more than all of them do.
        pace = max(_pace(self._rounds), _pace(self._rounds[-3:]))
        return min(_SAFETY * pace * requests, _MOST_SPARED * self._start)

    def affords(self, seconds_left: float | None, spare: float) -> float:
        """The requests that fit at the best pace so far, so that time binds only when it must."""
        if seconds_left is None:
            return math.inf
        if seconds_left <= spare:
            return 0
        # The first round includes loading the model, and says little about the rest.
        pace = min((seconds / requests for requests, seconds in self._rounds[1:]), default=0.0)
        return (seconds_left - spare) / pace if pace else math.inf


def _pace(rounds: list[tuple[int, float]]) -> float:
    return sum(seconds for _, seconds in rounds) / max(sum(requests for requests, _ in rounds), 1)
