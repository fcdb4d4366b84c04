"""The verdict and the search on simulated models of known quality: python -m benchmarks.simulate [STUDY]"""

import argparse
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from appliance.schema.candidate import ModelRef
from appliance.schema.exam import Exam, Part
from appliance.schema.manifest import Blocks
from appliance.schema.spec import Scorer, Weights
from appliance.schema.tally import Cell, Readings, Tally
from appliance.search.budget import default_requests
from appliance.search.lab import Found
from appliance.search.measures import Floats, Ints
from appliance.search.tree import search
from appliance.search.verdict import compare
from support.worlds import BASELINE, SimulatedLab, demo_accuracy, exam_of, landscape, open_problem, part

Draw = np.random.Generator
Trial = Callable[[Draw], tuple[Exam, Readings, Readings, float]]
"""Draws an exam, both arms' readings and the true difference in score."""

NULL_CASES = ("plain", "duplicates", "seeds")
GAINS = (0.0, 0.02, 0.05)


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


def _nulls(case: str, repeats: int = 1000) -> Iterator[str]:
    searches = [null_search(case, seed) for seed in range(repeats)]
    verdicts = [found.comparison.verdict for found in searches if found.comparison]
    nodes = np.mean([len(found.tree.nodes) for found in searches])
    yield (
        f"{repeats} searches, {nodes:.0f} nodes each: {len(verdicts)} had a finalist, "
        f"and {verdicts.count('switch')} ({verdicts.count('switch') / repeats:.1%}) ended in switch"
    )


def _coverage(kind: Callable[[int, int, float, float], Trial], repeats: int = 1000) -> Iterator[str]:
    yield (
        "items  block  "
        + "  ".join(f"gain {gain:.2f}" for gain in GAINS)
        + "   (the worst of accuracy 0.01, 0.5 and 0.99 less the gain)"
    )
    for items, size in ((30, 5), (60, 1), (300, 5)):
        worst = [
            min(
                rates(kind(items, size, accuracy, gain), repeats, items).covered
                for accuracy in (0.01, 0.5, 0.99 - gain)
            )
            for gain in GAINS
        ]
        yield f"{items:5}  {size:5}  " + "  ".join(f"{share:9.1%}" for share in worst)


def _power(repeats: int = 4000) -> Iterator[str]:
    for size in (1, 5):
        share = rates(one_benchmark(300, size, 0.7, 0.05), repeats).switched
        yield f"5 points, 10% disagreement, 300 items in blocks of {size}: switch in {share:.1%} of {repeats}"


def _class_guard(repeats: int = 1000) -> Iterator[str]:
    for classes, items in ((6, 300), (6, 1000), (77, 300), (77, 1000)):
        usual, most = (blocked_gains(classes, items, share, repeats) for share in (0.1, 0.4))
        yield f"{classes} classes, {items} items: {usual:.1%} blocked at 10% disagreement, {most:.1%} at 40%"


def _surrogate(requests: int, repeats: int = 200) -> Iterator[str]:
    found = 100 * np.array(
        [found_accuracy(s, requests, on) for s, on in product(range(repeats), (True, False))]
    )
    with_it, without = found[0::2], found[1::2]
    half = 1.96 * (with_it - without).std(ddof=1) / math.sqrt(repeats)
    yield (
        f"{repeats} tasks, {requests} requests: true accuracy {with_it.mean():.1f} with the surrogate and "
        f"{without.mean():.1f} without, a gain of {(with_it - without).mean():.2f} ± {half:.2f} points"
    )


def _small_budget(repeats: int = 200) -> Iterator[str]:
    exam, wins = exam_of(part(300)), 0
    for seed in range(repeats):
        found = search(
            open_problem(exam, 900, chunk_sizes=(), seed=seed), SimulatedLab(exam, demo_accuracy, seed)
        )
        wins += bool(
            found.comparison
            and found.comparison.verdict == "switch"
            and found.finalist
            and found.finalist.retrieval
        )
    yield f"300 items, 900 requests: {wins} of {repeats} searches switch to a candidate with retrieval"


STUDIES: dict[str, tuple[Callable[..., Iterator[str]], *tuple[object, ...]]] = {
    **{f"null-{case}": (_nulls, case) for case in NULL_CASES},
    **{f"coverage-{kind.__name__}": (_coverage, kind) for kind in (one_benchmark, strata, ratios, macro_f1)},
    "power": (_power,),
    "class-guard": (_class_guard,),
    **{f"surrogate-{requests}": (_surrogate, requests) for requests in (700, 3000)},
    "small-budget": (_small_budget,),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"default: all of {', '.join(STUDIES)}")
    parser.add_argument("--repeats", type=int)
    options = parser.parse_args()
    if unknown := set(options.studies) - set(STUDIES):
        parser.error(f"no study is named {unknown.pop()}. Choose from {', '.join(STUDIES)}")
    for name in options.studies or STUDIES:
        study, *arguments = STUDIES[name]
        print(name)
        for line in study(*arguments, *([options.repeats] if options.repeats else [])):
            print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
