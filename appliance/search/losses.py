"""Classes and segments on which a challenger is clearly and largely worse, whatever its total."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

from appliance.schema.exam import Exam, Part
from appliance.schema.tally import Cell, Readings, Tally
from appliance.schema.verdict import Loss, SliceKind
from appliance.search.interval import tidy

_CHANCE = 0.1
"""Shared out among all the slices. Few items and a real gain both make the true rate far lower."""
_LEAST_ERRORS, _SAFE_ERRORS = 2.0, 1.645
_LEAST_ITEMS = _LEAST_ERRORS**2
"""A slice with fewer items cannot show a clear loss, so it takes no share of the chance."""


@dataclass
class _Slice:
    """One class or segment. Entries are by block, with seeds averaged."""

    items: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    before: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    after: dict[int, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def size(self) -> float:
        return tidy(sum(self.items.values()))

    @property
    def gain(self) -> float:
        return sum(self.after.values()) - sum(self.before.values())

    def lost(self, expected: float, large: float, errors: float) -> bool:
        """Whether it fell by `large` more than `expected`, and by so many standard errors.

        This is McNemar's test with blocks for pairs, so related items in one block count as one.
        """
        drops = [self.before[block] - self.after[block] + expected * n for block, n in self.items.items()]
        drop, noise = tidy(sum(drops)), math.sqrt(sum(one**2 for one in drops))
        return drop >= max(tidy(large * self.size), tidy(errors * noise))

    def safe(self, large: float) -> bool:
        """Whether a loss of `large` is ruled out. Few items rule nothing out, even if none changed."""
        drops = [self.before[block] - self.after[block] for block in self.items]
        noise = max(math.sqrt(sum(one**2 for one in drops)), 1.0)
        return tidy(sum(drops) + _SAFE_ERRORS * noise) < tidy(large * self.size)


def none_in_doubt(exam: Exam, before: Readings, after: Readings, cells: Mapping[str, Sequence[Cell]]) -> bool:
    """Whether further items could not well show a lost class or segment, not even a rare one."""
    for part in (part for part in exam.parts if part.weight and exam.rules.large_loss):
        found = _slices(before, after, cells.get(part.id, ()))
        for kind, count in part.slices.items():
            guarded = set(range(count)) - set(part.accepted_losses.get(kind, ()))
            if not all(found[kind][index].safe(exam.rules.large_loss or 1) for index in guarded):
                return False
    return True


def losses(exam: Exam, before: Readings, after: Readings, cells: Mapping[str, Sequence[Cell]]) -> list[Loss]:
    """The lost slices of the weighted benchmarks on `cells`, the largest loss first.

    A loss that a whole benchmark shares is the score's to judge, so a slice must lose that much more.
    """
    if (large := exam.rules.large_loss) is None:
        return []
    tested: list[tuple[Part, SliceKind, int, _Slice, float]] = []
    for part in (part for part in exam.parts if part.weight):
        for kind, slices in _slices(before, after, cells.get(part.id, ())).items():
            shared = sum(one.gain for one in slices.values()) / (sum(s.size for s in slices.values()) or 1)
            tested += [
                (part, kind, index, one, min(shared, 0.0))
                for index, one in sorted(slices.items())
                if one.size >= _LEAST_ITEMS
            ]
    errors = max(_LEAST_ERRORS, NormalDist().inv_cdf(1 - _CHANCE / max(len(tested), 1)))
    found = [
        Loss(
            benchmark=part.id,
            kind=kind,
            index=index,
            items=round(one.size),
            before=tidy(sum(one.before.values()) / one.size),
            after=tidy(sum(one.after.values()) / one.size),
            accepted=index in part.accepted_losses.get(kind, ()),
        )
        for part, kind, index, one, expected in tested
        if one.lost(expected, large, errors)
    ]
    return sorted(found, key=lambda loss: tidy(loss.after - loss.before))


def _slices(before: Readings, after: Readings, cells: Sequence[Cell]) -> dict[SliceKind, dict[int, _Slice]]:
    plain = [cell for cell in cells if not cell.perturbed]
    seeds = Counter(cell.block for cell in plain)
    found: dict[SliceKind, dict[int, _Slice]] = defaultdict(lambda: defaultdict(_Slice))
    for cell in plain:
        for kind, index, items, points in _rows(before[cell]):
            found[kind][index].items[cell.block] += items / seeds[cell.block]
            found[kind][index].before[cell.block] += points / seeds[cell.block]
        for kind, index, _, points in _rows(after[cell]):
            found[kind][index].after[cell.block] += points / seeds[cell.block]
    return found


def _rows(tally: Tally) -> Iterator[tuple[SliceKind, int, int, float]]:
    yield from (("class", index, items, right) for index, items, _, right in tally.classes if items)
    yield from (("segment", index, items, points) for index, items, points in tally.segments)
