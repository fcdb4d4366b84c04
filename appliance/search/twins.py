"""Nodes whose change altered no score. They share the estimate of the node that they repeat."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from appliance.search.course import Course
from appliance.search.measures import QUALITY, ROBUSTNESS, Floats, Ints
from appliance.search.runner import Runner

_SHARE_OF_COURSE = 1 / 7
_FEWEST_ITEMS, _MOST_ITEMS = 30, 60
"""Two nodes that agree on n items differ on under 3 / n of all, so a large set asks for more."""


def originals(course: Course, runners: Sequence[Runner]) -> Ints:
    """For each node, the earliest one that it repeats, or itself. The spec's own models repeat none."""
    legs, found = _legs(course), np.arange(len(runners))
    alike: dict[bytes, list[Runner]] = defaultdict(list)
    for runner in (runner for runner in runners if runner.depth >= legs and not runner.closed):
        group = alike[_answers(runner, legs).tobytes()]
        deeper = (other for other in group if other.depth >= runner.depth and runner.source != "spec")
        if original := next((other for other in deeper if same_so_far(runner, other)), None):
            found[runner.id] = original.id
        else:
            group.append(runner)
    return found


def are_twins(course: Course, first: Runner, second: Runner) -> bool:
    return min(first.depth, second.depth) >= _legs(course) and same_so_far(first, second)


def same_so_far(first: Runner, second: Runner) -> bool:
    """Whether two nodes scored the same on every leg that both ran, however few."""
    legs = min(first.depth, second.depth)
    return np.array_equal(_answers(first, legs), _answers(second, legs))


def _legs(course: Course) -> int:
    items = min(max(_SHARE_OF_COURSE * course.items[-1], _FEWEST_ITEMS), _MOST_ITEMS)
    return min(int(np.searchsorted(course.items, items)), course.legs)


def _answers(runner: Runner, legs: int) -> Floats:
    return runner.progress[:legs, [QUALITY, ROBUSTNESS]]
