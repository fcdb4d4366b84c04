"""Measuring arms on an idle server, one request at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from appliance.evalsets.item import Item
from appliance.ollama.client import PASSING
from appliance.ollama.reply import Reply
from appliance.routing.model.queries import Features, projected
from appliance.routing.schema.trial import Timing, Trial
from appliance.routing.worker.async_client import AsyncClient
from appliance.routing.worker.workload import Move, Workload
from appliance.schema.base import digest
from appliance.schema.failure import Failed
from appliance.schema.job import EMBED_BATCH, Pin
from appliance.schema.reasoning import TURNS, Expertise, Topology

T = TypeVar("T")

_PAUSES = (0.2, 1.0, 5.0)

GREETING = Item("Hello.", extra='{"cue": "", "options": 2}')
"""Loads a model, and puts the start of the prompt into its cache. `extra` is what an lm-eval task reads."""


async def patiently(send: Callable[[], Awaitable[T]]) -> T:
    for pause in _PAUSES:
        try:
            return await send()
        except Failed as error:
            if error.failure not in PASSING:
                raise
        await asyncio.sleep(pause)
    return await send()


async def features_of(
    workload: Workload, client: AsyncClient, embedder: Pin, blocks: Sequence[int]
) -> Features:
    """These vectors are as private as their text, so they stay in memory."""
    texts, parts = [workload.query(item) for item in workload.items(blocks)], []
    for start in range(0, len(texts), EMBED_BATCH):
        batch = texts[start : start + EMBED_BATCH]
        vectors, _ = await patiently(partial(client.embed, embedder.endpoints[0], embedder, batch))
        parts.append(projected(np.array(vectors)))
    return np.concatenate(parts)


async def first_turn(
    workload: Workload, client: AsyncClient, endpoint: str, move: Move, role: Expertise, item: Item
) -> Timing:
    return await patiently(
        lambda: workload.begin(item, "chain_of_thought", role).step(client, endpoint, move)
    )


async def trials(
    workload: Workload,
    client: AsyncClient,
    move: Move,
    role: Expertise,
    topologies: Sequence[Topology],
    blocks: Sequence[int],
) -> dict[Topology, dict[int, list[Trial]]]:
    """The items take each turn in a row. So, as under load, no turn finds its own question in the cache.

    Topologies that begin with the same request share it.
    """
    items, endpoint = workload.items(blocks), workload.pins[move[0]].endpoints[0]
    stop = workload.builders[move].decoding.stop
    heard: dict[str, tuple[Reply, Timing]] = {}
    finished = []
    await first_turn(workload, client, endpoint, move, role, GREETING)
    for topology in topologies:
        attempts = [(item, workload.begin(item, topology, role), list[Timing]()) for item in items]
        for _ in TURNS[topology]:
            for _, attempt, timings in attempts:
                if attempt.deliberation.done:
                    continue
                body = attempt.body(move)
                if (key := digest(body)) not in heard:
                    heard[key] = await patiently(partial(client.chat, endpoint, body, stop))
                attempt.hear(move, heard[key][0])
                timings.append(heard[key][1])
        finished += [(topology, *each) for each in attempts]
    # Last, since a judge or a sandbox would take time, and a judge the cache, from the model.
    found: dict[Topology, dict[int, list[Trial]]] = {topology: {} for topology in topologies}
    for topology, item, attempt, timings in finished:
        score, answered = workload.graded(item, attempt.reply)
        trial = Trial(score=score, answered=answered, turns=tuple(timings))
        found[topology].setdefault(item.block, []).append(trial)
    return found


async def along(
    workload: Workload, client: AsyncClient, ways: Sequence[tuple[Item, Topology, Expertise, Sequence[Move]]]
) -> list[tuple[float, float]]:
    """The score and the seconds of each item, with a move given for each turn. They take turns as above."""
    attempts = [workload.begin(item, topology, role) for item, topology, role, _ in ways]
    seconds = [0.0] * len(ways)
    while waiting := [at for at, attempt in enumerate(attempts) if not attempt.deliberation.done]:
        for at in sorted(waiting, key=lambda each: ways[each][2]):
            move = ways[at][3][attempts[at].deliberation.turn]
            step = partial(attempts[at].step, client, workload.pins[move[0]].endpoints[0], move)
            seconds[at] += (await patiently(step)).seconds
    scores = [workload.graded(way[0], attempt.reply)[0] for way, attempt in zip(ways, attempts, strict=True)]
    return list(zip(scores, seconds, strict=True))
