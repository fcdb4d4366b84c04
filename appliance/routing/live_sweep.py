"""The live half of a sweep. Each run under load is kept as it ends, so that a kill repeats only one."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Literal, TypeVar

import numpy as np

from appliance.routing import derived
from appliance.routing.measuring import Watch
from appliance.routing.model.scheduler import Ending, Policy, Request
from appliance.routing.model.table import Table, timing_of
from appliance.routing.model.watcher import Reading
from appliance.routing.permit import Permit
from appliance.routing.schema.router import SavedRouter
from appliance.routing.schema.sweep import MixedPaths
from appliance.routing.setup import Setup
from appliance.routing.worker.async_client import AsyncClient
from appliance.routing.worker.live import Live, open_loop, warm_up
from appliance.routing.worker.trials import along
from appliance.routing.worker.workload import Workload, no_text
from appliance.schema.base import Frozen, digest
from appliance.schema.run import Progress

T = TypeVar("T")

_NOTABLE_LAG = 0.25


class _Outcome(Frozen):
    plan: int | None
    moves: list[int]
    met: Reading | None
    ending: Ending | None
    seconds: float
    tokens: int
    right: bool


class _LiveRun(Frozen):
    format: Literal[1] = 1
    outcomes: tuple[_Outcome, ...]
    lag: float


class LiveSweep:
    def __init__(self, setup: Setup, checkpoint: SavedRouter, permit: Permit, blocks: Sequence[int]) -> None:
        self._store, self._setup, self._checkpoint, self._permit = setup.store, setup, checkpoint, permit
        self._menu, self._blocks, self._lag = checkpoint.menu, blocks, 0.0

    @property
    def notices(self) -> list[str]:
        late = f"This machine sent a request {self._lag:.1f} s after its time, which is part of its latency."
        return [late] if self._lag > _NOTABLE_LAG else []

    def run(self, policy: Policy, name: str, requests: Sequence[Request]) -> list[Request]:
        manifest, load = self._setup.manifest, [(one.arrival, one.budget, one.item) for one in requests]
        file = f"stretches/{digest([self._permit.token, self._checkpoint, name, load])[:32]}.json"

        async def send(workload: Workload, client: AsyncClient) -> _LiveRun:
            items = workload.items(self._blocks)
            live = Live(workload, client, self._setup.embedder, self._menu, policy)
            replies, lag = await open_loop(live, requests, items)
            # Only now, since a judge or a sandbox would add to the load.
            for request, reply in zip(requests, replies, strict=True):
                score = workload.graded(items[request.item], reply)[0] if request.ending == "answered" else 0
                request.right = score >= self._setup.spec.benchmark.right_from
            outcomes = (_Outcome.model_validate(request, from_attributes=True) for request in requests)
            return _LiveRun(outcomes=tuple(outcomes), lag=lag)

        kept = derived.load(self._store, manifest, _LiveRun, derived.prefix(manifest) + file)
        if kept is None:
            derived.keep(self._store, manifest, file, kept := self._on_ollama(send))
        self._lag = max(self._lag, kept.lag)
        return [
            replace(asked, **dict(outcome)) for asked, outcome in zip(requests, kept.outcomes, strict=True)
        ]

    def mixed_paths(self, table: Table, count: int, watch: Watch) -> MixedPaths | None:
        """Random paths that no arm measured, beside what the simulator makes of them."""
        menu, draw = self._menu, np.random.default_rng(0)
        plans = [plan for plan, by_move in enumerate(menu.work) if len(by_move[0]) > 1 and len(by_move) > 1]
        if not plans or not count:
            return None
        paths: list[tuple[int, int, list[int]]] = []
        while len(paths) < count:
            plan = int(draw.choice(plans))
            moves = draw.integers(len(menu.moves), size=len(menu.work[plan][0])).tolist()
            if len(set(moves)) > 1:
                paths.append((len(paths) % len(table), plan, moves))

        async def send(workload: Workload, client: AsyncClient) -> list[tuple[float, float]]:
            items = workload.items(self._blocks)
            ways = [
                (items[item], *menu.plans[plan], [menu.moves[m] for m in moves])
                for item, plan, moves in paths
            ]
            return await along(workload, client, ways)

        watch(Progress(stage="trying mixed paths"))
        tried = self._on_ollama(send)
        foreseen = sum(
            timing_of(table.trials[item][plan][move], turn).seconds
            for item, plan, moves in paths
            for turn, move in enumerate(moves)
        )
        return MixedPaths(
            paths=count,
            live=fmean(score >= self._setup.spec.benchmark.right_from for score, _ in tried),
            simulated=fmean(table.outcome(*path)[0] for path in paths),
            seconds_error=foreseen / sum(seconds for _, seconds in tried) - 1,
        )

    def _on_ollama(self, send: Callable[[Workload, AsyncClient], Awaitable[T]]) -> T:
        setup = self._setup

        async def warmed(workload: Workload) -> T:
            async with setup.client() as client:
                await warm_up(workload, client, setup.embedder, self._menu)
                return await send(workload, client)

        self._permit.check()
        with no_text():
            setup.confirm_models()
            result = asyncio.run(warmed(setup.workload()))
            setup.confirm_models()
        return result
