"""Undo the winner's changes one at a time: report what each is worth, and shed those worth nothing."""

import numpy as np

from appliance.schema.candidate import Candidate
from appliance.schema.tree import Contribution
from appliance.search.changes import changes, phrase
from appliance.search.field import Field, Proposal
from appliance.search.mutations import mutated
from appliance.search.racing import level
from appliance.search.runner import VARIANCE, Runner
from appliance.search.scoring import penalty
from appliance.search.verdict import difference


def ablate(field: Field, winner: Runner) -> Runner:
    """Run the winner without each change, towards its own depth. Returns a simpler equal, or the winner."""
    undone = field.loads.beside(winner.candidate, list(_undone(field, winner).values()))
    # Part of the budget is kept for the next pass, in case a change is shed and several remain.
    budget = field.left() * 2 // 3 if len(undone) > 2 else field.left()
    new = [candidate for candidate in undone if candidate not in field.known]
    for candidate in new[: max(budget, 0) // int(field.costs[1])]:
        field.add(Proposal(winner.id, candidate, "ablation"))
    known = dict.fromkeys(field.known[candidate] for candidate in undone if candidate in field.known)
    others = [runner for runner in known if not runner.closed]
    catch_up(field, others, winner.depth, budget)
    equals = [runner for runner in others if matches(field, runner, winner)]
    return max(equals, key=lambda runner: field.board.score[runner.id], default=winner)


def catch_up(field: Field, runners: list[Runner], depth: int, budget: int) -> None:
    before = np.array([runner.depth for runner in runners], dtype=np.int64)
    after = level(field.costs, before, budget, depth)
    if (moved := after > before).any():
        field.advance(np.array([runner.id for runner in runners])[moved], after[moved])


def matches(field: Field, simpler: Runner, winner: Runner) -> bool:
    """Whether a feasible node does as well as the winner on the legs that both ran, half or more of them."""
    if 2 * simpler.depth < winner.depth or not field.board.feasible[simpler.id]:
        return False
    exam, leg = field.problem.exam, min(simpler.depth, winner.depth) - 1
    weights = exam.scorer.weights
    lead = difference(exam, simpler.readings, winner.readings).value
    lead += weights.variance * (winner.progress[leg, VARIANCE] - simpler.progress[leg, VARIANCE])
    return bool(lead - penalty(weights, winner) + penalty(weights, simpler) <= 1e-9)


def contributions(field: Field, winner: Runner) -> tuple[Contribution, ...]:
    """For each change whose undoing has run. Call it before the sealed blocks are opened."""
    found = []
    for change, candidate in _undone(field, winner).items():
        if (other := field.known.get(candidate)) and other.depth:
            delta = difference(field.problem.exam, other.readings, winner.readings)
            found.append(Contribution(change=change, delta=delta.interval(), items=delta.items))
    return tuple(found)


def _undone(field: Field, winner: Runner) -> dict[str, Candidate]:
    return {
        phrase(change): mutated(field.problem, winner.candidate, (change.path, change.before))
        for change in changes(field.problem.baseline, winner.candidate)
    }
