"""Copying completed runs to MLflow: a parent run for each, with a child for each node of its tree."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

from filelock import FileLock, Timeout

from appliance.schema.base import digest
from appliance.schema.candidate import Candidate
from appliance.schema.errors import ApplianceError
from appliance.schema.results import Results, Scorecard
from appliance.schema.tree import Node, Tree
from appliance.store import memo_rows, run_files, run_rows
from appliance.store.outages import is_outage
from appliance.store.store import Store
from appliance.store.tracking import Record, Tracker, TrackerAway

_TRACKED = "tracked/"
_FILES = ("metrics.json", "env.lock", "stdout.log", "stderr.log", "report.md", "report.html")

_log = logging.getLogger(__name__)


def track_pending(store: Store) -> int:
    """Track the completed runs that are not tracked yet, and return how many that were.

    It may be called at any time, from any thread or process. What fails is logged and left to the next call.
    """
    if not store.tracking_uri:
        return 0
    count = 0
    try:
        with FileLock(store.root / "tracking.lock", timeout=0):
            for tracked in _attempts(store, store.tracking_uri):
                count += tracked
    except Timeout:
        pass
    except Exception as error:
        if not (isinstance(error, ApplianceError) or is_outage(error)):
            raise
        _log.warning("Tracking is delayed. %s", str(error).partition("\n")[0])
    return count


def _attempts(store: Store, uri: str) -> Iterator[bool]:
    if pending := run_rows.completed_without(store, _TRACKED):
        tracker = Tracker(uri)
    for run_id in pending:
        try:
            _track(store, tracker, run_id)
        except TrackerAway:
            raise
        except ApplianceError as error:
            _log.warning("Run %s is not tracked yet. %s", run_id, error)
            yield False
        else:
            yield True
    run_files.refresh_tracked_rows(store)


def _track(store: Store, tracker: Tracker, run_id: str) -> None:
    results = run_rows.find(store, run_id).results
    assert results
    # Installations that share a server can each have a run of this name.
    identity = digest([run_id, results.started_at.isoformat()])[:32]
    span = results.started_at, results.finished_at
    children = [_child(results.tree, node) for node in results.tree.nodes] if results.tree else []
    parent = tracker.write(identity, span, _parent(results), children)
    folder = store.run_folder(run_id)
    for path in (*(folder / name for name in _FILES), *sorted(folder.glob("plots/*.png"))):
        if path.is_file():
            tracker.attach(parent, path, path.relative_to(folder))
    run_files.track_rows(store, tracker, run_id, parent)
    tracker.finish(parent, results.finished_at)
    memo_rows.remember(store, _TRACKED + run_id, parent)


def _parent(results: Results) -> Record:
    params = {
        "mode": results.mode,
        "datasets": ", ".join(f"{use.name}/{use.version}" for use in results.datasets),
        "seeds": ", ".join(map(str, results.exam.seeds)),
        "scored_on": results.scored_on,
    }
    metrics: dict[str, float | None] = {"requests": results.requests, "cache_hits": results.cache_hits}
    for arm, card in (("baseline", results.baseline), ("best", results.best)):
        if card:
            params |= {f"{arm}.{name}": value for name, value in _params(card.candidate).items()}
            metrics |= {f"{arm}.{name}": value for name, value in _scores(card).items()}
    if results.comparison and (delta := results.comparison.delta):
        metrics |= {"delta": delta.estimate, "delta.low": delta.low, "delta.high": delta.high}
    tags = {
        "mlflow.user": results.submitter,
        "appliance.run_id": results.run_id,
        "appliance.version": results.appliance_version,
        "appliance.verdict": results.verdict,
        "appliance.approval": results.approval.id if results.approval else None,
    }
    return Record(results.run_id, params, metrics, tags)


def _child(tree: Tree, node: Node) -> Record:
    metrics = node.model_dump(include={"score", "items", "tokens_per_item", "seconds_per_item"})
    facts = node.model_dump(include={"parent", "mutation", "change", "stage", "status", "feasible"})
    facts |= {"node": node.id, "winner": node.id == tree.winner, "pareto": node.id in tree.front}
    return Record(
        f"node {node.id}: {node.mutation}",
        _params(node.candidate),
        metrics | (node.terms.model_dump() if node.terms else {}),
        {f"appliance.{name}": None if value is None else str(value) for name, value in facts.items()},
    )


def _scores(card: Scorecard) -> dict[str, float | None]:
    scores = card.model_dump(
        include={"quality", "items", "robustness", "tokens_per_item", "seconds_per_item"}
    )
    scores |= {f"errors.{code}": count for code, count in card.errors.items()}
    return scores | {f"{b.id}.{name}": value for b in card.benchmarks for name, value in b.metrics.items()}


def _params(candidate: Candidate) -> dict[str, str]:
    """A candidate names its examples by hash, so this holds no item."""
    fields = candidate.model_dump(mode="json", exclude={"model"}, exclude_none=True)
    return {"model": candidate.model.name} | dict(_flat(fields))


def _flat(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif value not in ("", []):
            yield prefix + name, str(value)
