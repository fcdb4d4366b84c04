"""Two runs' results side by side. Where both met the same items, the difference is a paired one."""

from collections.abc import Iterator

from appliance.runs import records
from appliance.runs.repeating import readings_of
from appliance.schema.base import Frozen
from appliance.schema.exam import RULES, Exam
from appliance.schema.person import Person
from appliance.schema.results import Results, Scorecard
from appliance.schema.run import Run, Summary
from appliance.schema.tally import Readings
from appliance.schema.verdict import Interval
from appliance.search.changes import differences
from appliance.search.verdict import difference
from appliance.store.store import Store


class Side(Frozen):
    summary: Summary
    card: Scorecard
    """Of the change or finalist, or else of the baseline."""


class Paired(Frozen):
    delta: Interval
    """The second run's primary metric minus the first's."""
    items: int


class Contrast(Frozen):
    first: Side
    second: Side
    changes: tuple[str, ...]
    """How the second configuration differs from the first."""
    paired: dict[str, Paired]
    """By benchmark, where the two share items, seeds and a metric. It is no verdict: nothing was held out."""


def contrast(store: Store, person: Person, run_id: str, other_id: str) -> Contrast:
    """Set two completed runs' best configurations against each other."""
    pair = [records.completed(store, person, wanted) for wanted in (run_id, other_id)]
    first, second = (
        Side(summary=records.summary(store, run), card=results.best or results.baseline)
        for run, results in pair
    )
    before, after = (_readings(store, results) for _, results in pair)
    return Contrast(
        first=first,
        second=second,
        changes=differences(first.card.candidate, second.card.candidate),
        paired=dict(_paired(pair[0][0], pair[1][0], before, after)),
    )


def _readings(store: Store, results: Results) -> Readings:
    readings = readings_of(store, results.run_id)["best" if results.best else "baseline"]
    return {cell: tally for cell, tally in readings.items() if not cell.perturbed}


def _paired(first: Run, second: Run, before: Readings, after: Readings) -> Iterator[tuple[str, Paired]]:
    metrics = {part.id: part.metric for part in second.plan.exam.parts}
    for part in first.plan.exam.parts:
        if (
            metrics.get(part.id) == part.metric
            and first.plan.evalsets[part.id].labelled
            and first.plan.evalsets[part.id] == second.plan.evalsets[part.id]
        ):
            alone = Exam(parts=(part.model_copy(update={"weight": 1.0}),), rules=RULES)
            found = difference(alone, before, after)
            if found.items:
                bounds = found.interval()
                delta = Interval(
                    estimate=bounds.estimate, low=max(bounds.low, -1.0), high=min(bounds.high, 1.0)
                )
                yield part.id, Paired(delta=delta, items=found.items)
