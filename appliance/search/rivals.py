"""The models that the spec names. Each stays in the running until a paired comparison rules it out.

The racer pools its noise over the whole field. Among tweaks that rarely change an answer that noise is
small, and it would take ten unlucky items of another model for proof.
"""

from collections.abc import Sequence

import numpy as np

from appliance.schema.verdict import OpenRival
from appliance.search.ablation import catch_up
from appliance.search.changes import edited
from appliance.search.field import Field, Proposal
from appliance.search.runner import Runner
from appliance.search.scoring import regression
from appliance.search.twins import are_twins
from appliance.search.verdict import LEAST_BLOCKS, difference

_SURE_ERRORS = 2.0
"""A model that misses a gate by this many standard errors is ruled out."""


def settle(field: Field, named: Sequence[Runner], budget: int, plain: bool = False) -> None:
    """Run the leader and the models that may yet beat it as far as the budget goes, in one round.

    With `plain`, the best of `named` is the leader, and a model that has scored just as it has waits:
    models that all fail on a bare prompt can only be told apart after a tweak.
    """
    board = field.board
    feasible = [runner for runner in named if plain and runner.depth and board.feasible[runner.id]]
    leader = max(feasible, key=lambda runner: board.score[runner.id], default=field.runners[board.leader])
    rivals = [
        rival
        for rival in in_doubt(field, named, leader, LEAST_BLOCKS)
        if rival.depth and not rival.closed and not (plain and are_twins(field.course, rival, leader))
    ]
    unread = np.array([one.id for one in (leader, *rivals) if one.depth < field.course.legs], dtype=np.int64)
    if rivals and (chosen := [field.runners[node] for node in field.affordable(unread)]):
        catch_up(field, chosen, field.course.legs, max(min(budget, field.left()), 0))


def in_doubt(field: Field, named: Sequence[Runner], first: Runner, blocks: int = 0) -> list[Runner]:
    """The nodes of other models that may be better than `first` by the margin, the most promising first.

    With `blocks`, a comparison on fewer than that rules nothing out.
    """
    others = [runner for runner in named if runner.candidate.model != first.candidate.model]
    doubted = [runner for runner in others if not _ruled_out(field, runner, first, blocks)]
    return sorted(doubted, key=lambda runner: -field.board.score[runner.id] if runner.depth else 1e9)


def clearly_tweaked(field: Field, named: Sequence[Runner]) -> Runner | None:
    """The plain node of the leader's model, if the leader is clearly better than that."""
    leader = field.runners[field.board.leader]
    plain = next((runner for runner in named if runner.candidate.model == leader.candidate.model), leader)
    return (
        plain if difference(field.problem.exam, plain.readings, leader.readings).interval().low > 0 else None
    )


def with_the_leaders_settings(field: Field, named: Sequence[Runner], plain: Runner) -> list[Runner]:
    """New nodes for the models that may be better than `plain`, the leader's model without its tweaks."""
    leader = field.runners[field.board.leader]
    models = [rival.candidate.model for rival in in_doubt(field, named, plain) if rival.depth]
    swapped = field.loads.beside(leader.candidate, [edited(leader.candidate, "model", one) for one in models])
    return [
        field.add(Proposal(leader.id, candidate, "model_swap"))
        for candidate in swapped[: field.left() // int(field.costs[1]) // 2]
    ]


def open_rivals(
    field: Field, named: Sequence[Runner], first: Runner, *compared: Runner
) -> tuple[OpenRival, ...]:
    """The models that were not ruled out as better than `first`, but for those that the verdict compares."""
    found: dict[str, OpenRival] = {}
    for rival in in_doubt(field, named, first):
        if all(rival.candidate.model != other.candidate.model for other in compared):
            lead = difference(field.problem.exam, first.readings, rival.readings)
            model, delta = rival.candidate.model, lead.interval() if rival.depth else None
            found.setdefault(model.uri, OpenRival(model=model.name, items=lead.items, delta=delta))
    return tuple(found.values())


def _ruled_out(field: Field, rival: Runner, first: Runner, blocks: int) -> bool:
    if not rival.depth:
        return False
    exam = field.problem.exam
    if not field.board.feasible[rival.id] and not rival.closed:
        over_a_limit = field.board.violation[rival.id] > rival.breach
        if over_a_limit and not field.nearly_feasible()[rival.id]:
            return True
        if regression(field.course, rival, field.runners[0].readings, _SURE_ERRORS)[1]:
            return True
    if not field.board.feasible[first.id]:
        return False
    lead = difference(exam, first.readings, rival.readings)
    return lead.blocks >= blocks and lead.interval().high < exam.scorer.margin
