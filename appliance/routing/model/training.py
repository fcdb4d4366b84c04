"""Training in the simulator: the planner by REINFORCE, the executor by actor-critic.

By its own reward alone, each request would take the best model that its budget can wait for, and leave the
queue to those behind it. So it also pays a toll for its work: what the others would have earned in that time.
"""

from collections.abc import Callable, Sequence
from itertools import product
from math import log, log1p
from statistics import fmean
from typing import NamedTuple

import numpy as np

from appliance.routing.model import networks
from appliance.routing.model.queries import WIDTH, Features, fit_chances
from appliance.routing.model.reward import earned, next_multiplier
from appliance.routing.model.router import Decision, Router, planner_inputs, untrained
from appliance.routing.model.scheduler import Request, Scheduler
from appliance.routing.model.simulator import simulate
from appliance.routing.model.table import Table, traffic
from appliance.routing.schema.router import Learned, Menu, Validation
from appliance.routing.schema.spec import Training

_VALIDATE_EVERY = 10
_STEPS = 4
_STEP_SIZE = 0.01
_EXPLORING = 0.02
_PLANNER_DECAY = 0.05
"""Of the weights on the embedding, a round. A few hundred items are easy to learn by heart."""
_FASTER = 1.2
_TOLL_EVERY, _TOLL_STEP = 4, 0.25
_EMBEDS_BELOW = (None, 0.7, 0.3)
"""It learns with each, round about, and validation picks one."""
_TRAINING, _VALIDATING = 0, 1


class Trainer:
    """Learns from `table`, and stops by `validation`. It is given no other item."""

    def __init__(
        self,
        menu: Menu,
        table: Table,
        validation: Table,
        rates: Sequence[float],
        settings: Training,
        on_time: float | None,
    ) -> None:
        self.menu, self.table, self.validation = menu, table, validation
        self.rates, self.settings, self.on_time = rates, settings, on_time
        right = table.right.reshape(len(table), -1).astype(float)
        self.chances, unseen = fit_chances(table.features, right, table.blocks)
        self.unseen_chances = unseen.reshape(table.right.shape)

    def train(self, blind: bool, told: Callable[[int], None] = lambda _: None) -> Learned:
        """The latest router that validation cannot tell from the best. `told` gets each round's number."""
        learner, settings = _Learner(self, blind), self.settings
        history: list[_Check] = []
        for number in range(1, settings.rounds + 1):
            told(number)
            learner.learn(number)
            if number % _VALIDATE_EVERY == 0 or number == settings.rounds:
                ways = product((False, True), (None,) if blind else _EMBEDS_BELOW)
                history.append(max((learner.validated(number, *way) for way in ways), key=self._merit))
                if number - max(history, key=self._merit).result.round >= settings.patience * _VALIDATE_EVERY:
                    break
        best = max(history, key=self._merit)
        kept = next(check for check in reversed(history) if self._as_good(check, best))
        return kept.learned.model_copy(update={"history": tuple(check.result for check in history)})

    def _merit(self, check: "_Check") -> tuple[float, float]:
        """Meeting the target comes first."""
        return min(check.result.on_time - (self.on_time or 0), 0), check.result.reward

    def _as_good(self, check: "_Check", best: "_Check") -> bool:
        """Within a standard error. On a few dozen items, the very best round is mostly the luckiest."""
        gaps = best.by_block - check.by_block
        return self._merit(check)[0] >= self._merit(best)[0] and gaps.mean() <= gaps.std() / len(gaps) ** 0.5


class _Check(NamedTuple):
    learned: Learned
    by_block: Features
    """The mean reward."""

    @property
    def result(self) -> Validation:
        return self.learned.best


class _Sample(NamedTuple):
    gain: float
    """The request's reward, less the price of lateness and its toll."""
    state: list[float]
    """What was so when it arrived. The critic is for training alone, so it may know the rate and the item."""


