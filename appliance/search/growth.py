"""The explore and refine stages: batches of new nodes, each raced against the field."""

import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from appliance.search.budget import ITEMS_PER_NODE
from appliance.search.field import Field
from appliance.search.proposals import Proposer
from appliance.search.racing import first_look, race

_GROWING_SHARE = 0.7
"""Of the search's budget, what new nodes and their races are planned to take."""
_LOAN = 0.1
"""A stage that is still gaining when its share is spent may take this much more of the budget."""
_MOST_NODES = 100
_LEAST_ITEMS = 10
_ROUNDS_PER_BATCH = 3
"""Every round costs a change of prompt prefix, or of model, so a batch gets only a few."""
_STALL_BATCHES = 3
_STALL_GAIN = 0.002
_ENOUGH_FEASIBLE = 8
"""With fewer feasible nodes, a flat hypervolume may only mean that the search has barely begun."""


@dataclass(frozen=True)
class Phase:
    until: float
    """The share of the search's budget that is spent, earlier stages included, when this one's is."""
    breadth: float
    """How far down the ranking it looks for parents."""


EXPLORE = Phase(until=0.35, breadth=1.5)
REFINE = Phase(until=_GROWING_SHARE, breadth=0.6)


def grow(field: Field, proposer: Proposer, phase: Phase) -> str:
    """Add and race batches of nodes until the stage ends. Returns why it did."""
    field.tweaking = True
    try:
        return _grown(field, proposer, phase)
    finally:
        field.tweaking = False


def _grown(field: Field, proposer: Proposer, phase: Phase) -> str:
    gains: list[float] = []
    while True:
        recent = fmean(gains[-_STALL_BATCHES:]) if gains else 0.0
        if (
            len(gains) >= _STALL_BATCHES
            and recent < _STALL_GAIN
            and field.board.feasible.sum() >= _ENOUGH_FEASIBLE
        ):
            return "the hypervolume stalled"
        if not len(field.affordable(np.array([field.board.leader]))) and not len(field.waiting()):
            return "its loads were spent"
        gaining = bool(gains) and gains[-1] >= _STALL_GAIN
        until = phase.until + _LOAN * gaining
        depth, waiting = entry_depth(field), len(field.waiting())
        each = int(field.costs[depth])
        allowance = until * _budget(field) - _spent(field)
        # However small the budget, the first batch runs.
        room = max(int(allowance // max(each, _per_node(field) * 0.75)), int(phase is EXPLORE and not gains))
        room = min(room, field.left() // each - waiting)
        if room < 1 and not waiting:
            return "its share was spent"
        since = len(field.runners) - waiting
        size = min(max(round(_planned_nodes(field) / 6), 3), 10)
        field.before_batch()
        for proposal in proposer.batch(size, room, phase.breadth) if room > 0 else ():
            field.add(proposal)
        if not len(fresh := field.waiting()):
            return "no untried candidate was left"
        if proposer.surrogate:
            proposer.surrogate.forecast([runner.candidate for runner in field.runners], field.board)
        field.lab.enter(field.stage, len(field.runners))
        field.advance(fresh, np.full(len(fresh), depth))
        allowance = until * _budget(field) - _spent(field)
        race(field, max(0, int(min(len(fresh) * (_per_node(field) - each), allowance))), _ROUNDS_PER_BATCH)
        gains.append(field.board.gain(since))


def entry_depth(field: Field, entrants: int = 0) -> int:
    """The legs of a new node's first look. Those waiting, and this many more, can all afford them."""
    least = math.ceil(_LEAST_ITEMS / field.leg_items)
    wanted = max(_per_node(field) / 2, field.costs[min(least, field.course.legs)])
    return first_look(field, min(wanted, field.left() / 2 / max(len(field.waiting()) + entrants, 2)))


def _budget(field: Field) -> int:
    """What the named models left of the search's budget. It shrinks if time runs short."""
    return _spent(field) + field.left()


def _spent(field: Field) -> int:
    return field.spent - field.settling


def _planned_nodes(field: Field) -> float:
    """A larger budget buys both more nodes and a closer look at each."""
    items = _budget(field) * field.course.items[-1] / field.costs[-1]
    whole_runs = _budget(field) / field.costs[-1]
    return float(min(max(min(items / ITEMS_PER_NODE, 0.8 * math.sqrt(items)), whole_runs, 2), _MOST_NODES))


def _per_node(field: Field) -> float:
    return _GROWING_SHARE * _budget(field) / _planned_nodes(field)
