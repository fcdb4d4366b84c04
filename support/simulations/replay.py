"""Races on recorded prompt searches. The matrices are CAPO's (Zehle et al. 2025, Apache-2.0)."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from appliance.search.measures import Floats, Ints
from appliance.search.racing import Standings, race
from appliance.search.standings import estimate

Method = Callable[[Floats, int, int], int]
"""From a table of prompts by blocks, the size of a block and a budget of blocks, to the chosen prompt."""


class TableTrack:
    def __init__(self, table: Floats, size: int, budget: int) -> None:
        self.table, self.leg_items, self.budget = table, float(size), budget
        self.costs = np.arange(table.shape[1] + 1)
        self._depths = np.zeros(len(table), dtype=np.int64)

    def waiting(self) -> Ints:
        return np.flatnonzero(self._depths == 0)

    def depths(self) -> Ints:
        return self._depths

    def left(self) -> int:
        return self.budget - int(self._depths.sum())

    def standings(self) -> Standings:
        mean, error = estimate(self.table, self._depths, self.table.shape[1], self.leg_items)
        return Standings(mean, error, self._depths > 0)

    def affordable(self, candidates: Ints) -> Ints:
        return candidates

    def advance(self, candidates: Ints, depths: Ints) -> None:
        self._depths[candidates] = depths
        assert self.left() >= 0


def racer(table: Floats, size: int, budget: int) -> int:
    track = TableTrack(table, size, budget)
    race(track, budget)
    return int(track.standings().mean.argmax())


def halving(table: Floats, size: int, budget: int) -> int:
    """Paired sequential halving. What a round cannot spend passes to the later ones."""
    alive, depth = np.arange(len(table)), 0
    for rounds in range(math.ceil(math.log2(len(table))), 0, -1):
        step = min(max(1, budget // rounds // len(alive)), budget // len(alive), table.shape[1] - depth)
        depth, budget = depth + step, budget - step * len(alive)
        ranking = np.argsort(-table[alive, :depth].sum(axis=1).round(9), kind="stable")
        alive = alive[ranking[: math.ceil(len(alive) / 2)]]
    return int(alive[0])


def matrices(data: Path) -> dict[str, Floats]:
    return {
        path.stem: np.array([list(line) for line in path.read_text().split()], dtype=np.float64)
        for path in sorted((data / "replay").glob("*.txt"))
    }


def regrets(method: Method, found: Mapping[str, Floats], size: int, share: float, orders: int) -> Floats:
    """One row per matrix and one column per order."""
    table = np.empty((len(found), orders))
    for index, matrix in enumerate(found.values()):
        accuracy = matrix.mean(axis=1)
        for order in range(orders):
            draw = np.random.default_rng([index, order])
            prompts = draw.permutation(len(matrix))
            shuffled = matrix[prompts][:, draw.permutation(matrix.shape[1])]
            blocks = sum(shuffled[:, offset::size] for offset in range(size)) / size
            chosen = prompts[method(blocks, size, int(share * blocks.size))]
            table[index, order] = 100 * (accuracy.max() - accuracy[chosen])
    return table
