"""From tallies to the measures behind a score, each with its leave-one-block-out values."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from appliance.schema.exam import Part
from appliance.schema.manifest import MACRO_F1
from appliance.schema.spec import Weights
from appliance.schema.tally import Cell, Readings, Tally, total

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

QUALITY, ROBUSTNESS, TOKENS, SECONDS = range(4)
"""The last axis of every array of measures. Tokens and seconds are per unperturbed item."""


@dataclass(frozen=True)
class Measures:
    """One candidate on some blocks of one benchmark. Seeds are averaged inside a block."""

    value: Floats
    without: Floats
    """Row i is `value` with the i-th block left out."""
    items: int
    distinct: int
    independent: float
    """At least so many equal, independent items would tell as much. Copies of one item make it fewer."""

    @property
    def blocks(self) -> int:
        return len(self.without)


def by_benchmark(cells: Iterable[Cell]) -> dict[str, list[Cell]]:
    """Cells in a fixed order, so that sums do not depend on the order in which tallies arrived."""
    groups: dict[str, list[Cell]] = {}
    for cell in sorted(cells):
        groups.setdefault(cell.benchmark, []).append(cell)
    return groups


def measure(part: Part, readings: Readings, cells: Sequence[Cell]) -> Measures:
    """The measures on `cells`, which belong to `part`, in time linear in their number."""
    rows = {block: row for row, block in enumerate(sorted({cell.block for cell in cells}))}
    plain = _Sheet(rows, readings, [cell for cell in cells if not cell.perturbed])
    perturbed = _Sheet(rows, readings, [cell for cell in cells if cell.perturbed])
    table = np.column_stack(
        [
            plain.primary(part),
            perturbed.primary(part),
            plain.per_item([tally.tokens for tally in plain.tallies]),
            plain.per_item([tally.seconds for tally in plain.tallies]),
        ]
    )
    distinct = plain.per_block([tally.distinct for tally in plain.tallies])
    # Kish's effective size, as if all of a block's copies were of one item.
    squares = ((plain.items - distinct + 1) ** 2 + distinct - 1).sum()
    independent = float(plain.items.sum() ** 2 / squares) if squares else 0.0
    if part.metric == MACRO_F1:
        independent *= _balance(total(plain.tallies))
    return Measures(table[0], table[1:], round(plain.items.sum()), round(distinct.sum()), independent)


def ungraded(readings: Readings, cells: Iterable[Cell]) -> bool:
    """Whether the cells hold items, and every one of them ended in a fault."""
    tallies = [readings[cell] for cell in cells]
    return bool(tallies) and all(sum(count for _, count in one.errors) >= one.items for one in tallies)


def primary(part: Part, tally: Tally) -> float:
    """The benchmark's primary metric on a sum of tallies. 0 on none."""
    if part.metric == MACRO_F1:
        return macro_f1(tally)
    return tally.sums[part.metrics.index(part.metric)] / tally.items if tally.items and tally.sums else 0.0


def macro_f1(tally: Tally) -> float:
    """The mean F1 of the classes that an item has or an answer gave, as scikit-learn counts it."""
    scores = [2 * right / (true + given) for _, true, given, right in tally.classes if true + given]
    return sum(scores) / len(scores) if scores else 0.0


def shares(parts: Sequence[Part]) -> Floats:
    """The parts' weights, scaled to sum to 1."""
    weights = np.array([part.weight for part in parts], dtype=np.float64)
    return weights / (weights.sum() or 1.0)


def anchored(own: Floats, baseline: Floats) -> Floats:
    """The cost and latency terms: 0.5 for the baseline, towards 0 for less and towards 1 for more."""
    both = own + baseline
    return np.where(both > 0, own / np.where(both > 0, both, 1.0), 0.5)


def score(weights: Weights, own: Floats, baseline: Floats) -> Floats:
    """The weighted terms but variance, which ranks nodes and stays out of the verdict."""
    return (
        weights.quality * own[..., QUALITY]
        + weights.robustness * own[..., ROBUSTNESS]
        + weights.cost * anchored(own[..., TOKENS], baseline[..., TOKENS])
        + weights.latency * anchored(own[..., SECONDS], baseline[..., SECONDS])
    )


