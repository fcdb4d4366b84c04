"""The one opening of the sealed blocks, for the baseline and the finalist."""

from collections.abc import Sequence

from appliance.schema.tally import Cell
from appliance.search.field import Field
from appliance.search.lab import OutOfTime
from appliance.search.measures import by_benchmark
from appliance.search.runner import Runner

_CHUNKS = 4
"""Against the clock, so that running out of time costs part of the comparison and not all of it."""


def confirm(field: Field, finalist: Runner) -> tuple[list[Cell], str]:
    """The cells that the verdict may use, which are none if there can be no verdict, and why it ended.

    Against the clock, the gates run first and the sealed blocks in chunks from the very back. Which chunks
    count depends on the time alone, never on their results.
    """
    plan = field.confirmation
    chunks = _chunks(plan.sealed) if field.lab.seconds_left() is not None else [list(plan.sealed)]
    chunks[0] = [*plan.gates, *chunks[0]]
    done: list[Cell] = []
    for chunk in chunks:
        try:
            if field.measure({field.runners[0]: chunk, finalist: chunk}, spare_seconds=0):
                return [], "the server refused the finalist"
        except OutOfTime:
            return done, "time ran out, so fewer blocks were compared" if done else "time ran out"
        done += chunk
    return done, "the held-out blocks were compared"


def _chunks(cells: Sequence[Cell]) -> list[list[Cell]]:
    """Every chunk takes an equal share of each benchmark, in whole blocks."""
    chunks: list[list[Cell]] = [[] for _ in range(_CHUNKS)]
    for own in by_benchmark(cells).values():
        last, count = own[-1].block, own[-1].block - own[0].block + 1
        for cell in own:
            chunks[(last - cell.block) * _CHUNKS // count].append(cell)
    return chunks
