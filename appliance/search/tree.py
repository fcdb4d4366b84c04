"""The tree search, stage by stage. The same problem and tallies always give the same tree."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from appliance.schema.tree import Stage, StageLog, Tree
from appliance.schema.verdict import Comparison
from appliance.search.ablation import ablate, catch_up, contributions, matches
from appliance.search.budget import whole_exam
from appliance.search.changes import edited
from appliance.search.confirm import confirm
from appliance.search.field import Field, Proposal
from appliance.search.growth import EXPLORE, REFINE, entry_depth, grow
from appliance.search.interval import tidy
from appliance.search.lab import Found, History, Lab, Numbered, OutOfTime, Problem, Situation
from appliance.search.mutations import roots
from appliance.search.proposals import Proposer, Source
from appliance.search.racing import FIRST_LOOK_SHARE, first_look, race
from appliance.search.rivals import clearly_tweaked, in_doubt, open_rivals, settle, with_the_leaders_settings
from appliance.search.runner import Runner
from appliance.search.twins import same_so_far
from appliance.search.verdict import compare

_SETTLE_SHARE = 0.25
"""Of the search's budget, for the spec's models before any tweak, so that the right one is tweaked."""
_FIRST_ROUND_SHARE, _FIRST_ROUND_ITEMS = 0.3, 200
_SETTLE_AGAIN_SHARE = 0.6
"""Of what is left, where no tweak has clearly helped, so that the choice of model is the question."""
_ABLATE_SHARE = 0.1
"""Of the search's budget, kept back so that the winner's changes can still be undone one by one."""
_NOT_WORTH_LOADS = 0.004
"""A race of models forgoes this much expected gain over all of them, since each further round loads some."""
_WAITING = {"status": "open", "note": "not run yet"}

Onlooker = Callable[[Callable[[], Tree]], None]
"""Before each round it gets a function that draws the tree, which it may call during that round."""


def search(
    problem: Problem,
    lab: Lab,
    sources: Sequence[Source] = (),
    onlooker: Onlooker | None = None,
    history: bool = False,
    numbered: Numbered = lambda finalist, cells: 1,
) -> Found:
    """Search the open blocks for a finalist, then compare it with the baseline on the sealed ones.

    Raises `BadInput` below `least_requests`, and `OutOfTime` only if the baseline's first round does.
    """
    begun = _Search(problem, lab, sources)
    if onlooker:
        begun.field.before_round = lambda: onlooker(begun.sketch) if begun.field.steps else None
    if history:
        begun.field.before_batch = lambda: begun.situations.append(begun.situation())
    return begun.run(numbered)


def _repeats(runner: Runner, other: Runner) -> bool:
    return runner.candidate.model == other.candidate.model and same_so_far(runner, other)


class _Search:
    def __init__(self, problem: Problem, lab: Lab, sources: Sequence[Source]) -> None:
        self.problem = problem
        self.field = Field(problem, lab)
        self.proposer = Proposer(self.field, sources, self.situation)
        self.grows = bool(problem.expanders or sources)
        self.baseline = self.winner = self.field.runners[0]
        self.named = [self.baseline]
        """The nodes that stand for the spec's models."""
        self.stages: list[StageLog] = []
        self.situations: list[Situation] = []

    def run(self, numbered: Numbered) -> Found:
        field, baseline = self.field, self.baseline
        self._stage("baseline", self._start)
        self._stage("explore", self._explore)
        if self.grows:
            self._stage("refine", self._refine)
        self.winner = field.runners[field.board.leader]
        if self.grows and self.winner is not baseline:
            self._stage("ablate", self._ablate)
        if matches(field, baseline, self.winner):
            self.winner = baseline
        tree, sealed = self._tree(), any(part.weight and part.back for part in self.problem.exam.parts)
        readings = [dict(runner.readings) for runner in field.runners]
        history = History(self.situations, tree.nodes, readings) if self.situations else None
        runner_up = self._challenger() if self.winner is baseline and sealed else None
        finalist = runner_up if self.winner is baseline else self.winner
        if finalist is None:
            doubts = open_rivals(field, self.named, baseline)
            return Found(tree, None, None, baseline.readings, None, history, open_rivals=doubts)

        before, after = dict(baseline.readings), dict(finalist.readings)
        comparison: Comparison | None = None
        exam = None
        if sealed:
            start = self._enter("confirm")
            exam, cells, ended = confirm(field, finalist, numbered)
            self._log(start, ended)
            if cells:
                before, after = ({cell: arm.readings[cell] for cell in cells} for arm in (baseline, finalist))
                comparison = compare(exam, before, after)
        switched = comparison is not None and comparison.verdict == "switch"
        won = finalist if switched else self.winner
        first = baseline if comparison and not switched else won
        doubts = open_rivals(field, self.named, first, *((baseline, finalist) if comparison else ()))
        tree = tree.model_copy(
            update={"stages": tuple(self.stages), "winner": won.id, "finalist": finalist.id}
        )
        return Found(
            tree, finalist.candidate, comparison, before, after, history, bool(runner_up), doubts, exam
        )

    def _challenger(self) -> Runner | None:
        """Who is set against a baseline that leads: a model that is still in doubt, or else the next best."""
        board, runners = self.field.board, self.field.runners
        ranked = [runners[node] for node in np.argsort(-board.score.round(9), kind="stable") if node]
        rivals = [self.baseline, *(runner for runner in ranked if board.feasible[runner.id])]
        # A tweak that has yet to differ from an earlier node owes any lead over it to having met fewer items.
        unlike = (
            runner
            for runner in ranked
            if not any(_repeats(runner, other) for other in rivals if other.id < runner.id)
        )
        order = (*in_doubt(self.field, self.named, self.baseline), *unlike)
        return next((one for one in order if board.feasible[one.id] and not board.twin[one.id]), None)

    def situation(self) -> Situation:
        tree = self.sketch()
        return Situation(self.problem, tree, self.field.stage, dict(self.field.runners[tree.winner].readings))

    def sketch(self) -> Tree:
        field = self.field
        leader = self.winner.id if field.stage in ("ablate", "confirm") else field.board.leader
        front, hypervolume = field.board.pareto()
        return Tree(
            nodes=tuple(
                node if node.items or node.status == "closed" else node.model_copy(update=_WAITING)
                for node in field.nodes(leader)
            ),
            winner=leader,
            front=front,
            hypervolume=tidy(hypervolume),
            stages=tuple(self.stages),
            steps=(),
            grid_requests=self._grid_requests(),
        )

    def _stage(self, stage: Stage, work: Callable[[], str]) -> None:
        field = self.field
        if field.out_of_time:
            return
        start = self._enter(stage)
        try:
            ended = work()
        except OutOfTime:
            if not self.baseline.depth:
                raise
            field.out_of_time, ended = True, "time ran out"
            field.rescore()
        self._log(start, ended)

    def _enter(self, stage: Stage) -> tuple[int, int]:
        self.field.stage = stage
        self.field.lab.enter(stage, len(self.field.runners))
        return self.field.rounds, self.field.spent

    def _log(self, start: tuple[int, int], ended: str) -> None:
        field = self.field
        rounds, requests = field.rounds - start[0], field.spent - start[1]
        self.stages.append(StageLog(stage=field.stage, rounds=rounds, requests=requests, ended=ended))

    def _start(self) -> str:
        field, depth = self.field, self._first_depth()
        # One leg goes first and takes the model's loading time, so that the rest shows the true pace.
        for stop in sorted({1, depth}):
            field.advance(np.array([0]), np.array([stop]))
        return "the baseline had its first look"

    def _first_depth(self) -> int:
        """Where models must be loaded, there are few rounds, so the first is a long one."""
        field, rivals = self.field, len(roots(self.problem))
        each = field.left() / (1 + rivals)
        if not field.loads.rationed:
            return first_look(field, FIRST_LOOK_SHARE * each)
        if not self.grows:
            return first_look(field, _FIRST_ROUND_SHARE * each, _FIRST_ROUND_ITEMS)
        if field.loads.models == 1:
            return entry_depth(field, rivals)
        return max(entry_depth(field, rivals), first_look(field, _SETTLE_SHARE * each, _FIRST_ROUND_ITEMS))

    def _explore(self) -> str:
        field = self.field
        field.before_batch()
        for run_id, winner in self.problem.starts.items():
            field.add(Proposal(0, winner, "earlier_winner", "earlier_run", f"It won in the run {run_id}."))
        for rival in roots(self.problem):
            runner = field.add(Proposal(0, rival, "model_swap", "spec"))
            if rival == edited(self.problem.baseline, "model", rival.model):
                self.named.append(runner)
        field.lab.enter("explore", len(field.runners))
        if field.loads.rationed and len(fresh := field.waiting()) and (len(self.named) > 1 or not self.grows):
            field.advance(fresh, np.full(len(fresh), self.baseline.depth))
            field.settling = field.spent
        if self.grows:
            return grow(field, self.proposer, EXPLORE)
        settled = (
            race(field, field.unspent(), field.loads.rounds, _NOT_WORTH_LOADS / field.loads.models)
            if field.loads.rationed
            else race(field, field.unspent())
        )
        settle(field, self.named, field.left())
        self._finish_ranking(field.board.leader)
        return "the lead was settled" if settled else "its share was spent"

    def _refine(self) -> str:
        field = self.field
        if not (plain := clearly_tweaked(field, self.named)):
            before = field.spent
            settle(field, self.named, int(_SETTLE_AGAIN_SHARE * field.left()), plain=True)
            field.settling += field.spent - before
        elif "model_swap" in self.problem.expanders:
            self.named += with_the_leaders_settings(field, self.named, plain)
        ended = grow(field, self.proposer, REFINE)
        settle(field, self.named, field.left() - int(_ABLATE_SHARE * (field.spent + field.left())))
        unclaimed = field.left() - int(_ABLATE_SHARE * (field.spent + field.left()))
        # Where growth stalled early, telling near-equals apart is not worth all that it left over.
        field.tweaking = True
        race(field, max(0, min(unclaimed, field.spent)))
        field.tweaking = False
        if field.board.leader == 0:
            settle(field, self.named, field.left())
        if field.board.leader == 0:
            self._finish_ranking(0)
        return ended

    def _ablate(self) -> str:
        while self.winner is not self.baseline:
            simpler = ablate(self.field, self.winner)
            if simpler is self.winner:
                self._finish_ranking(simpler.id)
                return "no change could be shed"
            self.winner = simpler
        return "the baseline did as well"

    def _finish_ranking(self, winner: int) -> None:
        """Where no confirmation follows, the search's readings are the result, so give them equal depth."""
        field = self.field
        if winner == 0 or not any(part.back for part in self.problem.exam.parts):
            pair = [field.runners[node] for node in sorted({0, winner})]
            depth = max(int(field.depths().max()), first_look(field, field.left()))
            catch_up(field, pair, depth, field.left())

    def _grid_requests(self) -> int:
        nodes = Counter(runner.candidate.turns for runner in self.field.runners)
        return sum(count * whole_exam(self.problem.exam, turns) for turns, count in nodes.items())

    def _tree(self) -> Tree:
        field, surrogate = self.field, self.proposer.surrogate
        front, hypervolume = field.board.pareto()
        return Tree(
            nodes=field.nodes(self.winner.id),
            winner=self.winner.id,
            front=front,
            hypervolume=tidy(hypervolume),
            stages=tuple(self.stages),
            steps=tuple(field.steps),
            contributions=contributions(field, self.winner),
            surrogate=surrogate.log(field.board) if surrogate and self.grows else None,
            grid_requests=self._grid_requests(),
        )
