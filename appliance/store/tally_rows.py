"""Tallies, and the jobs that made them."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from appliance.schema.tally import Tally
from appliance.store import tables
from appliance.store.database import insert_new
from appliance.store.store import Store

_TALLY = TypeAdapter(Tally)


class Stored(NamedTuple):
    tally: Tally
    run_id: str
    job_id: str


def stored(store: Store, series: str, blocks: Collection[int]) -> dict[int, Stored]:
    """Those of the blocks that have a tally. `series` is the hash of all else that determines one."""
    t, wanted = tables.tallies.c, set(blocks)
    query = sa.select(t.block, t.tally, t.run_id, t.job_id).where(
        t.series == series, t.block.between(min(wanted), max(wanted))
    )
    ids: dict[str, str] = {}
    with store.engine.begin() as db:
        return {
            block: Stored(_parsed(text), ids.setdefault(run, run), ids.setdefault(job, job))
            for block, text, run, job in db.execute(query)
            if block in wanted
        }


def _parsed(text: str) -> Tally:
    """What cannot be read becomes a tally of no items, which no worker has signed."""
    try:
        return _TALLY.validate_json(text)
    except ValidationError:
        return Tally()


def save_job(
    store: Store,
    run_id: str,
    job_id: str,
    requests: int,
    attestation: str | None,
    series: str,
    tallies: Mapping[int, Tally],
) -> None:
    """All of a job or none of it. A block that another run has tallied meanwhile keeps that tally."""
    common = {"series": series, "run_id": run_id, "job_id": job_id}
    rows = [
        common | {"block": block, "tally": _TALLY.dump_json(tally, exclude_defaults=True).decode()}
        for block, tally in tallies.items()
    ]
    job = {"id": job_id, "run_id": run_id, "requests": requests, "attestation": attestation}
    with store.engine.begin() as db:
        insert_new(db, tables.jobs, [job])
        insert_new(db, tables.tallies, rows)


def forget(store: Store, series: str, blocks: Collection[int]) -> None:
    """Drop tallies that are about to be replaced. A finished run keeps its own copy."""
    t, listed = tables.tallies.c, list(blocks)
    with store.engine.begin() as db:
        for start in range(0, len(listed), 500):
            db.execute(
                tables.tallies.delete().where(t.series == series, t.block.in_(listed[start : start + 500]))
            )


def requests_spent(store: Store, run_id: str) -> int:
    j = tables.jobs.c
    with store.engine.begin() as db:
        return int(db.scalar(sa.select(sa.func.sum(j.requests)).where(j.run_id == run_id)) or 0)


def attestations(store: Store, job_ids: Collection[str]) -> Iterator[str]:
    """Few are read at a time, since one can list hundreds of blocks."""
    j, ids = tables.jobs.c, sorted(job_ids)
    for start in range(0, len(ids), 25):
        query = sa.select(j.attestation).where(j.id.in_(ids[start : start + 25])).order_by(j.id)
        with store.engine.begin() as db:
            lines = db.scalars(query).all()
        yield from filter(None, lines)
