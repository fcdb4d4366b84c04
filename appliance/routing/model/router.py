"""The two-level router. The planner reads the query alone. The executor also reads the clock and the load."""

from dataclasses import dataclass
from math import log, log1p, tanh

import numpy as np

from appliance.routing.model import networks
from appliance.routing.model.fallback import WithFallback
from appliance.routing.model.guard import sensible
from appliance.routing.model.networks import Weights
from appliance.routing.model.queries import WIDTH, Features, chances
from appliance.routing.model.scheduler import Outlook, Policy, Request, Scheduler
from appliance.routing.schema.router import Menu, SavedRouter

_PROMISE = 0
"""The input that holds an action's chance of a right answer in time."""
_OF_TASK, _OF_LOAD, _SHARED = 6, 10, 9
_LUCK = 4093


@dataclass(frozen=True, slots=True)
class Decision:
    request: Request
    rows: Features
    allowed: list[bool]
    taken: int
    turn: int
    spent: float
    """The share of the budget that had gone."""


class Router:
    """With `blind` it is the task-only router, which sees neither budget nor load.

    With a seed its choices are sampled, and without one it takes the likeliest. A request's luck follows from
    the seed and its arrival, so two runs of the same traffic differ only as their loads do.
    From a load of `embeds_below` it embeds no query, and takes each to be an average one.
    """

    def __init__(
        self,
        menu: Menu,
        chance_weights: Features,
        planner: Features,
        executor: Weights,
        blind: bool,
        seed: int | None,
        embeds_below: float | None = None,
    ) -> None:
        self._menu, self._chance_weights, self._blind = menu, chance_weights, blind
        widest = max(len(menu.plans), len(menu.moves) + 1)
        self._luck = None if seed is None else np.random.default_rng(seed).gumbel(size=(_LUCK, widest))
        self._planner, self._executor = planner, executor
        self._embeds_below = None if blind else embeds_below
        self._quickest = min(sum(turns) for by_move in menu.work for turns in by_move)
        self._capacity = max(menu.capacity(*choice) for choice in menu.choices)
        self._roles = list(dict.fromkeys(role for _, role in menu.plans))
        self._actions = np.eye(len(menu.moves) + 1).tolist()
        self.decisions: list[Decision] | None = None
        """Where the executor's decisions are noted, in training."""

    @classmethod
    def of(cls, checkpoint: SavedRouter, blind: bool, seed: int) -> Policy:
        learned = checkpoint.task_only if blind else checkpoint.router
        planner, executor = np.array(learned.planner), [np.array(part) for part in learned.executor]
        drawn, chances = seed if learned.sampled else None, np.array(checkpoint.chances)
        router = cls(checkpoint.menu, chances, planner, executor, blind, drawn, learned.embeds_below)
        return WithFallback(router, checkpoint.fallbacks) if checkpoint.fallbacks and not blind else router

    def embeds(self, scheduler: Scheduler, now: float) -> bool:
        return self._embeds_below is None or scheduler.watcher.rate(now) < self._embeds_below * self._capacity

    def plan(self, request: Request) -> int:
        if request.features is None:
            request.chances = self._chance_weights[-1].reshape(len(self._menu.plans), -1)
        elif request.chances is None:
            request.chances = chances(self._chance_weights, request.features).reshape(
                len(self._menu.plans), -1
            )
        return (
            self._choose(planner_inputs(request) @ self._planner, request, -1)
            if len(self._menu.plans) > 1
            else 0
        )

    def move(self, request: Request, scheduler: Scheduler, now: float) -> int | None:
        outlooks = (
            {} if self._blind else {model: scheduler.outlook(model, now) for model in self._menu.endpoints}
        )
        rows, turn = self._rows(request, scheduler, outlooks, now), len(request.moves)
        allowed = [True] * len(rows) if self._blind else sensible(request, scheduler, outlooks, now)
        logits = np.where(allowed, networks.forward(self._executor, rows)[:, 0], -np.inf)
        taken = self._choose(logits, request, turn)
        if self.decisions is not None:
            spent = 1 - request.left(now) / request.budget
            self.decisions.append(Decision(request, rows, allowed, taken, turn, spent))
        return taken if taken < len(self._menu.moves) else None

    def _choose(self, logits: Features, request: Request, turn: int) -> int:
        if self._luck is not None:
            logits = logits + self._luck[(int(request.arrival * 1e6) + turn) % _LUCK, : len(logits)]
        return int(logits.argmax())

    def _rows(
        self, request: Request, scheduler: Scheduler, outlooks: dict[str, Outlook], now: float
    ) -> Features:
        """A row for each move, and a last one for declining."""
        assert request.plan is not None
        assert request.chances is not None
        menu, turn = self._menu, len(request.moves)
        odds = request.chances[request.plan].tolist()
        rate, best, rows = scheduler.watcher.rate(now), max(odds), []
        for move, (model, _) in enumerate(menu.moves):
            work, chance = scheduler.work_left(request, move), odds[move]
            load = (
                [0.0] * _OF_LOAD
                if self._blind
                else self._load(request, scheduler, move, outlooks[model], now, rate)
            )
            promise = chance * (1 if self._blind else load[0])
            changes = bool(turn) and move != request.moves[-1]
            cost = log(work / self._quickest)
            rows.append([promise, chance, 2 * (chance - best), cost / 2, chance * cost / 2, changes, *load])
        turns = len(menu.work[request.plan][0])
        shared = [
            1.0,
            max(row[_PROMISE] for row in rows),
            2 * best - 1,
            turn / turns,
            turn == turns - 1,
            0,
            0,
            0,
        ]
        if not self._blind:
            shared[5:] = (
                _ratio(rate * self._quickest + 0.05, 0.5),
                _ratio(request.left(now), menu.budget.middle),
                log1p(min(outlook.wait for outlook in outlooks.values()) / self._quickest) / 2,
            )
        shared.append(request.features is None)
        shared += [role == menu.plans[request.plan][1] for role in self._roles]
        rows.append([0.0] * (_OF_TASK + _OF_LOAD))
        return np.array([row + shared + action for row, action in zip(rows, self._actions, strict=True)])

    def _load(
        self, request: Request, scheduler: Scheduler, move: int, outlook: Outlook, now: float, rate: float
    ) -> list[float]:
        reading, work = outlook.reading, scheduler.work_left(request, move)
        room = _ratio(request.left(now), scheduler.finish(request, move, outlook))
        usual = self._menu.inter_token[outlook.lane.model]
        return [
            (1 + tanh(5 * room)) / 2,
            room,
            _ratio(rate * work + 0.05, 1),
            min(rate * work, 4) / 2,
            log1p(outlook.wait / work),
            min(outlook.slowness - 1, 2),
            log1p(reading.queue_depth + reading.running),
            log1p((reading.time_to_first_token or 0) / work) / 2,
            _ratio(reading.inter_token_latency or usual, usual),
            log1p((reading.end_to_end_latency or 0) / request.budget),
        ]


def planner_inputs(request: Request) -> Features:
    """A query that was not embedded has a bias of its own."""
    if request.features is None:
        return np.append(np.zeros(WIDTH), (0.0, 1.0))
    return np.append(request.features, (1.0, 0.0))


def untrained(menu: Menu, draw: np.random.Generator) -> tuple[Features, Weights]:
    """A planner with no preference, and an executor that leans towards the most promising action."""
    roles = len({role for _, role in menu.plans})
    executor = networks.network(_OF_TASK + _OF_LOAD + _SHARED + roles + len(menu.moves) + 1, 1, draw)
    executor[2][_PROMISE] = 4.0
    return np.zeros((WIDTH + 2, len(menu.plans))), executor


def _ratio(value: float, usual: float) -> float:
    """Half the logarithm, within bounds, so that no input is far outside what training saw."""
    return log(min(max(value / usual, 0.05), 20)) / 2
