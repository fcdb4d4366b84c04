"""Which runs have read which blocks, and which blocks were shown to a person who inspected a run."""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from appliance.schema.manifest import Manifest
from appliance.store.database import insert_new
from appliance.store.store import Store
from appliance.store.tables import reads

_SHOWN = "shown:"
"""Stands before the id of the run that was inspected. No run's own id holds a colon."""


def note(store: Store, run_id: str, manifest: Manifest, blocks: Sequence[int], shown: bool = False) -> None:
    common = {"name": manifest.name, "version": manifest.version, "run_id": _SHOWN * shown + run_id}
    with store.engine.begin() as db:
        for start in range(0, len(blocks), 5000):
            insert_new(db, reads, [{**common, "block": block} for block in blocks[start : start + 5000]])


def bundles(store: Store, shown: bool) -> list[str]:
    query = sa.select(reads.c.name, reads.c.version).where(_of_kind(shown)).distinct()
    with store.engine.begin() as db:
        return [f"{name}/{version}" for name, version in db.execute(query)]


def by_run(store: Store, ref: str, shown: bool) -> dict[str, list[int]]:
    (name, version), r, found = ref.split("/"), reads.c, defaultdict(list)
    query = sa.select(r.run_id, r.block).where(r.name == name, r.version == version, _of_kind(shown))
    with store.engine.begin() as db:
        for run_id, block in db.execute(query):
            found[run_id.removeprefix(_SHOWN)].append(block)
    return found


def _of_kind(shown: bool) -> sa.ColumnElement[bool]:
    marked = reads.c.run_id.startswith(_SHOWN)
    return marked if shown else ~marked
