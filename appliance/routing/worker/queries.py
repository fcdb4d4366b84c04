"""Queries as the router sees them. These vectors are as private as their text, so they stay in memory."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from appliance.routing.model.queries import Features, projected
from appliance.routing.worker.async_client import AsyncClient
from appliance.routing.worker.task import Task
from appliance.routing.worker.trials import patiently
from appliance.schema.job import EMBED_BATCH, Pin


async def features_of(task: Task, line: AsyncClient, embedder: Pin, blocks: Sequence[int]) -> Features:
    texts, parts = [task.query(item) for item in task.items(blocks)], []
    for start in range(0, len(texts), EMBED_BATCH):
        batch = texts[start : start + EMBED_BATCH]
        vectors, _ = await patiently(partial(line.embed, embedder.endpoints[0], embedder, batch))
        parts.append(projected(np.array(vectors)))
    return np.concatenate(parts)
