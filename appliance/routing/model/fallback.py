"""At loads where the learnt router has no clear lead in the simulator, the best fixed arm serves.

The simulator is kinder than Ollama to a second model and to the embedder, so a small lead is none.
"""

from collections.abc import Callable, Sequence
from math import log
from statistics import fmean
from weakref import WeakKeyDictionary

from appliance.routing.model.baselines import LeastQueue, fixed_arms
from appliance.routing.model.scheduler import Policy, Request, Scheduler
from appliance.routing.model.simulator import simulate
from appliance.routing.model.table import Table, traffic
from appliance.routing.schema.router import FixedArm, Menu

_LEAST_LEAD = 0.02
_CHOOSING, _SEEDS, _FINALISTS = 3, 3, 3


class WithFallback:
    """`levels` has, for each rate of training, the arm that serves near it, or None for the router."""

    def __init__(self, router: Policy, levels: Sequence[tuple[float, FixedArm | None]]) -> None:
        self._router = self._now = router
        self._levels = [
            (rate, LeastQueue("", arm.plan, (arm.move,), arm.margin) if arm else router)
            for rate, arm in levels
        ]
        self._served_by = WeakKeyDictionary[Request, Policy]()

    def embeds(self, scheduler: Scheduler, now: float) -> bool:
        rate = max(scheduler.watcher.rate(now), 1e-9)
        self._now = min(self._levels, key=lambda level: abs(log(level[0] / rate)))[1]
        return self._now.embeds(scheduler, now)

    def plan(self, request: Request) -> int:
        # A request that is not embedded is planned at once, before another arrives.
        self._served_by[request] = self._now if request.features is None else self._router
        return self._served_by[request].plan(request)

    def move(self, request: Request, scheduler: Scheduler, now: float) -> int | None:
        return self._served_by[request].move(request, scheduler, now)


def fallbacks(
    menu: Menu,
    tables: Sequence[Table],
    router: Callable[[int], Policy],
    rates: Sequence[float],
    requests: int,
    punctual: bool,
) -> tuple[tuple[float, FixedArm | None], ...]:
    """`router` gives one for a seed. Where it must be `punctual`, an arm may not be late more often."""

    def played(policy: Callable[[int], Policy], level: int, seeds: int) -> tuple[float, float]:
        """The shares that are right and on time, and on time."""
        met = [
            request
            for seed in range(seeds)
            for table in tables
            for asked in [traffic(len(table), rates[level], requests, menu.budget, (_CHOOSING, seed, level))]
            for request in simulate(menu, table, policy(seed), asked)
        ]
        return fmean(one.on_time and one.right for one in met), fmean(one.on_time for one in met)

    def at(level: int) -> FixedArm | None:
        def share(arm: LeastQueue, seeds: int = _SEEDS) -> tuple[float, float]:
            return played(lambda _: arm, level, seeds)

        ranked = sorted(fixed_arms(menu), key=lambda arm: share(arm, 1), reverse=True)
        best = max(ranked[:_FINALISTS], key=share)
        (right, on_time), own = share(best), played(router, level, _SEEDS)
        if own[0] - right >= _LEAST_LEAD or (punctual and on_time < own[1]):
            return None
        return FixedArm(plan=best.topology, move=best.moves[0], margin=best.margin)

    return tuple((rate, at(level)) for level, rate in enumerate(rates))
