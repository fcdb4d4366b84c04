"""Trials of the verdict and the search on simulated models of known quality."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from appliance.runs.plan.exams import open_cells
from appliance.schema.candidate import Candidate, ModelRef
from appliance.schema.exam import Exam, Part
from appliance.schema.manifest import Blocks
from appliance.schema.spec import Scorer, Weights
from appliance.schema.tally import Cell, Readings, Tally
from appliance.search.budget import default_requests
from appliance.search.lab import Found
from appliance.search.measures import Floats, Ints
from appliance.search.outcome import strongest
from appliance.search.tree import search
from appliance.search.verdict import compare
from support.worlds import BASELINE, SimulatedLab, exam_of, landscape, open_problem, part

Draw = np.random.Generator
Trial = Callable[[Draw], tuple[Exam, Readings, Readings, float]]
"""Draws an exam, both arms' readings and the true difference in score."""

NULL_CASES = ("plain", "duplicates", "seeds")


def null_search(case: str, seed: int) -> Found:
    """A search in which every candidate has the same true accuracy, on 200 distinct items."""
    items = part(200)
    if case == "duplicates":
        copies = np.random.default_rng(seed).geometric(0.25, items.blocks.count) - 1
        uneven = {block: 5 + int(extra) for block, extra in enumerate(copies) if extra}
        items = part(200, blocks=Blocks(size=5, count=items.blocks.count, uneven=uneven))
    # At temperature 0 the seeds repeat each other's answers exactly.
    exam = exam_of(items, seeds=(0, 1, 2) if case == "seeds" else (0,))
    problem = open_problem(exam, 0, seed=seed)
    lab = SimulatedLab(exam, lambda *_: 0.7, seed, alike=0.5)
    return search(replace(problem, requests=default_requests(problem)), lab)


def _pairs(
    draw: Draw, items: int, accuracy: float, gain: float, disagreement: float
) -> tuple[Floats, Floats]:
    """Two arms' right answers. The arms disagree less than asked where the accuracy leaves no room."""
    lost = max(min((disagreement - gain) / 2, accuracy, 1 - accuracy - gain), 0.0)
    spot = draw.random(items)
    return 1.0 * (spot < accuracy), 1.0 * ((spot >= lost) & (spot < accuracy + gain + lost))


def _readings(part: Part, right: Floats, tokens: Floats | None = None) -> dict[Cell, Tally]:
    size = part.blocks.size
    spent = np.zeros(len(right)) if tokens is None else tokens
    rows = zip(right.reshape(-1, size).sum(1).tolist(), spent.reshape(-1, size).sum(1).tolist(), strict=True)
    return {
        Cell(part.id, block): Tally(size, size, (points,), tokens=int(used))
        for block, (points, used) in enumerate(rows)
    }


def one_benchmark(items: int, size: int, accuracy: float, gain: float, disagreement: float = 0.1) -> Trial:
    exam = exam_of(part(items, size, holdout=0))

    def trial(draw: Draw) -> tuple[Exam, Readings, Readings, float]:
        before, after = (
            _readings(exam.parts[0], arm) for arm in _pairs(draw, items, accuracy, gain, disagreement)
        )
        return exam, before, after, gain

    return trial


def strata(items: int, size: int, accuracy: float, gain: float) -> Trial:
    """A small, heavy benchmark beside one three times its size, with blocks of 1 and an accuracy of 0.5."""
    small, large = part(items, size, 0, id="small", weight=2), part(3 * items, 1, 0, id="large")

    def trial(draw: Draw) -> tuple[Exam, Readings, Readings, float]:
        arms = zip(
            _pairs(draw, items, accuracy, gain, 0.1), _pairs(draw, 3 * items, 0.5, gain, 0.2), strict=True
        )
        before, after = (_readings(small, first) | _readings(large, second) for first, second in arms)
        return exam_of(small, large), before, after, gain

    return trial


def ratios(items: int, size: int, accuracy: float, gain: float) -> Trial:
    """Quality and cost. Lengths are skewed, and the finalist's are 1.5 times the baseline's."""
    exam = exam_of(part(items, size, 0), scorer=Scorer(weights=Weights(quality=1, cost=-1)))

    def trial(draw: Draw) -> tuple[Exam, Readings, Readings, float]:
        lengths = draw.lognormal(6, 0.8, items) * draw.lognormal(0, 0.5, (2, items)) * [[1], [1.5]]
        arms = zip(_pairs(draw, items, accuracy, gain, 0.1), lengths, strict=True)
        before, after = (_readings(exam.parts[0], right, tokens) for right, tokens in arms)
        return exam, before, after, gain - (1.5 / 2.5 - 0.5)

    return trial


