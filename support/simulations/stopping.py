"""Tests of one change on a large set, with early looks and without."""

from collections import Counter

import numpy as np

from appliance.runs.plan.exams import open_cells
from appliance.schema.tally import Tally
from appliance.search.stopping import at_look, looking, with_looks
from appliance.search.verdict import compare
from support.worlds import exam_of, part


def trials(
    items: int, gain: float, repeats: int, related: int = 1, disagreement: float = 0.2
) -> dict[str, float]:
    """Shares of the trials, and the mean requests. `related` items in a row are right or wrong together."""
    whole = exam_of(part(items, size=max(5, related), holdout=0), stops_early=True)
    cells, counts, size = open_cells(whole), Counter[str](), whole.parts[0].blocks.size
    tallies = [Tally(size, size // related, (float(right),)) for right in range(size + 1)]
    for seed in range(repeats):
        draws = np.random.default_rng([seed, items]).random((len(cells), size // related))
        fixed, broken = (disagreement + gain) / 2, (disagreement - gain) / 2
        both = draws > 0.4
        rights = (both | ((draws >= fixed) & (draws < fixed + broken)), both | (draws < fixed))
        before, after = (
            {c: tallies[n] for c, n in zip(cells, related * one.sum(axis=1), strict=True)} for one in rights
        )
        exam = looking(with_looks(whole, cells), cells, lambda _, arms=(before, after): arms)
        used = at_look(exam, cells, exam.stopped_at) if exam.stopped_at else cells
        found = compare(exam, {cell: before[cell] for cell in used}, after)
        counts[found.verdict] += 1
        counts["covered"] += found.delta.low <= gain <= found.delta.high
        counts["switch on every item"] += compare(whole, before, after).verdict == "switch"
        counts["requests"] += 2 * size * len(used)
    return {name: count / repeats for name, count in counts.items()}
