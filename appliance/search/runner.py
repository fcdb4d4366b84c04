"""A node while the search runs: its tallies, and its measures after each leg of the course."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import pstdev

import numpy as np

from appliance.schema.candidate import Candidate
from appliance.schema.tally import Cell, Fault, Tally, total
from appliance.schema.tree import Origin, Stage
from appliance.search.course import Course
from appliance.search.measures import Floats, primary, shares

VARIANCE = 4
"""A fifth measure, after those of `measures`: the standard deviation of quality across seeds."""


@dataclass(eq=False)
class Runner:
    id: int
    parent: int | None
    candidate: Candidate
    mutation: str
    stage: Stage
    source: Origin = "rules"
    hypothesis: str = ""
    citations: tuple[str, ...] = ()
    readings: dict[Cell, Tally] = field(default_factory=dict)
    progress: Floats = field(default_factory=lambda: np.empty((0, 5)))
    """Row n holds the measures on the first n + 1 legs together."""
    regression: float = 0.0
    """How far it lies below the baseline or a floor on gated benchmarks, beyond what noise explains."""
    breach: float = 0.0
    """The part of that which a gate would not tolerate."""
    closed: bool = False
    note: str = ""
    _totals: dict[tuple[str, int, bool], Tally] = field(default_factory=dict)

    @property
    def depth(self) -> int:
        return len(self.progress)

    @property
    def distinct(self) -> int:
        """The independent items that it has met on weighted benchmarks, whatever the seeds."""
        return sum(
            {
                name: tally.distinct for (name, _, changed), tally in self._totals.items() if not changed
            }.values()
        )

    def run_to(self, course: Course, depth: int) -> None:
        """Take in further legs, whose cells are in `readings`."""
        weights = shares(course.weighted)
        rows = [weights @ self._after(course, leg) for leg in range(self.depth, depth)]
        fresh = [[*row[:VARIANCE], pstdev(row[VARIANCE:]) if len(row) > 5 else 0.0] for row in rows]
        self.progress = np.vstack([self.progress, fresh])

    def leg_scores(self, measure: int) -> Floats:
        """Values whose mean over the first n legs is the measure on those legs, for macro-F1 too."""
        return np.diff(self.progress[:, measure] * np.arange(1, self.depth + 1), prepend=0.0)

    def fault(self) -> Fault | None:
        """The commonest fault, if most items got no graded reply. A reply with no answer in it is graded."""
        counts: Counter[Fault] = Counter()
        for tally in self._totals.values():
            counts.update({fault: count for fault, count in tally.errors if fault != Fault.NO_ANSWER})
        items = sum(tally.items for tally in self._totals.values())
        return counts.most_common(1)[0][0] if 2 * counts.total() > items else None

    def _after(self, course: Course, leg: int) -> Floats:
        """Per weighted benchmark: the four measures, then each seed's quality."""
        table = []
        for part in course.weighted:
            blocks = course.blocks(part, leg, leg + 1)
            forms: tuple[list[Tally], list[Tally]] = ([], [])
            for seed, perturbed in course.exam.variants_of(part):
                key = (part.id, seed, perturbed)
                fresh = [self.readings[Cell(part.id, block, seed, perturbed)] for block in blocks]
                self._totals[key] = total([self._totals.get(key, Tally()), *fresh])
                forms[perturbed].append(self._totals[key])
            plain, changed = (form[0] if len(form) == 1 else total(form) for form in forms)
            items = max(plain.items, 1)
            measures = [
                primary(part, plain),
                primary(part, changed),
                plain.tokens / items,
                plain.seconds / items,
            ]
            table.append(measures + [primary(part, tally) for tally in forms[0]])
        return np.array(table)
