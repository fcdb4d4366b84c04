"""How often each operator is drawn, from how it fared in earlier searches."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from appliance.agents.pair_schema import Pair
from appliance.agents.pairs import live, search_digest
from appliance.governance.live_bundles import LiveBundles
from appliance.schema.plan import Plan
from appliance.store.store import Store

_RUNS_FOR_PRIORS = 200
_IMAGINED = 2.0
"""Every operator starts with this many wins, and as many losses."""
_MOST_PER_RUN = 2.0
"""A run's pairs share their nodes, so together they count for no more than this, per operator."""
_BOUND = 5.0
"""What failed on other data may work here, so no operator is ever shut out."""


def with_priors(store: Store, plan: Plan) -> Plan:
    """The plan with what earlier searches on its kinds of task have shown.

    A search that has run before learns nothing newer, so that it grows the same tree again, from the cache.
    """
    if not (plan.space and plan.space.expanders and plan.spec.search.priors):
        return plan
    now, search = datetime.now(UTC), search_digest(plan)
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


def priors(runs: Iterable[Sequence[Pair]]) -> dict[str, float]:
    """By operator, its odds of being on the better side. An operator that is missing has the odds 1.

    Only pairs with a common parent count: in the others, the parents may be what differed.
    """
    wins: dict[str, float] = {}
    losses: dict[str, float] = {}
    for pairs in runs:
        won: Counter[str] = Counter()
        lost: Counter[str] = Counter()
        for pair in pairs:
            better, worse = pair.better, pair.worse
            if better and worse and (better.parent != worse.parent or better.operator == worse.operator):
                continue
            won.update([better.operator] if better else [])
            lost.update([worse.operator] if worse else [])
        for name, count in (won + lost).items():
            share = min(1.0, _MOST_PER_RUN / count)
            wins[name] = wins.get(name, _IMAGINED) + share * won[name]
            losses[name] = losses.get(name, _IMAGINED) + share * lost[name]
    return {name: round(min(max(wins[name] / losses[name], 1 / _BOUND), _BOUND), 3) for name in sorted(wins)}