def _labelled(true: Ints, given: Ints, size: int, classes: int) -> Readings:
    hot = np.eye(classes, dtype=np.int64)
    counts = np.stack([hot[true], hot[given], hot[true] * hot[given]], axis=2)
    readings = {}
    for block, rows in enumerate(counts.reshape(-1, size, classes, 3).sum(axis=1)):
        met = tuple((int(c), *rows[c].tolist()) for c in np.flatnonzero(rows.any(axis=1)))
        readings[Cell("set", block)] = Tally(size, size, (float(rows[:, 2].sum()),), met)
    return readings


def blocked_gains(classes: int, items: int, disagreement: float, repeats: int) -> float:
    """How often the guard finds a lost class where every class truly gains 5 points on 70%."""
    exam, draw, blocked = exam_of(part(items, 5, 0)), np.random.default_rng(classes), 0
    for _ in range(repeats):
        true = draw.integers(0, classes, items)
        wrong = (true + draw.integers(1, classes, items)) % classes
        arms = _pairs(draw, items, 0.7, 0.05, disagreement)
        before, after = (_labelled(true, np.where(arm, true, wrong), 5, classes) for arm in arms)
        blocked += bool(compare(exam, before, after).losses)
    return blocked / repeats


def macro_f1(items: int, size: int, accuracy: float, gain: float) -> Trial:
    """Six classes, the commonest six times as common as the rarest. A wrong answer is any other class."""
    exam = exam_of(part(items, size, 0, metric="macro_f1"))
    common = 1 / np.arange(1, 7) / (1 / np.arange(1, 7)).sum()

    def true_f1(rate: float) -> float:
        return float(np.mean(2 * rate * common / (common + rate * common + (1 - rate) * (1 - common) / 5)))

    def trial(draw: Draw) -> tuple[Exam, Readings, Readings, float]:
        true = draw.choice(6, items, p=common)
        wrong = (true + draw.integers(1, 6, items)) % 6
        before, after = (
            _labelled(true, np.where(arm, true, wrong), size, 6)
            for arm in _pairs(draw, items, accuracy, gain, 0.1)
        )
        return exam, before, after, true_f1(accuracy + gain) - true_f1(accuracy)

    return trial


@dataclass(frozen=True)
class Rates:
    covered: float
    switched: float


def rates(trial: Trial, repeats: int, seed: int = 0) -> Rates:
    draw, covered, switched = np.random.default_rng(seed), 0, 0
    for _ in range(repeats):
        exam, before, after, truth = trial(draw)
        comparison = compare(exam, before, after)
        covered += comparison.delta.low <= truth <= comparison.delta.high
        switched += comparison.verdict == "switch"
    return Rates(covered / repeats, switched / repeats)


def found_accuracy(seed: int, requests: int, surrogate: bool) -> float:
    """The true accuracy of what a search finds on a random task with three models."""
    exam, accuracy = exam_of(part(1000, holdout=0)), landscape(seed)
    rivals = (ModelRef(name="second"), ModelRef(name="third"))
    problem = open_problem(exam, requests, rivals=rivals, seed=seed, surrogate=surrogate)
    return accuracy(search(problem, SimulatedLab(exam, accuracy, seed)).finalist or BASELINE, "set")


def among_rivals(rivals: int, repeats: int, items: int = 300) -> float:
    """The share of comparisons of equally good models that end in a switch."""
    exam, switches = exam_of(part(items, holdout=0), rivals=rivals), 0
    cells = open_cells(exam)
    for seed in range(repeats):
        lab = SimulatedLab(exam, lambda candidate, benchmark: 0.7, seed)
        models = (Candidate(model=ModelRef(name=f"model-{number}")) for number in range(1 + rivals))
        baseline, *others = ({cell: lab.tally(model, cell) for cell in cells} for model in models)
        switches += strongest(exam, "compare", baseline, others)[1].verdict == "switch"
    return switches / repeats