class _Learner:
    def __init__(self, trainer: Trainer, blind: bool) -> None:
        self._trainer, self._blind, menu = trainer, blind, trainer.menu
        self._draw = np.random.default_rng(trainer.settings.seed)
        self.planner, self.executor = untrained(menu, self._draw)
        known = 2 * len(menu.endpoints) + len(trainer.rates) + len(menu.choices) + 1
        self._critic = networks.network(known + len(menu.plans) + 2, 1, self._draw)
        self._optimisers = [networks.Adam(part) for part in ([self.planner], self.executor, self._critic)]
        self._tolls = [0.0] * len(trainer.rates)
        self._multiplier = 0.0

    def learn(self, number: int) -> None:
        trainer, router = self._trainer, self._exploring(number)
        router.decisions, samples = [], dict[Request, _Sample]()
        for level in range(len(trainer.rates)):
            samples |= self._episode(router, level, number)
        size = _STEP_SIZE * (1 - 0.9 * number / trainer.settings.rounds)
        if router.decisions:
            self._update_planner(samples, size)
            self._update_executor(router.decisions, samples, size)
        on_time = fmean(request.on_time for request in samples)
        self._multiplier = next_multiplier(self._multiplier, on_time, trainer.on_time)

    def validated(self, number: int, sampled: bool, embeds_below: float | None) -> _Check:
        """On the same traffic every time."""
        trainer, requests = self._trainer, list[Request]()
        router = self._router(0 if sampled else None, embeds_below)
        for level in range(len(trainer.rates)):
            asked = self._traffic(trainer.validation, level, _VALIDATING, 0)
            requests += simulate(trainer.menu, trainer.validation, router, asked)
        result = Validation(
            round=number,
            reward=fmean(map(earned, requests)),
            on_time=fmean(request.on_time for request in requests),
            right_on_time=fmean(request.on_time and request.right for request in requests),
            multiplier=self._multiplier,
        )
        learned = Learned(
            planner=self.planner.tolist(),
            executor=tuple(part.tolist() for part in self.executor),
            sampled=sampled,
            embeds_below=embeds_below,
            best=result,
            history=(),
        )
        block = np.unique(trainer.validation.blocks[[r.item for r in requests]], return_inverse=True)[1]
        return _Check(learned, np.bincount(block, list(map(earned, requests))) / np.bincount(block))

    def _exploring(self, number: int) -> Router:
        return self._router(number, _EMBEDS_BELOW[number % len(_EMBEDS_BELOW)])

    def _router(self, seed: int | None, embeds_below: float | None) -> Router:
        trainer = self._trainer
        return Router(
            trainer.menu, trainer.chances, self.planner, self.executor, self._blind, seed, embeds_below
        )

    def _traffic(self, table: Table, level: int, purpose: int, number: int) -> list[Request]:
        trainer = self._trainer
        seed = (purpose, trainer.settings.seed, number, level)
        asked = traffic(
            len(table), trainer.rates[level], trainer.settings.requests, trainer.menu.budget, seed
        )
        for request in asked if purpose == _TRAINING else ():
            request.chances = trainer.unseen_chances[request.item]
        return asked

    def _worth(self, request: Request) -> float:
        return earned(request) - self._multiplier * (not request.on_time)

    def _episode(self, router: Router, level: int, number: int) -> dict[Request, _Sample]:
        trainer, loads = self._trainer, list[list[float]]()
        menu, table = trainer.menu, trainer.table
        requests = self._traffic(table, level, _TRAINING, number)
        simulate(menu, table, router, requests, lambda scheduler, now: loads.append(_load(scheduler, now)))
        if (number - 1) % _TOLL_EVERY == 0:
            # What a second of work costs shows in the same traffic, with the same luck, on a faster server.
            again = self._traffic(table, level, _TRAINING, number)
            simulate(menu, table, self._exploring(number), again, speed=_FASTER)
            gained = sum(map(self._worth, again)) - sum(map(self._worth, requests))
            saved = sum(request.work for request in requests) * (1 - 1 / _FASTER)
            step = max(_TOLL_STEP, 1 / number)
            self._tolls[level] += step * (gained / max(saved, 1e-9) - self._tolls[level])
        toll, rate = max(self._tolls[level], 0), np.eye(len(trainer.rates))[level].tolist()
        return {
            request: _Sample(
                self._worth(request) - toll * request.work,
                [*load, *rate, *table.right[request.item].flat, log(request.budget / menu.budget.middle)],
            )
            for request, load in zip(requests, loads, strict=True)
        }

    def _update_planner(self, samples: dict[Request, _Sample], size: float) -> None:
        if self.planner.shape[1] == 1:
            return
        planned = [request for request in samples if request.plan is not None]
        inputs, taken = np.array(list(map(planner_inputs, planned))), np.array([r.plan for r in planned])
        states, gains = (np.array([getattr(samples[r], part) for r in planned]) for part in ("state", "gain"))
        advantages = networks.normalised(gains - states @ np.linalg.lstsq(states, gains, rcond=None)[0])
        gradient = networks.reinforce_loss(
            self.planner, inputs, taken, advantages, _EXPLORING * size / _STEP_SIZE
        )[1]
        self._optimisers[0].step([gradient], 2 * _STEPS * size)
        self.planner[:WIDTH] *= 1 - _PLANNER_DECAY

    def _update_executor(
        self, decisions: Sequence[Decision], samples: dict[Request, _Sample], size: float
    ) -> None:
        plans = np.eye(self.planner.shape[1]).tolist()
        states = np.array(
            [[*samples[d.request].state, *plans[d.request.plan or 0], d.turn, d.spent] for d in decisions]
        )
        gains = np.array([[samples[decision.request].gain] for decision in decisions])
        for _ in range(2 * _STEPS):
            self._optimisers[2].step(networks.critic_loss(self._critic, states, gains)[1], 2 * _STEP_SIZE)
        advantages = networks.normalised((gains - networks.forward(self._critic, states))[:, 0])
        rows, taken = np.array([d.rows for d in decisions]), np.array([d.taken for d in decisions])
        allowed = np.array([decision.allowed for decision in decisions])
        then = networks.action_logs(self.executor, rows, allowed)[np.arange(len(taken)), taken]
        for _ in range(_STEPS):
            gradient = networks.actor_loss(
                self.executor, rows, allowed, taken, then, advantages, _EXPLORING * size / _STEP_SIZE
            )[1]
            self._optimisers[1].step(gradient, size)


def _load(scheduler: Scheduler, now: float) -> list[float]:
    outlooks = [scheduler.outlook(model, now) for model in scheduler.menu.endpoints]
    return [
        part
        for one in outlooks
        for part in (log1p(one.wait / scheduler.menu.budget.middle), one.slowness - 1)
    ]
