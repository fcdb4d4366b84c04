"""The verdict and the search on simulated models of known quality: python -m benchmarks.simulate [STUDY]"""

import argparse
import math
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from appliance.search.tree import search
from support.simulations.verdicts import (
    NULL_CASES,
    Trial,
    among_rivals,
    blocked_gains,
    found_accuracy,
    macro_f1,
    null_search,
    one_benchmark,
    rates,
    ratios,
    strata,
)
from support.worlds import SimulatedLab, demo_accuracy, exam_of, open_problem, part

GAINS = (0.0, 0.02, 0.05)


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


def _eight_rivals(repeats: int = 1000) -> Iterator[str]:
    yield f"{among_rivals(8, repeats):.1%} of {repeats} comparisons with 8 equal rivals end in switch"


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
    "eight-rivals": (_eight_rivals,),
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
