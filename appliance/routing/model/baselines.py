"""The rules that a router is compared with. None of them waits for the embedder."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import inf

from appliance.routing.model.scheduler import Request, Scheduler
from appliance.routing.model.table import Table, timing_of
from appliance.routing.schema.router import Menu

_MARGINS = (0.0, 1.0, 1.5, 2.5)
"""A rule declines a request whose expected time, times this, is more than it has left."""


class _Rule:
    def embeds(self, scheduler: Scheduler, now: float) -> bool:
        return False


@dataclass
class LeastQueue(_Rule):
    """Of `moves`, the one whose model has the fewest open requests. The first wins a tie.

    With a single move it is a fixed arm.
    """

    name: str
    topology: int
    moves: tuple[int, ...]
    margin: float

    def plan(self, request: Request) -> int:
        return self.topology

    def move(self, request: Request, scheduler: Scheduler, now: float) -> int | None:
        outlooks = {move: scheduler.outlook(scheduler.menu.moves[move][0], now) for move in self.moves}
        move = min(outlooks, key=lambda each: scheduler.watcher.open(outlooks[each].lane))
        hopeless = self.margin and self.margin * scheduler.finish(
            request, move, outlooks[move]
        ) > request.left(now)
        return None if hopeless else move


@dataclass
class Oracle(_Rule):
    """Knows every answer and its time. Takes the quickest arm that is right, and declines if there is none,
    if it is dearer than `dearest` seconds, or if the queue is too long for it."""

    name: str
    table: Table
    menu: Menu
    dearest: float

    def plan(self, request: Request) -> int:
        return self._quickest(request.item)[1]

    def move(self, request: Request, scheduler: Scheduler, now: float) -> int | None:
        seconds, plan, move = self._quickest(request.item)
        if request.moves:
            return move
        outlook = scheduler.outlook(self.menu.moves[move][0], now)
        finish = outlook.wait * len(self.menu.work[plan][move]) + seconds * outlook.slowness
        return move if seconds <= self.dearest and finish <= request.left(now) else None

    def _quickest(self, item: int) -> tuple[float, int, int]:
        def seconds(plan: int, move: int) -> float:
            trial = self.table.trials[item][plan][move]
            return sum(timing_of(trial, turn).seconds for turn in range(len(self.menu.work[plan][move])))

        right = (choice for choice in self.menu.choices if self.table.right[item, *choice])
        return min(((seconds(*choice), *choice) for choice in right), default=(inf, 0, 0))


def fixed_arms(menu: Menu) -> Iterator[LeastQueue]:
    for (plan, move), margin in product(menu.choices, _MARGINS):
        yield LeastQueue(f"{menu.arm(plan, move)}{_declining(margin)}", plan, (move,), margin)


def least_queues(menu: Menu) -> Iterator[LeastQueue]:
    strategies = dict.fromkeys(strategy for _, strategy in menu.moves)
    for plan, strategy, margin, dear_first in product(
        range(len(menu.plans)), strategies, _MARGINS, (True, False)
    ):
        work = {
            move: sum(turns) for move, turns in enumerate(menu.work[plan]) if menu.moves[move][1] == strategy
        }
        moves = tuple(sorted(work, key=work.__getitem__, reverse=dear_first))
        yield LeastQueue(f"ties to {menu.arm(plan, moves[0])}{_declining(margin)}", plan, moves, margin)


def oracles(menu: Menu, table: Table) -> Iterator[Oracle]:
    usual = sorted(sum(menu.work[plan][move]) for plan, move in menu.choices)
    dearest = 4 * usual[-1]
    while dearest > usual[0] / 2:
        yield Oracle(f"up to {dearest:.2g} s of work", table, menu, dearest)
        dearest /= 1.5


def _declining(margin: float) -> str:
    return f", declining below {margin:g} times the expected time" if margin else ""
