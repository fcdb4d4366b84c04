"""Keeping a look at failures from spoiling a verdict: what may be shown, and what follows once it was."""

from collections.abc import Iterable

from appliance.runs.plan.exams import without_blocks
from appliance.runs.plan.exposure import shown_blocks
from appliance.schema.base import digest
from appliance.schema.candidate import Candidate
from appliance.schema.exam import Part
from appliance.schema.plan import Plan
from appliance.search.verdict import LEAST_BLOCKS
from appliance.store import run_rows
from appliance.store.store import Store


def sides(plan: Plan, part: Part) -> tuple[range, range]:
    """The blocks that may be looked at freely, and those that are kept unseen for later verdicts."""
    if part.back or not part.weight or not (share := plan.spec.search.holdout):
        return part.open_blocks, part.sealed_blocks
    kept = min(max(round(share * part.front), min(LEAST_BLOCKS, part.front // 2)), part.front - 1)
    return range(part.front - kept), range(part.front - kept, part.front)


def without_shown(store: Store, plan: Plan) -> Plan:
    """The plan less the items that a person has seen, if its wording may have been fitted to them."""
    own = _wordings(plan, plan.entrants)
    for part in (part for part in plan.exam.parts if part.weight):
        manifest, blocks = plan.evalsets[part.id], set()
        compared = part.open_blocks if plan.challengers else part.sealed_blocks
        for run_id, shown in shown_blocks(store, manifest).items() if compared else ():
            run = run_rows.find(store, run_id)
            fitted = run.plan.space and run.plan.space.learn_from in run.plan.evalsets
            winner = [run.results.best.candidate] if run.results and run.results.best and not fitted else []
            if not own <= _wordings(run.plan, [*run.plan.entrants, *winner]):
                blocks |= {block for block in shown if block in compared and block not in part.left_out}
        if blocks:
            notice = (
                f"{sum(map(manifest.blocks.rows, blocks)):,} item(s) of {part.id} are left out: "
                "`runs inspect` has shown the failures among them, or a rewriter has seen those, "
                "and this run's wording may fit them."
            )
            plan = without_blocks(plan, part.id, blocks, notice, "Import fresh items.")
    return plan


def _wordings(plan: Plan, candidates: Iterable[Candidate]) -> set[str]:
    """All that a person can write an item's answer into."""
    return {
        digest([one.prompt, one.examples, corpus, one.patch, modelfile])
        for one in map(Candidate.merged, candidates)
        for pin in [plan.pins[one.model.uri]]
        for corpus in [one.retrieval and plan.corpora[one.retrieval.corpus].content_digest]
        for modelfile in [pin.digest if pin.system or pin.messages else None]
    }
