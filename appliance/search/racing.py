"""Spend a budget on finding the best of some candidates, which all run the same legs in the same order.

Each round is for fewer candidates than the last, as in successive halving. They are chosen afresh from the
whole field, so a candidate that sat out a round returns if the leaders fall back.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from appliance.search.measures import Floats, Ints

FIRST_LOOK_SHARE = 0.2
"""Of a race's budget, spread over every candidate, so that none is dropped unseen."""
_FIRST_LOOK_ITEMS = 60
_NARROWING = 0.85
"""Below 1, the field stays wide for longer than under plain halving."""
_OPTIMISM = 0.25
_NEGLIGIBLE = 1e-4
"""A candidate whose expected gain over the leader is smaller than this gets no more requests."""


@dataclass(frozen=True)
class Standings:
    """One entry per candidate, on a scale on which going from all wrong to all right is 1."""

    mean: Floats
    error: Floats
    eligible: NDArray[np.bool_]


class Track(Protocol):
    @property
    def costs(self) -> Ints:
        """Entry n is the cost of one candidate's first n legs."""

    @property
    def leg_items(self) -> float: ...

    def waiting(self) -> Ints:
        """The candidates that have yet to start."""

    def depths(self) -> Ints:
        """The legs that each candidate has run."""

    def left(self) -> int:
        """What can still be spent, whatever a race's own budget."""

    def standings(self) -> Standings: ...

    def affordable(self, candidates: Ints) -> Ints:
        """Those that one round can take, the most promising first."""

    def advance(self, candidates: Ints, depths: Ints) -> None:
        """Run one round, which takes each of the candidates to its depth."""


def first_look(track: Track, requests: float, items: int = _FIRST_LOOK_ITEMS) -> int:
    """The legs that a new candidate runs before it is judged, given the requests set aside for that."""
    most = math.ceil(items / track.leg_items)
    return max(1, min(most, int(np.searchsorted(track.costs, requests, side="right")) - 1))


def race(track: Track, budget: int, most_rounds: int = 16, negligible: float = _NEGLIGIBLE) -> bool:
    """Spend at most `budget`, which covers a leg for each waiting candidate. True if the lead is settled."""
    costs = track.costs
    if len(waiting := track.waiting()):
        depth = first_look(track, FIRST_LOOK_SHARE * budget / len(waiting))
        track.advance(waiting, np.full(len(waiting), depth))
        budget -= int(costs[depth]) * len(waiting)
    order = _contenders(track, negligible)
    width = max(len(order), 2)
    rounds = min(most_rounds, 2 + 2 * math.ceil(math.log2(width)))
    for later in reversed(range(rounds)):
        if not len(affordable := track.affordable(order)):
            break
        order, budget = affordable, min(budget, track.left())
        depths = track.depths()[order]
        share = min(budget, max(budget // (later + 1), int(costs[depths[0] + 1] - costs[depths[0]])))
        room = (costs[-1] - costs[depths]).cumsum()
        wanted = math.ceil(2 * (width / 2) ** ((later / rounds) ** _NARROWING))
        count = max(wanted, int(np.searchsorted(room, share)) + 1)
        chosen, before = order[:count], depths[:count]
        after = level(costs, before, share, len(costs) - 1)
        if (moved := after > before).any():
            track.advance(chosen[moved], after[moved])
            budget -= int((costs[after] - costs[before]).sum())
            order = _contenders(track, negligible)
    return not len(order)


def level(costs: Ints, depths: Ints, budget: int, most: int) -> Ints:
    """New depths within the budget: the shallowest rise together, and earlier entries get what is over."""
    budget += int(costs[depths].sum())
    low, high = 0, most
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if costs[np.maximum(depths, middle)].sum() <= budget else (low, middle - 1)
    after = np.maximum(depths, low)
    if low < most:
        extra = max(budget - costs[after].sum(), 0) // (costs[low + 1] - costs[low])
        after[np.flatnonzero(after == low)[:extra]] += 1
    return after


def _contenders(track: Track, negligible: float) -> Ints:
    """The candidates worth more legs, the most promising first. None once the lead is settled."""
    from scipy.special import ndtr

    standings = track.standings()
    mean, error = standings.mean, standings.error
    leader = int(np.where(standings.eligible, mean, -np.inf).argmax())
    doubt = np.hypot(error, error[leader]) + 1e-12
    z = np.clip((mean - mean[leader]) / doubt, -30, 30)
    gain = doubt * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
    alive = standings.eligible & (gain >= negligible)
    alive[leader] = False
    alive[leader] = alive.any()
    found = np.flatnonzero(alive & (track.depths() < len(track.costs) - 1))
    return found[np.argsort(-(mean + _OPTIMISM * error)[found], kind="stable")]
