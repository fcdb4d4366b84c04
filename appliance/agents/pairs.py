"""Each run's stored preference pairs."""

from datetime import UTC, datetime

from appliance.agents.pair_schema import PairLog, Preferences
from appliance.evalsets import catalog
from appliance.governance.live_bundles import LiveBundles
from appliance.schema.base import digest
from appliance.schema.plan import Plan
from appliance.schema.run import Run
from appliance.store import memo_rows, run_rows
from appliance.store.store import Store
from appliance.store.versioned import read

_LOGS = "pairs/"
_INDEX = "pairs-from/"
"""By bundle and run. It is written first and deleted last, so a kill cannot hide pairs from a withdrawal."""


def keep(store: Store, run: Run, preferences: Preferences) -> None:
    plan, now = run.plan, datetime.now(UTC)
    log = PairLog(
        **dict(preferences),
        run_id=run.id,
        search=search_digest(plan),
        planned_at=run.created_at,
        logged_at=now,
        evalsets=tuple(manifest.ref for manifest in plan.evalsets.values()),
        corpora=tuple(manifest.ref for manifest in plan.corpora.values()),
    )
    for ref in plan.refs:
        memo_rows.remember(store, f"{_INDEX}{ref}/{run.id}", "")
    # The first stays, so a replay adds nothing.
    memo_rows.remember(store, _LOGS + run.id, log.model_dump_json())
    # A withdrawal writes its tombstone first, so it is either seen here or finds the pairs afterwards.
    for manifest in plan.bundles:
        if catalog.tombstone(store.bundles, manifest):
            delete_from(store, manifest.ref)


def live(store: Store, usable: LiveBundles, limit: int | None = None) -> list[PairLog]:
    """The oldest first, and of the runs of one search the first alone: the others replayed its tallies."""
    logs: dict[str, PairLog] = {}
    for log in sorted(latest(store, limit), key=lambda log: log.logged_at):
        if usable.holds(*log.evalsets, *log.corpora):
            logs.setdefault(log.search, log)
    return list(logs.values())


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


def search_digest(plan: Plan) -> str:
    """Equal for runs of the same search, whatever their resources."""
    spec = plan.spec
    how = (spec.search, spec.models, spec.planner, spec.resources.max_requests)
    return digest([plan.baseline, plan.refs, plan.exam, *how])
