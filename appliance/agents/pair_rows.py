"""Each run's preference pairs."""

from appliance.schema.preference import PairLog
from appliance.store import memo_rows, run_rows
from appliance.store.store import Store
from appliance.store.versioned import read

_LOGS = "pairs/"
_INDEX = "pairs-from/"
"""By bundle and run. It is written first and deleted last, so a kill cannot hide pairs from a withdrawal."""


def add(store: Store, log: PairLog) -> None:
    """The first stays, so a replay adds nothing."""
    for ref in (*log.evalsets, *log.corpora):
        memo_rows.remember(store, f"{_INDEX}{ref}/{log.run_id}", "")
    memo_rows.remember(store, _LOGS + log.run_id, log.model_dump_json())


def latest(store: Store, limit: int | None = None) -> list[PairLog]:
    """Those that the newest `limit` runs have logged, the newest first."""
    rows = run_rows.with_memos(store, _LOGS, limit)
    return [read(PairLog, text, f"The record of {run_id}'s pairs") for run_id, text in rows if text]


def runs_on(store: Store, ref: str) -> list[str]:
    """The runs that may have pairs from this bundle."""
    return list(memo_rows.under(store, f"{_INDEX}{ref}/"))


def delete_from(store: Store, ref: str) -> None:
    for run_id in runs_on(store, ref):
        memo_rows.forget(store, _LOGS + run_id)
        memo_rows.forget(store, f"{_INDEX}{ref}/{run_id}")
