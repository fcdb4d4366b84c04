"""Which runs have read which blocks."""

from collections import defaultdict

import sqlalchemy as sa

from appliance.store.store import Store
from appliance.store.tables import reads


def bundles(store: Store, but_by: str) -> list[str]:
    """The bundles that any other run has read."""
    query = sa.select(reads.c.name, reads.c.version).where(reads.c.run_id != but_by).distinct()
    with store.engine.begin() as db:
        return [f"{name}/{version}" for name, version in db.execute(query)]


def by_run(store: Store, ref: str, but_by: str) -> dict[str, list[int]]:
    """The blocks of a bundle that each other run has read."""
    (name, version), r, found = ref.split("/"), reads.c, defaultdict(list)
    query = sa.select(r.run_id, r.block).where(r.name == name, r.version == version, r.run_id != but_by)
    with store.engine.begin() as db:
        for run_id, block in db.execute(query):
            found[run_id].append(block)
    return found
