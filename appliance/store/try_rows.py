"""The comparisons that have had a verdict, and the blocks that each rested on."""

from collections.abc import Callable, Iterator
from typing import Literal

import sqlalchemy as sa

from appliance.schema.base import Frozen
from appliance.store.database import take_turn
from appliance.store.store import Store
from appliance.store.tables import tries
from appliance.store.versioned import read


class Try(Frozen):
    format: Literal[1] = 1
    spans: dict[str, list[tuple[int, int]]]
    """By bundle, each stretch of blocks as its start and stop."""


def number(store: Store, comparison: str, run_id: str, this: Try, counts: Callable[[Try], bool]) -> int:
    """The comparison's number: the one that it has, or else 1 more than the earlier tries that count.

    Runs that ask at once get a number each. `counts` is called outside any transaction.
    """
    counted: dict[str, bool] = {}
    while True:
        with store.engine.begin() as db:
            take_turn(db, "tries")
            if known := db.scalar(sa.select(tries.c.number).where(tries.c.comparison == comparison)):
                return int(known)
            if not (unseen := {key: one for key, one in _all(db) if key not in counted}):
                row = {"comparison": comparison, "run_id": run_id, "body": this.model_dump_json()}
                db.execute(tries.insert(), row | {"number": 1 + sum(counted.values())})
                return 1 + sum(counted.values())
        counted |= {key: counts(one) for key, one in unseen.items()}


def _all(db: sa.Connection) -> Iterator[tuple[str, Try]]:
    for row in db.execute(tries.select()):
        yield row.comparison, read(Try, row.body, f"The record of {row.run_id}'s comparison")
