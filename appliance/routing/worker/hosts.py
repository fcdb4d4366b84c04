"""Measuring how an endpoint shares itself out, for the simulator."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from itertools import cycle
from statistics import fmean, median
from typing import Any

from appliance.evalsets.item import Item
from appliance.ollama.pinning import by_name
from appliance.routing.schema.trial import Host, Timing
from appliance.routing.worker.async_client import AsyncClient
from appliance.routing.worker.trials import GREETING, first_turn, patiently
from appliance.routing.worker.workload import Workload
from appliance.schema.grant import full_name
from appliance.schema.job import Pin
from appliance.schema.reasoning import Expertise, Strategy

PROBES = 6
_MOST_PASSES = 10

Send = Callable[[Item], Awaitable[Timing]]


def most_requests(models: int) -> int:
    return models * (3 + PROBES) + 1 + PROBES + 4 * PROBES * _MOST_PASSES


async def loaded(client: AsyncClient, endpoint: str) -> dict[str, Mapping[str, Any]]:
    """The models in memory, by full name."""
    return by_name(await client.describe(endpoint, "ps"))


async def measure_host(
    workload: Workload,
    client: AsyncClient,
    endpoint: str,
    embedder: Pin,
    strategy: Strategy,
    roles: Sequence[Expertise],
    slots: int,
    blocks: Sequence[int],
) -> Host:
    items = workload.items(blocks[:PROBES])[:PROBES]
    models = [name for name, pin in workload.pins.items() if endpoint in pin.endpoints]
    senders: dict[str, Send] = {}
    alone: dict[str, list[float]] = {}
    role_change = {}
    for model in models:
        ask = partial(first_turn, workload, client, endpoint, (model, strategy))
        await ask(roles[-1], GREETING)
        if len(roles) > 1:
            cold, warm = await ask(roles[0], GREETING), await ask(roles[0], GREETING)
            role_change[model] = max(cold.read - warm.read, 0)
        senders[model] = partial(ask, roles[0])
        alone[model] = [(await senders[model](item)).seconds for item in items]
    embedding = None
    if endpoint in embedder.endpoints:
        sends = (
            partial(client.embed, endpoint, embedder, [workload.query(item)]) for item in (GREETING, *items)
        )
        timings = [(await patiently(send))[1] for send in sends][1:]
        embedding = Timing(median(t.prepare for t in timings), median(t.read for t in timings), 0)
    in_memory = await loaded(client, endpoint)
    wanted = [*models, *([embedder.name] if embedding else [])]
    resident = all(full_name(name) in in_memory for name in wanted)

    async def crowding(first: str, second: str) -> float:
        one, other = (list(zip(items, alone[model], strict=True)) for model in (first, second))
        # Each keeps to items of its own, or one model's two slots would find each other's in the cache.
        halves = (one[::2], other[1::2]) if first == second else (one, other)
        speed = await _together([(senders[first], halves[0]), (senders[second], halves[1])])
        return min(max(1 / speed - 1, 0), 3)

    by_time = sorted(models, key=lambda model: fmean(alone[model]))
    return Host(
        contention=await crowding(*by_time[-2:]) if len(models) > 1 and resident else 1,
        batching=await crowding(by_time[-1], by_time[-1]) if slots > 1 and models else 1,
        on_cpu=not any(in_memory.get(full_name(model), {}).get("size_vram") for model in models),
        resident=resident,
        role_change=role_change,
        embedding=embedding,
    )


async def _together(callers: Sequence[tuple[Send, Sequence[tuple[Item, float]]]]) -> float:
    """The callers' mean speed beside each other, as a share of their speed alone.

    They stop together, when each has been through its items once or one has had its fill.
    """
    began, stop = time.monotonic(), False
    counts, speeds = [0] * len(callers), [0.0] * len(callers)

    async def call(number: int, send: Send, items: Sequence[tuple[Item, float]]) -> None:
        nonlocal stop
        work = 0.0
        for item, seconds in cycle(items):
            await send(item)
            if stop and counts[number]:
                return
            work, counts[number] = work + seconds, counts[number] + 1
            speeds[number] = work / (time.monotonic() - began)
            through = all(count >= len(own) for count, (_, own) in zip(counts, callers, strict=True))
            if stop := stop or through or counts[number] >= PROBES * _MOST_PASSES - 1:
                return

    await asyncio.gather(*(call(number, *caller) for number, caller in enumerate(callers)))
    return fmean(speeds)
