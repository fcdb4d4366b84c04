"""Processor time of import and run on a confidential set, as a ratio to another checkout's.

Both run side by side, so that they meet the same load. Make the other with `git worktree add DIR COMMIT`.
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.scale import steps


def measured_in(checkout: Path, items: int) -> dict[str, tuple[float, float]]:
    os.chdir(checkout)
    os.environ["PYTHONPATH"] = str(checkout)
    with tempfile.TemporaryDirectory() as folder:
        return steps(items, "confidential", Path(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--items", type=int, default=100_000)
    given = parser.parse_args()
    with ProcessPoolExecutor(2) as pool:
        checkouts = (given.other.absolute(), Path(__file__).absolute().parents[1])
        theirs, ours = pool.map(partial(measured_in, items=given.items), checkouts)
    print("step    other s   this s  ratio  other MB  this MB")
    for step, (seconds, peak) in ours.items():
        before, peak_before = theirs[step]
        print(
            f"{step:6}  {before:7.1f}  {seconds:7.1f}  {seconds / before:5.2f}  "
            f"{peak_before:8.0f}  {peak:7.0f}"
        )


if __name__ == "__main__":
    main()
