"""A run's entries: their names, their arms in its files, and the items that each fixed and broke."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from appliance.runs.execute.measuring import Measurer
from appliance.runs.execute.modes import Measured
from appliance.runs.publish.samples import scores
from appliance.schema.candidate import Candidate
from appliance.schema.exam import Exam
from appliance.schema.plan import Plan
from appliance.schema.results import ModelRow
from appliance.schema.tally import Readings
from appliance.schema.tally_file import Arm
from appliance.search.changes import label
from appliance.search.table import Entry, table
from appliance.store.store import Store
from appliance.worker.request import samples

_Scores = dict[tuple[str, str, int], float]
"""By benchmark, item and seed."""


def arms_of(plan: Plan, finding: Measured) -> dict[Arm, tuple[Candidate, Readings]]:
    """All that the verdict rests on, in the spec's order."""
    arms = {"baseline": (plan.baseline, finding.baseline)}
    for number, pair in enumerate(finding.rivals.items() if not plan.space else (), 1):
        arms["best" if finding.best and pair[0] == finding.best[0] else f"rival-{number}"] = pair
    return arms | ({"best": finding.best} if finding.best else {})


def reported(exam: Exam, finding: Measured, readings: Readings) -> Readings:
    """A benchmark that has held-out blocks is reported on them after a confirmation, else on the rest."""
    sealed = {part.id: part.sealed_blocks for part in exam.parts if part.back}
    return {
        cell: tally
        for cell, tally in readings.items()
        if cell.benchmark not in sealed
        or (cell.block in sealed[cell.benchmark]) == (finding.scored_on == "sealed")
    }


def rows(store: Store, plan: Plan, finding: Measured, measurer: Measurer) -> tuple[ModelRow, ...]:
    def scored(candidate: Candidate, readings: Readings) -> _Scores:
        blocks: dict[tuple[str, str], set[int]] = defaultdict(set)
        for benchmark, block, stored in measurer.sources(candidate, readings):
            blocks[benchmark, stored.job_id].add(block)
        return dict(scores(store, plan, blocks))

    found = list(_taking_part(plan, finding))
    met = measurer.met[plan.baseline]
    before = scored(plan.baseline, met) if found[1:] and not plan.together else {}
    entries = [
        Entry(
            one.model.name,
            name,
            arm,
            own,
            met,
            _moved(before, scored(one, own)) if before and index else None,
        )
        for index, (one, name, arm, own) in enumerate(found)
    ]
    sampling = samples(plan.baseline, plan.pins[plan.baseline.model.uri])
    return table(finding.exam, entries, plan.labelled, sampling, plan.together)


def _taking_part(plan: Plan, finding: Measured) -> Iterator[tuple[Candidate, str, Arm | None, Readings]]:
    names, arms = dict(plan.rivals), arms_of(plan, finding)
    for arm, (candidate, readings) in arms.items():
        name = names.get(candidate) or label(candidate.model)
        if arm != "baseline" and candidate not in names:
            plain = candidate == plan.baseline.model_copy(update={"model": candidate.model})
            if not plain or name == label(plan.baseline.model):
                name += " (finalist)" if plan.spec.mode == "v2" else " (changed)"
        yield candidate, name, arm, reported(plan.exam, finding, readings)
    shown = {candidate.model for candidate, _ in arms.values()}
    for rival, readings in finding.rivals.items():
        if rival.model not in shown and any(
            part.weight and part.id in {c.benchmark for c in readings} for part in plan.exam.parts
        ):
            yield rival, label(rival.model), None, readings


def _moved(before: _Scores, after: _Scores) -> tuple[int, int] | None:
    """An item's seeds count together. None where no item's own scores were kept."""
    gains: Counter[tuple[str, str]] = Counter()
    for key in before.keys() & after.keys():
        gains[key[:2]] += round(1e6 * (after[key] - before[key]))
    return (
        (sum(gain > 0 for gain in gains.values()), sum(gain < 0 for gain in gains.values()))
        if gains
        else None
    )
