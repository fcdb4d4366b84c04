"""What an answer earns, and the price that keeps answers on time."""

from appliance.routing.model.scheduler import Request
from appliance.routing.schema.router import Menu

DEAREST_LATENESS = 5.0
_STEP = 1.0


def reward(right: bool, seconds: float, budget: float, attempt: float) -> float:
    """Right earns from 1, within the budget, down to 0.5 at twice the budget. Wrong earns -1 to -0.7."""
    if right:
        return 1 - 0.5 * min(max(seconds / budget - 1, 0), 1)
    return -1 + 0.3 * min(max(attempt, 0), 1)


def earned(request: Request) -> float:
    return reward(request.right, request.seconds, request.budget, request.attempt)


def attempt_of(menu: Menu, request: Request, answered: bool) -> float:
    """Half is for the turns that were finished, and half for an answer. Waiting earns nothing."""
    if request.plan is None:
        return 0.0
    finished = max(len(request.moves) - (request.ending == "cancelled"), 0)
    return (finished / len(menu.work[request.plan][0]) + answered) / 2


def next_multiplier(multiplier: float, on_time: float, target: float | None) -> float:
    """A step of dual ascent. The cap keeps a target that cannot be met from drowning out all else."""
    if target is None:
        return 0.0
    return min(max(multiplier + _STEP * (target - on_time), 0.0), DEAREST_LATENESS)
