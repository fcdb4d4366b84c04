"""Ending a comparison on a large set once its verdict is sure.

The looks are fixed beforehand, and share the chance of a false verdict, so stopping at any of them is valid.
"""

import math
from collections.abc import Callable, Iterable, Sequence

from appliance.schema.exam import Exam
from appliance.schema.tally import Cell, Readings
from appliance.search.losses import none_in_doubt
from appliance.search.measures import by_benchmark, ungraded
from appliance.search.verdict import compare

_LARGE_SET, _FIRST_ITEMS, _LEAST_BLOCKS = 1200, 300, 40
_LAST_SHARE = 1 / 2
"""A later look would save too little to be worth its part of the chance."""


def with_looks(exam: Exam, cells: Iterable[Cell]) -> Exam:
    """The exam with its looks at these cells, each at twice as many as the last. A gate runs whole."""
    own = by_benchmark(cells)
    parts = [part for part in exam.parts if exam.stops_early and not part.gated and part.id in own]
    blocks = {part.id: {cell.block for cell in own[part.id]} for part in parts}
    items = sum(part.blocks.rows(block) for part in parts for block in blocks[part.id])
    share = max(_FIRST_ITEMS / (items or 1), _LEAST_BLOCKS / (sum(map(len, blocks.values())) or 1))
    looks: list[dict[str, int]] = []
    size = sum(
        part.blocks.rows(block) for part in parts for block in (*part.open_blocks, *part.sealed_blocks)
    )
    while size >= _LARGE_SET and share <= _LAST_SHARE:
        looks.append({name: _enough(len(held), share) for name, held in blocks.items()})
        share *= 2
    return exam.model_copy(update={"looks": tuple(looks)})


def _enough(blocks: int, share: float) -> int:
    """A small benchmark beside a large one runs whole."""
    return blocks if blocks <= _LEAST_BLOCKS else max(math.ceil(round(share * blocks, 6)), _LEAST_BLOCKS // 2)


def at_look(exam: Exam, cells: Iterable[Cell], number: int) -> list[Cell]:
    """Those that a look rests on: the first open blocks, or the last sealed ones. Looks count from 1."""
    found, sealed = [], any(part.back for part in exam.parts)
    for name, own in by_benchmark(cells).items():
        blocks = sorted({cell.block for cell in own}, reverse=sealed)
        taken = set(blocks[: exam.looks[number - 1].get(name)])
        found += [cell for cell in own if cell.block in taken]
    return found


def sure_at(exam: Exam, number: int, baseline: Readings, finalist: Readings) -> bool:
    """Whether the verdict is sure at that look, given readings that reach it."""
    cells = at_look(exam, baseline.keys() & finalist.keys(), number)
    before, after = ({cell: arm[cell] for cell in cells} for arm in (baseline, finalist))
    if ungraded(before, cells) and ungraded(after, cells):
        return False
    reason = compare(exam.model_copy(update={"stopped_at": number}), before, after).reason
    if reason == "better":
        return none_in_doubt(exam, before, after, by_benchmark(cells))
    return reason in ("below_margin", "gate_failed")


def looking(
    exam: Exam, cells: Sequence[Cell], measure: Callable[[list[Cell]], tuple[Readings, Readings]]
) -> Exam:
    """Have both sides measured look by look. The exam comes back with the look that ended it, if any."""
    for number in range(1, len(exam.looks) + 1):
        if sure_at(exam, number, *measure(at_look(exam, cells, number))):
            return exam.model_copy(update={"stopped_at": number})
    return exam


def faults(exam: Exam, baseline: Readings, finalist: Readings) -> list[str]:
    """How a finished comparison departs from the rule, in phrases."""
    cells = baseline.keys() & finalist.keys()
    reached = {name: len({cell.block for cell in own}) for name, own in by_benchmark(cells).items()}
    for number, look in enumerate(exam.looks, 1):
        whole = all(reached.get(name, 0) >= blocks for name, blocks in look.items())
        if (whole and sure_at(exam, number, baseline, finalist)) != (number == exam.stopped_at):
            return [f"exam.stopped_at is {exam.stopped_at}, and the tallies give another at look {number}"]
        if number == exam.stopped_at:
            return ["tallies go on after the last look"] * (len(at_look(exam, cells, number)) < len(cells))
    return ["exam.stopped_at is no look"] * bool(exam.stopped_at)
