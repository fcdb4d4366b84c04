"""The records of tuned planners."""

from filelock import BaseFileLock, FileLock

from appliance.agents.tuned import Tuned
from appliance.store import memo_rows
from appliance.store.store import Store
from appliance.store.versioned import read

_PREFIX = "tuned/"


def lock(store: Store) -> BaseFileLock:
    """Hold this from reading a record to saving it."""
    return FileLock(store.root / "tuned.lock")


def save(store: Store, tuned: Tuned) -> None:
    memo_rows.replace(store, f"{_PREFIX}{tuned.version}", tuned.model_dump_json())


def latest(store: Store) -> list[Tuned]:
    """The newest first."""
    rows = memo_rows.under(store, _PREFIX)
    return [read(Tuned, rows[key], f"The record of tuning {key}") for key in sorted(rows, key=int)[::-1]]
