"""The copies of a run's folder, in the object store and in MLflow. Retention must reach each of them."""

from collections.abc import Iterable
from pathlib import Path

from filelock import BaseFileLock, FileLock

from appliance.schema.errors import ApplianceError
from appliance.schema.evidence import STATEMENT
from appliance.store import memo_rows
from appliance.store.objects import run_prefix
from appliance.store.store import Store
from appliance.store.tracking import Tracker

PER_SAMPLE = "per_sample.jsonl"

_ROWS_TRACKED = "rows-tracked/"
_ROWS_STALE = "rows-stale/"


def rows_lock(store: Store) -> BaseFileLock:
    """Held while per-sample rows are written, copied or deleted, so that no copy outruns a deletion."""
    return FileLock(store.lock_folder / "rows.lock")


def is_sealed(store: Store, run_id: str) -> bool:
    return (store.run_folder(run_id) / STATEMENT).exists()


def names(store: Store, run_id: str) -> list[str]:
    """The files in a run's folder, drafts left out."""
    folder = store.run_folder(run_id)
    found = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(name for name in found if "/." not in f"/{name}")


def copy_out(store: Store, run_id: str, chosen: Iterable[str]) -> None:
    """Make these files of a run the same in the object store as in its folder, be they there or gone."""
    if store.objects.folder == store.root:
        return
    for name in chosen:
        path, key = store.run_folder(run_id) / name, run_prefix(run_id) + name
        if path.is_file():
            store.objects.put(key, path.read_bytes())
        else:
            store.objects.remove(key)


def track_rows(store: Store, tracker: Tracker, run_id: str, tracked_id: str) -> None:
    with rows_lock(store):
        if (path := store.run_folder(run_id) / PER_SAMPLE).is_file():
            memo_rows.remember(store, _ROWS_TRACKED + run_id, tracked_id)
            tracker.attach(tracked_id, path, Path(PER_SAMPLE))


def outdate_tracked_rows(store: Store, run_id: str) -> None:
    """Note that a run's rows are about to change. Call it under `rows_lock`."""
    if tracked_id := memo_rows.recall(store, _ROWS_TRACKED + run_id):
        memo_rows.remember(store, _ROWS_STALE + run_id, tracked_id)


def refresh_tracked_rows(store: Store) -> None:
    """Replace MLflow's outdated copies of rows with what is left of them. A failure leaves them noted."""
    if not (stale := memo_rows.under(store, _ROWS_STALE)):
        return
    if not store.tracking_uri:
        raise ApplianceError("MLFLOW_TRACKING_URI is not set. Set it as it was for those runs.")
    tracker = Tracker(store.tracking_uri)
    for run_id, tracked_id in stale.items():
        with rows_lock(store):
            if tracker.holds(tracked_id):
                tracker.detach(tracked_id, PER_SAMPLE)
                if (path := store.run_folder(run_id) / PER_SAMPLE).is_file():
                    tracker.attach(tracked_id, path, Path(PER_SAMPLE))
            memo_rows.forget(store, _ROWS_STALE + run_id)
