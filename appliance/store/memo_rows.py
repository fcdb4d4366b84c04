"""Small values by key: those that must come out the same when a run is replayed, and notes of work done."""

import json

import sqlalchemy as sa

from appliance.store.database import insert_new
from appliance.store.store import Store
from appliance.store.tables import memos


def recall(store: Store, key: str) -> str | None:
    with store.engine.begin() as db:
        value: str | None = db.scalar(sa.select(memos.c.value).where(memos.c.key == key))
    return None if value is None else str(json.loads(value))


def remember(store: Store, key: str, value: str) -> None:
    """The first value stays. As JSON, any text comes back from either database as it was."""
    if store.read_only:
        return
    with store.engine.begin() as db:
        insert_new(db, memos, [{"key": key, "value": json.dumps(value)}])


def under(store: Store, prefix: str) -> dict[str, str]:
    """The values whose keys start with `prefix`, by the rest of the key."""
    query = memos.select().where(sa.func.substr(memos.c.key, 1, len(prefix)) == prefix)
    with store.engine.begin() as db:
        return {row.key.removeprefix(prefix): json.loads(row.value) for row in db.execute(query)}


def forget(store: Store, key: str) -> None:
    with store.engine.begin() as db:
        db.execute(memos.delete().where(memos.c.key == key))


def replace(store: Store, key: str, value: str) -> None:
    """The last value stays."""
    row = {"key": key, "value": json.dumps(value)}
    with store.engine.begin() as db:
        insert_new(db, memos, [row])
        db.execute(memos.update().where(memos.c.key == key).values(row))
