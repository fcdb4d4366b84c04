"""Verdicts on related items and on repeated tries: python -m benchmarks.reuse [STUDY]

Files go through the importer and tries through a store, so the blocks and the tries' numbers are the
product's. Only the models' answers are simulated.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from appliance.store.store import Store
from support.simulations.reuse import power, related, series

GROUPINGS = ("declared", "column", "threads", "declined")


def _groups(store: Store, repeats: int) -> Iterator[str]:
    for size in (5, 20):
        for grouping in GROUPINGS:
            equal, better = related(store, size, grouping, repeats)
            yield (
                f"groups of {size}, {grouping}: false switch {equal.switched:.1%}, "
                f"coverage {equal.covered:.1%} with no gain and {better.covered:.1%} with 5 points"
            )


def _series(mode: str, changing: bool) -> Callable[[Store, int], Iterator[str]]:
    def study(store: Store, repeats: int) -> Iterator[str]:
        found = series(store, mode, changing, repeats)
        yield (
            f"tries {found.numbers[0]} to {found.numbers[-1]}: {found.switched:.1%} of {repeats} series "
            f"hold a false switch, and {found.as_first_tries:.1%} would if each try were the first"
        )

    return study


def _power(store: Store, repeats: int) -> Iterator[str]:
    for items in (500, 150):
        for disagreement in (0.1, 0.2, 0.3):
            first, tenth = (power(items, disagreement, number, repeats) for number in (1, 10))
            yield (
                f"10 points on {items} compared items, {disagreement:.0%} disagreement: "
                f"found in {first:.1%} of first tries and {tenth:.1%} of tenth"
            )


STUDIES = {
    "groups": _groups,
    **{f"series-{mode}": _series(mode, False) for mode in ("v1", "v2")},
    **{f"series-{mode}-renamed": _series(mode, True) for mode in ("v1", "v2")},
    "tenth-try": _power,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"default: all of {', '.join(STUDIES)}")
    parser.add_argument("--repeats", type=int, default=1000)
    options = parser.parse_args()
    if unknown := set(options.studies) - set(STUDIES):
        parser.error(f"no study is named {unknown.pop()}. Choose from {', '.join(STUDIES)}")
    for name in options.studies or STUDIES:
        print(name)
        with TemporaryDirectory() as folder:
            for line in STUDIES[name](Store(Path(folder)), options.repeats):
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
