"""How many requests to keep in flight at one server. It climbs while throughput rises."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from statistics import fmean

LEAST, MOST = 2, 32
_GAIN = 1.12
"""Twice as many requests must give this much more throughput, or they are only queueing."""
_FALL = 0.7
_WINDOW, _LEAST_WINDOW = 2, 8
"""Throughput is taken over so many requests for each one in flight."""
_FIRST_WAIT, _LONGEST_WAIT = 8, 64
"""In windows, between tries at a higher level."""
_QUICKEST = 0.008
"""Seconds. Below this, a request's time is mostly our own."""


class Pace:
    """Any thread may use it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._changed = clock, threading.Condition()
        self._level, self._trial, self._open = LEAST, 0, 0
        self._rate, self._seconds, self._fell = 0.0, list[float](), False
        self._wait, self._patience, self._ceiling = 0, _FIRST_WAIT, MOST
        self._work: Hashable = None
        self._longest = float("inf")

    @property
    def limit(self) -> int:
        """One more than the server's slots, so that it never waits for us."""
        return self._trial or self._level + (self._level > LEAST and self._wait > 0)

    def begin(self, work: Hashable, timeout: float) -> None:
        """Rates of different `work` do not compare. A request must not queue until near its timeout."""
        with self._changed:
            self._longest = timeout / 8
            if work != self._work:
                self._work = work
                self._settle(self._level, 0.0)

    def busy(self) -> None:
        """The server has refused a request because its queue is full."""
        with self._changed:
            if self._open <= self.limit:
                self._ceiling = max(self.limit // 2, 1)
                self._wait = 0
                self._settle(min(self._level, self._ceiling), 0.0)

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._open < self.limit)
            self._open += 1
            seconds, began, full = self._seconds, self._clock(), self._open == self.limit
        try:
            yield
        finally:
            with self._changed:
                # Only a request that began and ended at a full level says anything about that level.
                if full and seconds is self._seconds and self._open >= self.limit - 1:
                    self._note(self._clock() - began)
                self._open -= 1
                self._changed.notify(max(self.limit - self._open, 0))

    def _note(self, seconds: float) -> None:
        self._seconds.append(seconds)
        if len(self._seconds) < max(_WINDOW * self.limit, _LEAST_WINDOW):
            return
        usual = fmean(self._seconds)
        rate = self.limit / max(usual, 1e-9)
        if self._trial:
            higher = self._trial > self._level
            taken = rate >= _GAIN * self._rate if higher else _GAIN * rate >= self._rate
            if higher and taken:
                self._settle(self._trial, rate, trial=2 * self._trial)
            else:
                self._wait, self._patience = self._patience, min(2 * self._patience, _LONGEST_WAIT)
                self._settle(
                    *((self._trial, rate) if taken else (self._level, self._rate if higher else rate))
                )
        elif self._level > LEAST and (rate < _FALL * self._rate or usual > self._longest):
            # The first slow window may hold requests from before the fall, so the second is the one to match.
            if self._fell:
                self._settle(self._level, rate, trial=self._level // 2)
            else:
                self._seconds, self._fell = [], True
        elif self._wait > 1 or not _QUICKEST < usual < self._longest / 2:
            self._wait -= self._wait > 1
            self._settle(self._level, max(rate, self._rate))
        else:
            self._settle(self._level, rate, trial=2 * self._level)

    def _settle(self, level: int, rate: float, trial: int = 0) -> None:
        self._level, self._rate, self._seconds, self._fell = level, rate, [], False
        self._trial = trial if trial <= self._ceiling else 0
