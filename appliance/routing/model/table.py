"""Measured trials, laid out for the simulator, and the traffic that is drawn from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from appliance.routing.model.queries import Features
from appliance.routing.model.scheduler import Request
from appliance.routing.schema.router import Arm, ArmResult, Menu
from appliance.routing.schema.spec import Budgets
from appliance.routing.schema.trial import Timing, Trial
from appliance.schema.reasoning import TURNS

_IDLE, _OVERLOAD, _RATES = 0.2, 2.0, 6
_LEAST = 1e-6


@dataclass(frozen=True, repr=False)
class Table:
    trials: list[list[list[Trial]]]
    """By item, plan and move."""
    right: NDArray[np.bool_]
    """Likewise."""
    blocks: NDArray[np.int64]
    features: Features

    @classmethod
    def of(
        cls,
        menu: Menu,
        trials: Mapping[Arm, Sequence[Trial]],
        blocks: Sequence[int],
        features: Features,
        right_from: float,
    ) -> "Table":
        arms = [[menu.arm(plan, move) for move in range(len(menu.moves))] for plan in range(len(menu.plans))]
        laid = [[[trials[arm][item] for arm in row] for row in arms] for item in range(len(blocks))]
        scores = np.array([[[trial.score for trial in row] for row in item] for item in laid])
        return cls(laid, scores >= right_from, np.array(blocks), features)

    def __len__(self) -> int:
        return len(self.trials)

    def within(self, blocks: Sequence[int]) -> "Table":
        items = np.flatnonzero(np.isin(self.blocks, blocks))
        return Table(
            [self.trials[at] for at in items], self.right[items], self.blocks[items], self.features[items]
        )

    def outcome(self, item: int, plan: int, moves: Sequence[int]) -> tuple[bool, bool]:
        """Whether a path is right, and whether it gives an answer at all.

        Arms are measured whole. A path that mixes them is right only if all that it draws on are, so that
        a router cannot earn a dear arm's score by paying for one of its turns.
        """
        right = all(self.right[item, plan, move] for move in moves)
        return right, right or self.trials[item][plan][moves[-1]].answered

    def results(self, menu: Menu) -> list[ArmResult]:
        return [
            ArmResult(
                arm=str(menu.arm(plan, move)),
                accuracy=float(self.right[:, plan, move].mean()),
                seconds=sum(menu.work[plan][move]),
                tokens=fmean(sum(turn.tokens for turn in item[plan][move].turns) for item in self.trials),
            )
            for plan, move in menu.choices
        ]


def timing_of(trial: Trial, turn: int) -> Timing:
    """A trial that overflowed the context has fewer turns than its topology."""
    return trial.turns[min(turn, len(trial.turns) - 1)]


def traffic(items: int, rate: float, count: int, budget: Budgets, seed: Sequence[int]) -> list[Request]:
    """Poisson arrivals, fixed before any is answered. Every item comes once before any comes again."""
    draw = np.random.default_rng(seed)
    arrivals = np.cumsum(draw.exponential(1 / rate, count))
    budgets = np.exp(draw.uniform(np.log(budget.low), np.log(budget.high), count))
    order = np.concatenate([draw.permutation(items) for _ in range(-(-count // items))])
    return [Request(*each) for each in zip(arrivals.tolist(), budgets.tolist(), order.tolist(), strict=False)]


def usual_rates(menu: Menu, table: Table) -> tuple[float, ...]:
    """From a fifth of what the most accurate arm can serve to twice what the quickest can."""
    best = max(menu.choices, key=lambda choice: table.right[:, choice[0], choice[1]].mean())
    most = max(menu.capacity(*choice) for choice in menu.choices)
    return tuple(
        float(f"{rate:.2g}") for rate in np.geomspace(_IDLE * menu.capacity(*best), _OVERLOAD * most, _RATES)
    )


def usual_costs(
    trials: Mapping[Arm, Sequence[Trial]], arms: Sequence[Sequence[Arm]]
) -> tuple[tuple[tuple[tuple[float, ...], ...], ...], dict[str, float]]:
    """A menu's `work` and `inter_token`. `arms` is by plan and move."""

    def work(arm: Arm) -> tuple[float, ...]:
        turns = range(len(TURNS[arm.topology]))
        return tuple(
            max(fmean(timing_of(one, turn).seconds for one in trials[arm]), _LEAST) for turn in turns
        )

    def inter_token(model: str) -> float:
        turns = [turn for arm in trials if arm.model == model for one in trials[arm] for turn in one.turns]
        return max(sum(turn.write for turn in turns) / max(sum(turn.written for turn in turns), 1), _LEAST)

    return tuple(tuple(map(work, row)) for row in arms), {
        arm.model: inter_token(arm.model) for arm in arms[0]
    }
