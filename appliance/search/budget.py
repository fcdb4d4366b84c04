"""How a budget of requests is divided. The confirmation's share is set aside first."""

import math
from bisect import bisect_right
from dataclasses import dataclass

from appliance.schema.errors import BadInput
from appliance.schema.exam import Exam
from appliance.schema.tally import Cell
from appliance.search.course import Course, cells_of, plain_cells
from appliance.search.lab import Problem
from appliance.search.mutations import roots, variety
from appliance.search.verdict import LEAST_BLOCKS

ITEMS_PER_NODE = 35
"""The fewest items, on average, that a budget must allow for each node of the tree."""
_USEFUL_NODES = 20
_AMPLE_ITEMS = 90
_GRID_NODES = 40
"""The default budget is a tenth of a full grid. The grid is capped, since edits combine without end."""


@dataclass(frozen=True)
class Confirmation:
    """The cells that the baseline and the finalist both run at the end."""

    gates: tuple[Cell, ...]
    """Every block of the gated benchmarks."""
    sealed: tuple[Cell, ...]
    """Sealed blocks of the others."""
    requests: int


def least_requests(problem: Problem) -> int:
    """The smallest budget that gives each root node one leg, and a verdict the fewest blocks it needs."""
    return _confirmation(problem.exam, 0.0).requests + _least_search(problem, Course(problem.exam))


def default_requests(problem: Problem) -> int:
    """About a tenth of running every candidate on every item, but enough for a small set or a plain race."""
    exam, course = problem.exam, Course(problem.exam)
    whole, per_item = int(course.costs[-1]), course.costs[-1] / course.items[-1]
    confirmation = _confirmation(exam, 1.0)
    entrants = 1 + len(roots(problem))
    nodes = min(entrants * variety(problem), max(_GRID_NODES, entrants))
    # Halving takes the last two of k candidates through every block for about 1 + log2(k) whole runs.
    racing = whole * min(entrants, 1 + math.ceil(math.log2(entrants)))
    useful = max(min(nodes, _USEFUL_NODES), entrants) * min(whole, math.ceil(ITEMS_PER_NODE * per_item))
    tenth = nodes * whole_exam(exam) // 10 - confirmation.requests
    sealed = 2 * exam.cost(confirmation.sealed)
    needs = (
        0 if problem.expanders else ample(problem),
        racing,
        useful,
        tenth,
        sealed,
        whole * min(nodes, 2),
        _least_search(problem, course),
    )
    return confirmation.requests + max(needs)


def ample(problem: Problem) -> int:
    """The requests with which a race of many models can do with few rounds, and so with few loads."""
    course = Course(problem.exam)
    each: float = course.costs[-1] * min(_AMPLE_ITEMS / course.items[-1], 1)
    return math.ceil(each) * (1 + len(roots(problem)))


def whole_exam(exam: Exam, turns: int | None = None) -> int:
    """The requests that one candidate would take on every open and sealed block."""
    return sum(
        exam.cost(cells_of(exam, part, [*part.open_blocks, *part.sealed_blocks]), turns)
        for part in exam.parts
    )


def reserve(problem: Problem, course: Course) -> Confirmation:
    """All the sealed blocks, or the very last if all would take over half of what the gates leave."""
    exam, least = problem.exam, _confirmation(problem.exam, 0.0)
    search = _least_search(problem, course)
    if problem.requests < least.requests + search:
        raise BadInput(
            f"A budget of {problem.requests} requests is too small for this search. "
            f"Raise resources.max_requests to at least {least.requests + search}."
        )
    gates = least.requests - 2 * exam.cost(least.sealed)
    allowed = (problem.requests + gates) // 2
    if not problem.expanders:
        allowed = max(allowed, problem.requests - int(course.costs[-1]) * (1 + len(roots(problem))))
    allowed = min(allowed, problem.requests - search)
    if (full := _confirmation(exam, 1.0)).requests <= allowed:
        return full
    steps = max(part.back for part in exam.parts) or 1
    fitting = bisect_right(range(steps), allowed, key=lambda step: _confirmation(exam, step / steps).requests)
    return _confirmation(exam, max(fitting - 1, 0) / steps)


def _least_search(problem: Problem, course: Course) -> int:
    return int(course.costs[1]) * max(1 + len(roots(problem)), 2 if problem.expanders else 1)


def _confirmation(exam: Exam, share: float) -> Confirmation:
    gates: list[Cell] = []
    sealed: list[Cell] = []
    parts = [part for part in exam.parts if part.weight and part.back]
    least = next(
        (n for n in range(2, LEAST_BLOCKS) if sum(min(n, part.back) for part in parts) >= LEAST_BLOCKS),
        LEAST_BLOCKS,
    )
    for part in exam.parts:
        if part.gated:
            gates += plain_cells(exam, part, part.open_blocks) + cells_of(exam, part, part.sealed_blocks)
        elif part.weight:
            sealed += cells_of(exam, part, part.sealed_blocks[-max(least, round(share * part.back)) :])
    # With nothing sealed there is no confirmation, but the search still holds its nodes to the baseline.
    arms = 2 if parts else 1
    return Confirmation(tuple(gates), tuple(sealed), arms * exam.cost(gates + sealed))
