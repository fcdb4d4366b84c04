"""Every node's terms, score and feasibility, on one scale however many legs each has run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from appliance.schema.spec import Weights
from appliance.schema.tally import Readings
from appliance.search.course import Course, plain_cells
from appliance.search.measures import (
    QUALITY,
    ROBUSTNESS,
    SECONDS,
    TOKENS,
    Floats,
    Ints,
    anchored,
    measure,
    reach,
)
from appliance.search.pareto import front, hypervolume
from appliance.search.runner import VARIANCE, Runner
from appliance.search.standings import estimate
from appliance.search.twins import originals

TERMS = ("quality", "robustness", "cost", "latency", "variance")
"""In the order of a runner's measures."""

_PENALTY = 2.0
"""A point lost on a gated benchmark costs as much as this many points of quality."""
_USAGE_NOISE = 0.1
"""The assumed standard deviation of one item's cost or latency term."""


@dataclass(frozen=True)
class Board:
    """One row per node. A node that has run nothing is not `measured`, and its row means nothing."""

    weights: Floats
    terms: Floats
    score: Floats
    """The weighted terms, less the regression penalty."""
    error: Floats
    violation: Floats
    """The distance to the limits and gates, as a share of each. 0 for a feasible node."""
    measured: NDArray[np.bool_]
    usable: NDArray[np.bool_]
    """Measured and not closed."""
    twin: NDArray[np.bool_]
    """It has answered just as an earlier node has, and is no cheaper and no nearer to a limit or gate."""

    @property
    def feasible(self) -> NDArray[np.bool_]:
        return self.usable & (self.violation <= 0)

    @property
    def leader(self) -> int:
        """The best feasible node, the earliest among equals. The baseline if none is feasible."""
        return int(np.where(self.feasible, self.score.round(9), -np.inf).argmax())

    def pareto(self) -> tuple[tuple[int, ...], float]:
        """The front and its hypervolume. A lone weighted term is set against cost or quality."""
        axes = self.weights != 0
        if axes.sum() == 1:
            axes[TOKENS if axes[QUALITY] or axes[ROBUSTNESS] else QUALITY] = True
        points = self._points()[self.feasible][:, axes]
        return tuple(np.flatnonzero(self.feasible)[front(points)].tolist()), hypervolume(points)

    def gain(self, since: int) -> float:
        """The hypervolume, over the weighted terms, that the nodes from this id on have added."""
        points = self._points()[:, self.weights != 0]
        return hypervolume(points[self.feasible]) - hypervolume(points[:since][self.feasible[:since]])

    def _points(self) -> Floats:
        less_is_better = np.where(self.weights == 0, np.arange(len(TERMS)) >= TOKENS, self.weights < 0)
        return np.where(less_is_better, 1 - self.terms, self.terms)


def board(course: Course, runners: Sequence[Runner]) -> Board:
    """The baseline, which comes first, must have run."""
    scorer = course.exam.scorer
    weights = np.array([getattr(scorer.weights, term) for term in TERMS])
    measured = np.array([runner.depth > 0 for runner in runners])
    terms, errors = np.zeros((2, len(runners), len(TERMS)))
    original = originals(course, runners)
    rows = (measured.cumsum() - 1)[original[measured]]
    terms[measured], errors[measured] = _terms(course, [runner for runner in runners if runner.depth], rows)
    violation = np.array([runner.breach for runner in runners])
    limits = {TOKENS: scorer.limits.max_tokens_per_item, SECONDS: scorer.limits.max_seconds_per_item}
    for column, limit in limits.items():
        if limit:
            usage = np.array([runner.progress[-1, column] if runner.depth else 0.0 for runner in runners])
            violation += np.maximum(usage / limit - 1, 0.0).round(9)
    score = terms @ weights - [penalty(scorer.weights, runner) for runner in runners]
    no_better = (score <= score[original] + 1e-9) & (violation >= violation[original])
    return Board(
        weights=weights,
        terms=terms,
        score=score,
        error=errors @ np.abs(weights),
        violation=violation,
        measured=measured,
        usable=measured & [not runner.closed for runner in runners],
        twin=no_better & (original != np.arange(len(runners))),
    )


def penalty(weights: Weights, runner: Runner) -> float:
    return _PENALTY * reach(weights) * runner.regression


def regression(
    course: Course, runner: Runner, baseline: Readings, errors: float = 1.0
) -> tuple[float, float]:
    """`Runner.regression` and `Runner.breach`. The baseline must have run the runner's gated blocks."""
    lost = breach = 0.0
    for part in course.parts:
        if not part.gated:
            continue
        blocks = course.blocks(part, 0, runner.depth)
        cells = plain_cells(course.exam, part, blocks)
        own = measure(part, runner.readings, cells)
        if part.min_quality is None:
            other = measure(part, baseline, cells)
            drop, tolerance = other.value[QUALITY] - own.value[QUALITY], part.tolerance
            without = other.without[:, QUALITY] - own.without[:, QUALITY]
        else:
            drop, tolerance, without = part.min_quality - own.value[QUALITY], 0.0, own.without[:, QUALITY]
        # The standard error of the value on all the gate's blocks, which is 0 once all have been read.
        variance = (len(blocks) - 1) * np.var(without) + 1 / max(own.distinct, 1) ** 2
        error = math.sqrt(variance * (1 - len(blocks) / (part.front + part.back)))
        clear = round(float(drop - errors * error), 9)
        lost += max(clear, 0.0)
        breach += max(clear - tolerance, 0.0)
    return lost, breach


def _terms(course: Course, runners: Sequence[Runner], original: Ints) -> tuple[Floats, Floats]:
    """Twins stay out of the fit, where they would make every node's noise look small."""
    fitted, rows = np.unique(original, return_inverse=True)
    depths = np.array([runner.depth for runner in runners])
    latest = np.array([runner.progress[-1] for runner in runners])
    terms, errors = np.zeros((2, *latest.shape))
    for column in (QUALITY, ROBUSTNESS) if course.exam.scorer.weights.robustness else (QUALITY,):
        scores = np.zeros((len(runners), depths.max()))
        for row, runner in zip(scores, runners, strict=True):
            row[: runner.depth] = runner.leg_scores(column)
        mean, error = estimate(scores[fitted], depths[fitted], course.legs, course.items[1])
        terms[:, column], errors[:, column] = mean[rows], error[rows]

    # Where a node has gone further than the baseline, the deepest node shows how the items' lengths changed.
    baseline, deepest = runners[0].progress, runners[int(depths.argmax())].progress
    shared = np.minimum(depths, len(baseline)) - 1
    growth = np.divide(deepest[depths - 1], deepest[shared], np.ones_like(latest), where=deepest[shared] > 0)
    usage = [TOKENS, SECONDS]
    terms[:, usage] = anchored(latest, baseline[shared] * growth)[:, usage]
    errors[:, usage] = (_USAGE_NOISE * np.sqrt((1 - depths / course.legs) / course.items[depths]))[:, None]
    # Seeds differ more on few items than on many, so each spread is scaled to the whole course.
    terms[:, VARIANCE] = latest[:, VARIANCE] * np.sqrt(depths / course.legs)
    return terms.clip(0, 1), errors
