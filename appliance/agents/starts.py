"""Starting a tree from earlier runs' winners, as far as this run's own space reaches."""

from collections.abc import Iterator
from datetime import UTC, datetime

from appliance.agents.inheritance import inherited
from appliance.governance.live_bundles import LiveBundles
from appliance.papers.similar import similar_to_plan
from appliance.runs.plan.budget import problem
from appliance.schema.candidate import Candidate
from appliance.schema.errors import BadInput
from appliance.schema.plan import Plan
from appliance.schema.run import Run
from appliance.search.mutations import roots
from appliance.store import run_rows
from appliance.store.store import Store

_SIMILAR = "similar"
_MOST_SIMILAR = 3
_DRIFT = 0.05
"""Between two versions of a set, the same share held out starts at about the same place in its order."""


def with_starts(store: Store, plan: Plan) -> Plan:
    """The plan with the winners that `search.start_from` names. Each that is left out gets a notice."""
    wanted = plan.spec.search.start_from
    if not (plan.space and wanted):
        return plan
    now, searched = datetime.now(UTC), problem(plan)
    usable, taken = LiveBundles(store, now), {plan.baseline, *roots(searched)}
    starts: dict[str, Candidate] = {}
    notices = []
    ids = [
        *(name for name in wanted if name != _SIMILAR),
        *(_similar(store, plan, now) if _SIMILAR in wanted else ()),
    ]
    for run in _named(store, ids):
        assert run.results
        winner = run.results.winner.candidate if run.results.winner else None
        start = inherited(searched, winner, wording=_may_quote(run.plan, plan)) if winner else None
        if start is None:
            why = "no change won there"
        elif not usable.holds(*run.plan.refs):
            why = "its data has been withdrawn or has expired"
        elif name := _searched_where_sealed(run.plan, plan):
            why = (
                f"it was chosen on blocks of {name} that this run holds out, which would flatter the verdict"
            )
        elif start in taken:
            why = "within this run's models, corpus and expanders it adds no new candidate"
        else:
            starts[run.id] = start
            taken.add(start)
            notices.append(_taken(run, plan, whole=start == winner))
            continue
        notices.append(f"The tree does not start from {run.id}: {why}.")
    notices = notices or ["search.start_from finds no similar run that has a winner."]
    # A plan is stored with its keys sorted, and must grow the same tree when it is read back.
    space = plan.space.model_copy(update={"starts": dict(sorted(starts.items()))})
    return plan.model_copy(update={"space": space, "notices": (*plan.notices, *notices)})


def _similar(store: Store, plan: Plan, now: datetime) -> list[str]:
    found = [one for one in similar_to_plan(store, plan, now, None) if one.winner and one.verdict != "keep"]
    return [one.run_id for one in found[:_MOST_SIMILAR]]


def _named(store: Store, ids: list[str]) -> Iterator[Run]:
    for run_id in dict.fromkeys(ids):
        run = run_rows.find(store, run_id)
        if run.results is None:
            raise BadInput(
                f"search.start_from names {run.id}, which is not completed. Finish it, or take it out."
            )
        yield run


def _may_quote(earlier: Plan, plan: Plan) -> bool:
    """A prompt can be a rewrite of a bundle's, and this run is cleared for its own bundles alone."""
    private = {manifest.name for manifest in plan.bundles if not manifest.public}
    source = earlier.space and earlier.space.learn_from
    shown = (one for one in earlier.bundles if one.name in (*earlier.evalsets, source))
    return all(manifest.public or manifest.name in private for manifest in shown)


def _searched_where_sealed(earlier: Plan, plan: Plan) -> str | None:
    """A set on whose held-out blocks the earlier run searched. v1 fixes its change before it reads any."""
    before = {part.id: part for part in earlier.exam.parts if earlier.space}
    for part in plan.exam.parts:
        if part.back and (old := before.get(part.id)):
            drift = _DRIFT * (earlier.evalsets[part.id].version != plan.evalsets[part.id].version)
            if old.front / old.blocks.count > part.sealed_blocks.start / part.blocks.count + drift:
                return part.id
    return None


def _taken(run: Run, plan: Plan, whole: bool) -> str:
    notice = f"The tree starts from the winner of {run.id}"
    notice += "." if whole else ", as far as this run's models, corpus and expanders reach."
    if shared := [part.id for part in plan.exam.parts if part.back and part.id in run.plan.evalsets]:
        notice += (
            f" Its verdict read held-out blocks of {', '.join(shared)}, so this one is not independent of it."
        )
    return notice
