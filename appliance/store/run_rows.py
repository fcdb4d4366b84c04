"""Runs' records."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from appliance.schema.base import canonical
from appliance.schema.documents import near_miss
from appliance.schema.errors import BadInput
from appliance.schema.plan import Plan
from appliance.schema.results import Results
from appliance.schema.run import Progress, Run
from appliance.store import tables
from appliance.store.database import take_turn
from appliance.store.objects import run_prefix
from appliance.store.store import Store
from appliance.store.versioned import read

_R = tables.runs.c


def create(store: Store, wanted_id: str, submitter: str, now: datetime, plan: Plan) -> str:
    """Record a new run, and return its id: the wanted one, with a number added if that is taken."""
    # Only clearance marks a run as running, so no crash can leave an uncleared one to be taken up.
    row = {
        "created_at": now.isoformat(),
        "submitter": submitter,
        "status": "awaiting_approval",
        "cancel": False,
    }
    row |= {"plan": plan.model_dump_json(), "progress": Progress().model_dump_json()}
    run_id, number = wanted_id, 1
    while True:
        try:
            with store.engine.begin() as db:
                take_turn(db, "run ids")
                # Ids name folders, and macOS does not tell letter cases apart.
                known = db.scalar(sa.select(_R.id).where(sa.func.lower(_R.id) == run_id.lower()))
                if not (known or _has_files(store, run_id)):
                    db.execute(tables.runs.insert(), row | {"id": run_id})
                    return run_id
        except sa.exc.IntegrityError:
            pass
        number += 1
        run_id = f"{wanted_id[:90]}-{number}"


def update(store: Store, run_id: str, **values: Any) -> None:
    for column in {"plan", "progress", "results"} & values.keys():
        values[column] = canonical(values[column]).decode()
    with store.engine.begin() as db:
        db.execute(tables.runs.update().where(_R.id == run_id).values(values))


def rewrite(store: Store, mark: str, edit: Callable[[Any, Any], None]) -> None:
    """Let `edit` change the plan and results, as plain JSON, of each run whose plan holds the text `mark`."""
    with store.engine.begin() as db:
        found = db.scalars(sa.select(_R.id).where(_R.plan.contains(mark, autoescape=True))).all()
    for run_id in found:
        with store.engine.begin() as db:
            row = db.execute(sa.select(_R.plan, _R.results).where(_R.id == run_id).with_for_update()).one()
            plan, results = json.loads(row.plan), row.results and json.loads(row.results)
            edit(plan, results)
            edited = {"plan": json.dumps(plan), "results": results and json.dumps(results)}
            db.execute(tables.runs.update().where(_R.id == run_id).values(edited))


def cancel_asked(store: Store, run_id: str) -> bool:
    with store.engine.begin() as db:
        return bool(db.scalar(sa.select(_R.cancel).where(_R.id == run_id)))


def find(store: Store, run_id: str) -> Run:
    with store.engine.begin() as db:
        row = db.execute(tables.runs.select().where(_R.id == run_id)).one_or_none()
        if row is None:
            hint = near_miss(run_id, db.scalars(sa.select(_R.id)))
            raise BadInput(f'There is no run "{run_id}".{hint} `appliance runs list` shows them all.')
    return _run(row)


def latest(store: Store, limit: int | None = None, status: str | None = None) -> list[Run]:
    """The newest first."""
    query = tables.runs.select().order_by(_R.created_at.desc()).limit(_fit(limit))
    with store.engine.begin() as db:
        return [_run(row) for row in db.execute(query.where(_R.status == status) if status else query)]


def completed_without(store: Store, memo_prefix: str) -> list[str]:
    """The ids of completed runs that have no memo under this prefix and their id, the oldest first."""
    noted = sa.exists().where(tables.memos.c.key == sa.literal(memo_prefix) + _R.id)
    query = sa.select(_R.id).where(_R.status == "completed", ~noted).order_by(_R.created_at)
    with store.engine.begin() as db:
        return list(db.scalars(query))


def ids(store: Store, status: str) -> list[str]:
    """The oldest first."""
    with store.engine.begin() as db:
        return list(db.scalars(sa.select(_R.id).where(_R.status == status).order_by(_R.created_at)))


def counts(store: Store) -> dict[str, int]:
    """By status."""
    with store.engine.begin() as db:
        return {
            row[0]: row[1] for row in db.execute(sa.select(_R.status, sa.func.count()).group_by(_R.status))
        }


def with_memos(store: Store, prefix: str, limit: int | None) -> list[tuple[str, str | None]]:
    """The newest runs' ids, each with the memo whose key is `prefix` and that id."""
    joined = tables.runs.outerjoin(tables.memos, tables.memos.c.key == prefix + _R.id)
    query = sa.select(_R.id, tables.memos.c.value).select_from(joined).order_by(_R.created_at.desc())
    with store.engine.begin() as db:
        return [(row.id, row.value and json.loads(row.value)) for row in db.execute(query.limit(_fit(limit)))]


def _has_files(store: Store, run_id: str) -> bool:
    """A database that was emptied, or restored from a backup, does not know every run."""
    return store.run_folder(run_id).exists() or bool(store.objects.listing(run_prefix(run_id)))


def _fit(limit: int | None) -> int | None:
    return limit and min(limit, 2**31 - 1)


def _run(row: sa.Row[Any]) -> Run:
    return Run(
        id=row.id,
        created_at=row.created_at,
        submitter=row.submitter,
        status=row.status,
        plan=read(Plan, row.plan, f"The plan of {row.id}"),
        approval_id=row.approval_id,
        progress=Progress.model_validate_json(row.progress),
        error=row.error,
        results=read(Results, row.results, f"The result of {row.id}") if row.results else None,
    )
