"""Answering by a policy's choices on real Ollama. `route serve` and a live sweep share this."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from appliance.evalsets.item import Item
from appliance.ollama.reply import Reply
from appliance.ollama.wire import Messages
from appliance.routing.model.queries import projected
from appliance.routing.model.scheduler import Ending, Policy, Request, Scheduler
from appliance.routing.schema.router import Menu
from appliance.routing.worker.async_client import AsyncClient, Listener
from appliance.routing.worker.hosts import loaded
from appliance.routing.worker.trials import GREETING, first_turn, patiently
from appliance.routing.worker.workload import Workload
from appliance.schema.failure import Failed
from appliance.schema.grant import full_name
from appliance.schema.job import Pin


class Live:
    """Its clock, on which requests arrive, starts when it is made."""

    def __init__(
        self, workload: Workload, client: AsyncClient, embedder: Pin, menu: Menu, policy: Policy
    ) -> None:
        self._workload, self._client, self._embedder, self._menu, self._policy = (
            workload,
            client,
            embedder,
            menu,
            policy,
        )
        self._began = time.monotonic()
        self.scheduler = Scheduler(menu, 0.0)

    def now(self) -> float:
        return time.monotonic() - self._began

    async def answer(
        self, request: Request, item: Item, earlier: Messages = (), listener: Listener | None = None
    ) -> Reply:
        """Fills in the request. The reply is empty unless it ends as answered."""
        self.scheduler.watcher.arrived(self.now())
        ending: Ending = "cancelled"
        reply = None
        with suppress(TimeoutError):
            async with asyncio.timeout(self.scheduler.until(request) - self.now()):
                reply = await self._answer(request, item, earlier, listener)
                ending = "answered" if reply else "declined"
        request.ending, request.seconds = ending, self.now() - request.arrival
        return reply or Reply()

    async def _answer(
        self, request: Request, item: Item, earlier: Messages, listener: Listener | None
    ) -> Reply | None:
        menu, scheduler = self._menu, self.scheduler
        if self._policy.embeds(scheduler, self.now()):
            vectors, _ = await self._client.embed(
                menu.embeds_at, self._embedder, [self._workload.query(item)]
            )
            request.features = projected(np.array(vectors[0]))
        request.plan = self._policy.plan(request)
        attempt = self._workload.begin(item, *menu.plans[request.plan], earlier)
        while not attempt.deliberation.done:
            if (move := self._policy.move(request, scheduler, self.now())) is None:
                return None
            ticket, timing = scheduler.send(request, move, self.now()), None
            try:
                timing = await attempt.step(self._client, ticket.lane.endpoint, menu.moves[move], listener)
                request.tokens += timing.tokens
                request.written += timing.written
            finally:
                scheduler.watcher.ended(ticket, self.now(), timing)
        return attempt.reply

    async def note_memory(self) -> None:
        watcher = self.scheduler.watcher
        for endpoint in {lane.endpoint for lane in watcher.lanes}:
            try:
                models = await loaded(self._client, endpoint)
            except Failed:
                models = None
            for lane in (lane for lane in watcher.lanes if lane.endpoint == endpoint):
                size = None if models is None else models.get(full_name(lane.model), {}).get("size", 0)
                watcher.holds(lane, size if isinstance(size, int) else None)


async def warm_up(workload: Workload, client: AsyncClient, embedder: Pin, menu: Menu) -> None:
    """Load every model. It also waits out whatever Ollama is still doing for cancelled requests."""
    strategy, role = menu.moves[0][1], menu.plans[0][1]
    for model, endpoints in menu.endpoints.items():
        for endpoint in endpoints:
            await first_turn(workload, client, endpoint, (model, strategy), role, GREETING)
    await patiently(lambda: client.embed(menu.embeds_at, embedder, [GREETING.input]))


async def open_loop(
    live: Live, requests: Sequence[Request], items: Sequence[Item]
) -> tuple[list[Reply], float]:
    """Send each request at its arrival, whatever has become of the others. Also gives the worst lag.

    A request's time runs from its arrival, so a late start counts against it and hides no queue.
    """
    tasks, lag = [], 0.0
    try:
        async with asyncio.TaskGroup() as group:
            await live.note_memory()
            for request in requests:
                await asyncio.sleep(request.arrival - live.now())
                lag = max(lag, live.now() - request.arrival)
                tasks.append(group.create_task(live.answer(request, items[request.item])))
    except ExceptionGroup as faults:
        raise faults.exceptions[0] from None
    return [task.result() for task in tasks], lag