def reach(weights: Weights) -> float:
    """About how far one item can move the score, times the number of items."""
    # An anchored term moves by a quarter of the relative change in tokens or seconds.
    return abs(weights.quality) + abs(weights.robustness) + (abs(weights.cost) + abs(weights.latency)) / 4


def _balance(tally: Tally) -> float:
    """What a mean over classes tells, as a share of what it would if they were equally common."""
    sizes = [items for _, items, _, _ in tally.classes if items]
    return len(sizes) ** 2 / sum(1 / size for size in sizes) / sum(sizes) if sizes else 1.0


class _Sheet:
    """Tallies laid out by block. A statistic comes as its value on all blocks, then without each."""

    def __init__(self, rows: dict[int, int], readings: Readings, cells: Sequence[Cell]) -> None:
        seeds = Counter(cell.block for cell in cells)
        self.blocks = len(rows)
        self.tallies: list[Tally] = [readings[cell] for cell in cells]
        self.rows: Ints = np.array([rows[cell.block] for cell in cells], dtype=np.int64)
        self.weights: Floats = np.array([1 / seeds[cell.block] for cell in cells])
        self.items = self.per_block([tally.items for tally in self.tallies])

    def per_block(self, counts: Sequence[float]) -> Floats:
        return _sums(self.rows, self.weights * counts, self.blocks)

    def per_item(self, counts: Sequence[float]) -> Floats:
        return _ratio(self.per_block(counts), self.items)

    def primary(self, part: Part) -> Floats:
        if part.metric == MACRO_F1:
            return self._macro_f1()
        column = part.metrics.index(part.metric)
        return self.per_item([tally.sums[column] if tally.sums else 0.0 for tally in self.tallies])

    def _macro_f1(self) -> Floats:
        counts = np.array([row for tally in self.tallies for row in tally.classes], dtype=np.int64)
        if not len(counts):
            return np.zeros(self.blocks + 1)
        source = np.repeat(np.arange(len(self.tallies)), [len(tally.classes) for tally in self.tallies])
        width = int(counts[:, 0].max()) + 1
        # A block touches few classes, so the sums stay sparse: one entry per block and class.
        keys, entry = np.unique(self.rows[source] * width + counts[:, 0], return_inverse=True)
        block, label = np.divmod(keys, width)
        seen = _sums(entry, self.weights[source] * (counts[:, 1] + counts[:, 2]), len(keys))
        right = _sums(entry, self.weights[source] * counts[:, 3], len(keys))
        all_seen, all_right = _sums(label, seen, width), _sums(label, right, width)
        f1, present = _f1(all_right, all_seen)
        f1_left, present_left = _f1(all_right[label] - right, all_seen[label] - seen)
        return _left_out(
            f1.sum(),
            present.sum(),
            _sums(block, f1[label] - f1_left, self.blocks),
            _sums(block, present[label] - present_left, self.blocks),
        )


_NOTHING = 1e-9
"""Counts are multiples of one over the number of seeds, so anything smaller is rounding error."""


def _sums(index: Ints, values: Floats, length: int) -> Floats:
    return np.bincount(index, values, length).astype(np.float64)


def _f1(right: Floats, seen: Floats) -> tuple[Floats, Floats]:
    present = (seen > _NOTHING).astype(np.float64)
    return 2 * present * right / np.maximum(seen, _NOTHING), present


def _ratio(above: Floats, below: Floats) -> Floats:
    return _left_out(above.sum(), below.sum(), above, below)


def _left_out(above: float, below: float, above_drop: Floats, below_drop: Floats) -> Floats:
    value = above / below if below > _NOTHING else 0.0
    rest = below - below_drop
    without = np.where(rest > _NOTHING, (above - above_drop) / np.maximum(rest, _NOTHING), value)
    return np.concatenate([[value], without])
