"""Keeping each run's preference pairs, and learning the next run's priors from them."""

from datetime import UTC, datetime

from appliance.agents import pair_rows
from appliance.evalsets import catalog
from appliance.governance.policy import site_policy
from appliance.schema.base import digest
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.schema.plan import Plan
from appliance.schema.preference import PairLog, Preferences
from appliance.schema.run import Run
from appliance.search.priors import priors
from appliance.store.store import Store

_RUNS_FOR_PRIORS = 200


class LiveBundles:
    """The bundles that are neither withdrawn nor past their retention. Each is looked up once."""

    def __init__(self, store: Store, now: datetime) -> None:
        self._store, self._now, self._policy = store, now, site_policy(store)
        self._found: dict[str, Manifest | None] = {}

    def get(self, ref: str) -> Manifest | None:
        if ref not in self._found:
            try:
                manifest = catalog.find(self._store.bundles, *ref.split("/"))
                end = self._policy.expiry(manifest)
                self._found[ref] = None if end and self._now >= end else manifest
            except BadInput:
                self._found[ref] = None
        return self._found[ref]

    def holds(self, *refs: str) -> bool:
        return all(map(self.get, refs))


def keep(store: Store, run: Run, preferences: Preferences) -> None:
    plan, now = run.plan, datetime.now(UTC)
    log = PairLog(
        **dict(preferences),
        run_id=run.id,
        search=_search(plan),
        planned_at=run.created_at,
        logged_at=now,
        evalsets=tuple(manifest.ref for manifest in plan.evalsets.values()),
        corpora=tuple(manifest.ref for manifest in plan.corpora.values()),
    )
    pair_rows.add(store, log)
    # A withdrawal writes its tombstone first, so it is either seen here or finds the pairs afterwards.
    for manifest in plan.bundles:
        if catalog.tombstone(store.bundles, manifest):
            pair_rows.delete_from(store, manifest.ref)


def live(store: Store, shelf: LiveBundles, limit: int | None = None) -> list[PairLog]:
    """The oldest first, and of the runs of one search the first alone: the others replayed its tallies."""
    logs: dict[str, PairLog] = {}
    for log in sorted(pair_rows.latest(store, limit), key=lambda log: log.logged_at):
        if shelf.holds(*log.evalsets, *log.corpora):
            logs.setdefault(log.search, log)
    return list(logs.values())


def with_priors(store: Store, plan: Plan) -> Plan:
    """The plan with what earlier searches on its kinds of task have shown.

    A search that has run before learns nothing newer, so that it grows the same tree again, from the cache.
    """
    if not (plan.space and plan.space.expanders and plan.spec.search.priors):
        return plan
    now, search = datetime.now(UTC), _search(plan)
    logs = live(store, LiveBundles(store, now), _RUNS_FOR_PRIORS)
    until = next((log.planned_at for log in logs if log.search == search), now)
    tasks = {part.task for part in plan.exam.parts if part.weight}
    alike = [
        log.pairs for log in logs if log.pairs and log.logged_at < until and tasks & {*log.briefings[0].tasks}
    ]
    odds = {
        name: odd for name, odd in priors(alike).items() if name.partition(":")[0] in plan.space.expanders
    }
    if not odds:
        return plan
    runs = f"{len(alike)} earlier run{'s' * (len(alike) > 1)}"
    notice = (
        f"The pairs of {runs} set how often each kind of change is drawn. search.priors: false ends that."
    )
    space = plan.space.model_copy(update={"priors": odds})
    return plan.model_copy(update={"space": space, "notices": (*plan.notices, notice)})


def _search(plan: Plan) -> str:
    spec = plan.spec
    how = (spec.search, spec.models, spec.planner, spec.resources.max_requests)
    return digest([plan.baseline, plan.refs, plan.exam, *how])
