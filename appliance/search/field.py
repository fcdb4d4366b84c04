"""The state of one search: its nodes and what it has spent. Every round goes through here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from appliance.schema.candidate import Candidate
from appliance.schema.tally import Cell
from appliance.schema.tree import Node, Origin, Stage, Step, Terms
from appliance.search.budget import reserve
from appliance.search.changes import differences, edited
from appliance.search.clock import Clock
from appliance.search.course import Course, plain_cells
from appliance.search.interval import tidy
from appliance.search.lab import Lab, Problem, Rejected
from appliance.search.loads import Loads
from appliance.search.measures import QUALITY, ROBUSTNESS, SECONDS, TOKENS, Ints, reach
from appliance.search.mutations import effective
from appliance.search.racing import Standings
from appliance.search.runner import Runner
from appliance.search.scoring import TERMS, Board, board, regression
from appliance.search.verdict import floors

_NEAR_MISS = 0.2
_NEAR_MISS_ITEMS = 50
"""A node that misses a limit narrowly races on until it has met this many items."""


@dataclass(frozen=True)
class Proposal:
    parent: int
    candidate: Candidate
    mutation: str
    source: Origin = "rules"
    hypothesis: str = ""
    citations: tuple[str, ...] = ()


class Field:
    board: Board
    """As of the last round."""

    def __init__(self, problem: Problem, lab: Lab) -> None:
        self.problem, self.lab = problem, lab
        self.course = Course(problem.exam)
        self.costs, self.leg_items = self.course.costs, float(self.course.items[1])
        self.confirmation = reserve(problem, self.course)
        self.stage: Stage = "baseline"
        self.runners = [Runner(0, None, problem.baseline, "baseline", "baseline", "spec")]
        self.known = {problem.baseline: self.runners[0]}
        self.steps: list[Step] = []
        self.spent = self.rounds = 0
        self.settling = 0
        """The requests that went to telling the named models apart. The stages share the rest."""
        self.out_of_time = False
        self.loads = Loads(problem)
        self.tweaking = False
        """While it is set, only the leader's model is raced, so that no other has to be loaded."""
        self.before_round: Callable[[], None] = lambda: None
        self.before_batch: Callable[[], None] = lambda: None
        self._clock = Clock(lab.seconds_left())
        self._reserved = self.confirmation.requests
        self._gate_cells = frozenset(self.confirmation.gates)

    def add(self, proposal: Proposal) -> Runner:
        """The proposal's node, which is new unless an equal candidate is in the tree."""
        candidate = self.resolved(proposal)
        if candidate not in self.known:
            why = proposal.source, proposal.hypothesis, proposal.citations
            runner = Runner(
                len(self.runners), proposal.parent, candidate, proposal.mutation, self.stage, *why
            )
            self.runners.append(runner)
            self.known[candidate] = runner
        return self.known[candidate]

    def resolved(self, proposal: Proposal) -> Candidate:
        """No proposal brings a patch of its own: a patch is approved before the run."""
        candidate, patch = proposal.candidate, self.problem.baseline.patch
        return effective(
            self.problem, candidate if candidate.patch == patch else edited(candidate, "patch", patch)
        )

    def unspent(self) -> int:
        """The requests that the search may still make. The confirmation's are not among them."""
        return self.problem.requests - self._reserved - self.spent

    def left(self) -> int:
        """Those of them that there is time for."""
        if self.out_of_time:
            return 0
        return int(min(self.unspent(), self._clock.affords(self.lab.seconds_left(), self._spare())))

    def waiting(self) -> Ints:
        return np.flatnonzero([not runner.depth and not runner.closed for runner in self.runners])

    def depths(self) -> Ints:
        return np.array([runner.depth for runner in self.runners])

    def nearly_feasible(self) -> NDArray[np.bool_]:
        early = self.course.items[self.depths()] < _NEAR_MISS_ITEMS
        return self.board.usable & (self.board.violation < _NEAR_MISS) & early

    def standings(self) -> Standings:
        scores, scale = self.board, reach(self.problem.exam.scorer.weights)
        # Only a feasible node may lead, or the others would stop racing for the place that it cannot take.
        mean = np.where(
            scores.feasible, scores.score, np.minimum(scores.score, scores.score[scores.leader] - 1e-6)
        )
        eligible = (scores.feasible | self.nearly_feasible()) & ~scores.twin
        if self.tweaking:
            eligible &= self.with_the_leaders_model()
        return Standings(mean / scale, scores.error / scale, eligible)

    def with_the_leaders_model(self) -> NDArray[np.bool_]:
        leading, scored = (
            self.runners[self.board.leader].candidate.model.uri,
            self.runners[: len(self.board.score)],
        )
        return np.array([runner.candidate.model.uri == leading for runner in scored])

    def affordable(self, candidates: Ints) -> Ints:
        """Those whose models can still be loaded, from the first on."""
        models = [self.runners[node].candidate.model.uri for node in candidates]
        allowed = self.loads.affordable(models)
        taken = candidates[np.array([model in allowed for model in models], dtype=np.bool_)]
        # Items that one side of a comparison meets alone settle nothing.
        return taken if len(taken) > 1 or len(candidates) == 1 else taken[:0]

    def advance(self, candidates: Ints, depths: Ints) -> None:
        targets = {self.runners[node]: int(depth) for node, depth in zip(candidates, depths, strict=True)}
        wanted = {runner: self.course.cells(runner.depth, depth) for runner, depth in targets.items()}
        baseline, exam = self.runners[0], self.problem.exam
        # A regression shows only beside the baseline, so that keeps up on gated blocks, which are reserved.
        start = int(self.depths().max())
        for part in self.course.parts:
            if part.gated:
                blocks = self.course.blocks(part, start, max(targets.values()))
                wanted.setdefault(baseline, []).extend(plain_cells(exam, part, blocks))
        refused = self.measure(wanted, self._spare())
        for runner, depth in targets.items():
            if runner not in refused:
                runner.run_to(self.course, depth)
                runner.regression, runner.breach = regression(self.course, runner, baseline.readings)
        for runner in targets:
            self._close_if_failing(runner)
        self.rescore()
        best, volume = tidy(self.board.score[self.board.leader]), tidy(self.board.pareto()[1])
        self.steps.append(Step(stage=self.stage, requests=self.spent, best_score=best, hypervolume=volume))

    def rescore(self) -> None:
        self.board = board(self.course, self.runners)

    def measure(self, wanted: Mapping[Runner, Sequence[Cell]], spare_seconds: float) -> list[Runner]:
        """Run the cells that are new, as one round. Returns the nodes that the server refused."""
        fresh = {
            runner: new
            for runner, cells in sorted(wanted.items(), key=lambda pair: pair[0].id)
            if (new := [cell for cell in dict.fromkeys(cells) if cell not in runner.readings])
        }
        if not fresh:
            return []
        exam = self.problem.exam
        requests = sum(exam.cost(cells, runner.candidate.turns) for runner, cells in fresh.items())
        self.spent += requests
        self._reserved -= exam.cost(self._gate_cells.intersection(fresh.get(self.runners[0], ())))
        self.loads.note(runner.candidate.model.uri for runner in fresh)
        self.before_round()
        before = self.lab.seconds_left()
        results = self.lab.measure(
            {runner.candidate: cells for runner, cells in fresh.items()}, spare_seconds=spare_seconds
        )
        self._clock.note(requests, before, self.lab.seconds_left())
        self.rounds += 1
        refused = []
        for runner, cells in fresh.items():
            result = results[runner.candidate]
            if isinstance(result, Rejected):
                runner.closed, runner.note = True, result.reason
                refused.append(runner)
            else:
                runner.readings.update((cell, result[cell]) for cell in cells)
        return refused

    def nodes(self, winner: int) -> tuple[Node, ...]:
        scores = board(self.course, self.runners)
        return tuple(self._node(runner, scores, self.runners[winner]) for runner in self.runners)

    def _spare(self) -> float:
        """The seconds that the confirmation needs, more if its two nodes are slower than the field."""
        if (
            not self.steps
            or not self._clock.running
            or not any(part.back for part in self.problem.exam.parts)
        ):
            return 0.0
        seconds = np.array([runner.progress[-1, SECONDS] if runner.depth else 0.0 for runner in self.runners])
        usual = np.average(seconds, weights=self.depths())
        slowness = (seconds[0] + seconds[self.board.leader]) / (2 * usual) if usual else 1.0
        return self._clock.spare(self._reserved * max(float(slowness), 1.0))

    def _close_if_failing(self, runner: Runner) -> None:
        """A node stays open, whatever its faults, while it does better than the baseline."""
        if runner.closed or not runner.id or not (fault := runner.fault()):
            return
        leg = min(runner.depth, self.runners[0].depth) - 1
        if runner.progress[leg, QUALITY] <= self.runners[0].progress[leg, QUALITY]:
            runner.closed, runner.note = True, f"most items ended in {fault}"

    def _node(self, runner: Runner, scores: Board, winner: Runner) -> Node:
        parent = runner if runner.parent is None else self.runners[runner.parent]
        ahead = runner.depth >= winner.depth
        node = Node(
            id=runner.id,
            parent=runner.parent,
            candidate=runner.candidate,
            mutation=runner.mutation,
            source=runner.source,
            hypothesis=runner.hypothesis,
            citations=runner.citations,
            change="; ".join(differences(parent.candidate, runner.candidate)) or "baseline",
            stage=runner.stage,
            status="closed" if runner.closed else "open" if ahead else "dropped",
            note=runner.note or ("" if runner.depth else "not run: the budget was spent"),
        )
        if not runner.depth:
            return node
        own = scores.terms[runner.id].copy()
        own[[QUALITY, ROBUSTNESS]] = runner.progress[-1, [QUALITY, ROBUSTNESS]]
        terms = zip(TERMS, own, scores.weights, strict=True)
        measured = {
            "items": int(self.course.items[runner.depth]),
            "distinct": runner.distinct,
            "score": tidy(scores.score[runner.id]),
            "terms": Terms(
                **{name: tidy(term) for name, term, weight in terms if weight or name == "quality"}
            ),
            "tokens_per_item": tidy(runner.progress[-1, TOKENS]),
            "seconds_per_item": tidy(runner.progress[-1, SECONDS]) or None,
            "feasible": not scores.violation[runner.id],
            "below_floor": any(
                gate.status == "failed" for gate in floors(self.problem.exam, runner.readings)
            ),
            "note": "it scores just as an earlier node does" if scores.twin[runner.id] else runner.note,
        }
        return node.model_copy(update=measured)
