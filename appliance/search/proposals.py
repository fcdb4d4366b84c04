"""Which nodes to try next."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from appliance.schema.candidate import Candidate, ModelRef, Prompt
from appliance.search.changes import Change, changes, edited, setting
from appliance.search.expanders import EXPANDERS
from appliance.search.expanders.base import Edit
from appliance.search.field import Field, Proposal
from appliance.search.lab import Situation
from appliance.search.measures import Floats
from appliance.search.mutations import edits, mutated
from appliance.search.operators import operator, operator_between
from appliance.search.repairs import MOST_REPAIRS, repaired
from appliance.search.runner import Runner
from appliance.search.surrogate import Surrogate

Source = Callable[[Situation, int], Iterable[Proposal]]
"""Another proposer. It sees the search before each batch, and how many places it may fill."""

_POOL = 5
"""The proposals that are drawn for each place, so that the surrogate has some to choose from."""
_RANDOM_SHARE = 0.3
"""These places ignore the ranking and the surrogate, so that neither can shut a change out."""
_NEARLY_FEASIBLE = 0.25
"""A parent's weight falls by a factor of e for each such distance to a limit or gate."""


class Proposer:
    def __init__(self, field: Field, sources: Sequence[Source], situation: Callable[[], Situation]) -> None:
        self.surrogate = Surrogate() if field.problem.surrogate else None
        self._field, self._problem, self._sources = field, field.problem, sources
        self._situation = situation
        self._random = random.Random(field.problem.seed)
        self._rewrites: list[Prompt] = []
        self._rewrite_calls = 0
        self._random_due = 0.0
        self._batch: dict[Candidate, Proposal] = {}
        self._refusals: list[tuple[ModelRef, list[Change]]] = []

    def batch(self, size: int, most: int, breadth: float) -> list[Proposal]:
        """About `size` new candidates, and never over `most`. Empty only if nothing is left to try.

        A parent's weight falls by a factor of e for every `breadth` places behind the leader.
        """
        field = self._field
        self._batch, self._refusals = {}, list(self._refused())
        self._consult(size, most)
        offered = len(self._batch)
        self._take(self._structural(), most)
        structural = len(self._batch) - offered
        size = min(max(size, len(self._batch) + 1), most)
        self._take(self._repairs(), size)
        # A rewrite is worth more once the structure is settled.
        if not structural:
            self._take(islice(self._rewritten(), 1), size)

        self._random_due += _RANDOM_SHARE * (size - len(self._batch))
        at_random = min(round(self._random_due), size - len(self._batch))
        self._random_due -= at_random
        self._take(self._ranked(breadth, size - at_random - len(self._batch)), size - at_random)
        self._take(self._drawn(field.board.usable.astype(float)), size)
        if not self._batch:
            self._take(self._rewritten(), 1)
        return list(self._batch.values())

    def _consult(self, size: int, most: int) -> None:
        """The other sources go first, each with up to half of the batch. What they leave, the rules fill."""
        situation = self._situation() if self._sources else None
        for source in self._sources:
            if situation and (room := min((size + 1) // 2, most - len(self._batch))) > 0:
                self._take(source(situation, room), len(self._batch) + room)

    def _take(self, proposals: Iterable[Proposal], size: int) -> None:
        """Fill the batch up to `size`, asking for no more proposals than that takes."""
        offers = iter(proposals)
        while len(self._batch) < size and (proposal := next(offers, None)):
            if self._is_new(candidate := self._field.resolved(proposal)):
                self._batch[candidate] = proposal

    def _is_new(self, candidate: Candidate) -> bool:
        if candidate in self._field.known or candidate in self._batch:
            return False
        return not any(_shares(candidate, *refusal) for refusal in self._refusals)

    def _refused(self) -> Iterator[tuple[ModelRef, list[Change]]]:
        """The changes that the server refused for a model, and has accepted in no other node."""
        runners = self._field.runners
        for runner in runners:
            if runner.closed and not runner.depth and runner.parent is not None:
                made = list(changes(runners[runner.parent].candidate, runner.candidate))
                if not any(
                    other.depth and _shares(other.candidate, runner.candidate.model, made)
                    for other in runners
                ):
                    yield runner.candidate.model, made

    def _structural(self) -> Iterator[Proposal]:
        """The big changes, on the leader, until each has had a run that was not spoilt by faults."""
        runners = self._field.runners
        leader = runners[self._field.board.leader]
        tried = {runner.mutation for runner in runners if not runner.closed}
        for expander in sorted(self._problem.expanders, key=lambda name: EXPANDERS[name].early):
            if EXPANDERS[expander].early and expander not in tried:
                for edit in edits(self._problem, leader.candidate, expander)[:1]:
                    yield Proposal(leader.id, mutated(self._problem, leader.candidate, edit), expander)

    def _repairs(self) -> Iterator[Proposal]:
        """A step of repair is not offered where it is under way, or has failed, for that model and fault."""
        runners = self._field.runners
        faults = {runner: fault for runner in runners if (fault := runner.fault())}
        spent = {
            (runner.candidate.model, fault, self._repairs_behind(runner) - 1)
            for runner, fault in faults.items()
            if runner.parent is not None and faults.get(runners[runner.parent]) == fault
        }
        for runner, fault in faults.items():
            attempt = self._repairs_behind(runner)
            if attempt < MOST_REPAIRS and (step := (runner.candidate.model, fault, attempt)) not in spent:
                now = self._problem.in_effect(runner.candidate)
                if (candidate := repaired(runner.candidate, fault, attempt, now)) and self._is_new(candidate):
                    spent.add(step)
                    yield Proposal(runner.id, candidate, "repair")

    def _repairs_behind(self, runner: Runner) -> int:
        if runner.mutation != "repair" or runner.parent is None:
            return 0
        return 1 + self._repairs_behind(self._field.runners[runner.parent])

    def _rewritten(self) -> Iterator[Proposal]:
        leader = self._field.runners[self._field.board.leader]
        while "prompt_tweak" in self._problem.expanders and self._rewrite_calls < self._problem.max_rewrites:
            self._rewrite_calls += 1
            if rewriter := self._problem.rewriter:
                self._field.loads.note([rewriter.uri])
            prompt = self._field.lab.rewrite(leader.candidate, self._rewrite_calls - 1)
            if prompt:
                self._rewrites.append(prompt)
                candidate = edited(leader.candidate, "prompt", prompt)
                yield Proposal(leader.id, candidate, "prompt_tweak", "rewriter")

    def _ranked(self, breadth: float, count: int) -> Iterator[Proposal]:
        """A pool of mutations of the best and the nearly feasible nodes, the most promising first."""
        board = self._field.board
        ahead = (board.score[board.feasible] > board.score[:, None] + 1e-9).sum(axis=1)
        distance = ahead / breadth + board.violation / _NEARLY_FEASIBLE
        weights = board.usable * np.exp(-np.minimum(distance - distance[board.usable].min(), 50).clip(0))
        pool = list(islice(self._drawn(weights), _POOL * count))
        if pool and self.surrogate and board.measured.sum() > 1 and self.surrogate.predicts(board):
            self.surrogate.rounds_used += 1
            tried = [runner.candidate for runner in self._field.runners[: len(board.score)]]
            promise = self.surrogate.promise(
                tried, board, [one.candidate for one in pool], list(map(self._odds, pool))
            )
            pool = [pool[index] for index in np.argsort(-promise, kind="stable")]
        yield from pool

    def _odds(self, proposal: Proposal) -> float:
        parent = self._field.runners[proposal.parent].candidate
        return self._problem.priors.get(operator_between(proposal.mutation, parent, proposal.candidate), 1.0)

    def _drawn(self, weights: Floats) -> Iterator[Proposal]:
        """New candidates at random, without repeats, until every parent of any weight is exhausted."""
        # Another model would have to be loaded, so it meets the leader's settings later, in one round.
        weights = weights * self._field.with_the_leaders_model()
        parents = {int(node): float(weights[node]) for node in np.flatnonzero(weights)}
        options: dict[int, dict[str, list[Edit]]] = {}
        offered = set()
        while parents:
            node = self._random.choices(list(parents), list(parents.values()))[0]
            parent = self._field.runners[node].candidate
            if node not in options:
                every = {
                    name: [
                        edit
                        for edit in edits(self._problem, parent, name, self._rewrites)
                        if edit[0] != "model"
                    ]
                    for name in self._problem.expanders
                }
                options[node] = {expander: found for expander, found in every.items() if found}
            if not (left := options[node]):
                del parents[node]
                continue
            expander, index = self._pick(parent, left)
            edit = left[expander].pop(index)
            if not left[expander]:
                del left[expander]
            candidate = mutated(self._problem, parent, edit)
            if self._is_new(candidate) and candidate not in offered:
                offered.add(candidate)
                yield Proposal(node, candidate, expander, "rewriter" if edit[0] == "prompt" else "rules")

    def _pick(self, parent: Candidate, left: Mapping[str, Sequence[Edit]]) -> tuple[str, int]:
        """An expander, by its appeal and its operators' priors, and one of its edits."""
        priors = self._problem.priors
        if not priors:
            expander = self._random.choices(list(left), [EXPANDERS[name].appeal for name in left])[0]
            return expander, self._random.randrange(len(left[expander]))
        weights = {
            (name, index): EXPANDERS[name].appeal / len(found) * priors.get(operator(name, parent, edit), 1.0)
            for name, found in left.items()
            for index, edit in enumerate(found)
        }
        return self._random.choices(list(weights), list(weights.values()))[0]


def _shares(candidate: Candidate, model: ModelRef, made: Sequence[Change]) -> bool:
    return candidate.model == model and all(
        setting(candidate, change.path) == change.after for change in made
    )
