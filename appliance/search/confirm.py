"""The one opening of the sealed blocks, for the baseline and the finalist."""

from collections.abc import Sequence

from appliance.schema.exam import Exam
from appliance.schema.tally import Cell, Readings
from appliance.search.field import Field
from appliance.search.lab import Numbered, OutOfTime
from appliance.search.measures import by_benchmark
from appliance.search.runner import Runner
from appliance.search.stopping import looking, with_looks

_CHUNKS = 4
"""Against the clock, so that running out of time costs part of the comparison and not all of it."""


class _Refused(Exception):
    """The server refused the finalist."""


def confirm(field: Field, finalist: Runner, numbered: Numbered) -> tuple[Exam, list[Cell], str]:
    """The exam as it was applied, the cells that the verdict may use, and why it ended.

    Against the clock, the gates run first and the sealed blocks in chunks from the very back. Which chunks
    count depends on the time alone, never on their results.
    """
    plan, baseline = field.confirmation, field.runners[0]
    cells, done = [*plan.gates, *plan.sealed], list[Cell]()
    exam = with_looks(field.problem.exam, field.problem.exam.counted(cells))
    if exam.looks:
        exam = exam.model_copy(update={"try_number": numbered(finalist.candidate, exam.counted(cells))})

    def measure(wanted: list[Cell]) -> tuple[Readings, Readings]:
        if field.measure({baseline: wanted, finalist: wanted}, spare_seconds=0):
            raise _Refused
        done[:] = dict.fromkeys((*done, *wanted))
        return {cell: baseline.readings[cell] for cell in done}, {
            cell: finalist.readings[cell] for cell in done
        }

    try:
        if (exam := looking(exam, exam.counted(cells), measure)).stopped_at:
            return exam, done, "the verdict was sure"
        for chunk in _chunks(plan.sealed) if field.lab.seconds_left() is not None else [list(plan.sealed)]:
            measure([*plan.gates, *chunk])
    except _Refused:
        return exam, [], "the server refused the finalist"
    except OutOfTime:
        return exam, done, "time ran out, so fewer blocks were compared" if done else "time ran out"
    return exam, done, "the held-out blocks were compared"


def _chunks(cells: Sequence[Cell]) -> list[list[Cell]]:
    """Every chunk takes an equal share of each benchmark, in whole blocks."""
    chunks: list[list[Cell]] = [[] for _ in range(_CHUNKS)]
    for own in by_benchmark(cells).values():
        last, count = own[-1].block, own[-1].block - own[0].block + 1
        for cell in own:
            chunks[(last - cell.block) * _CHUNKS // count].append(cell)
    return chunks
