"""How each configuration has done on a set, over its versions, model digests and Ollama's versions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from appliance.governance.policy import require_role
from appliance.runs.repeating import readings_of
from appliance.schema.base import digest
from appliance.schema.candidate import Candidate
from appliance.schema.errors import ApplianceError
from appliance.schema.exam import RULES, Exam, Part
from appliance.schema.history import Point
from appliance.schema.person import Person
from appliance.schema.run import Run
from appliance.schema.tally import Readings
from appliance.schema.verdict import Interval
from appliance.search.verdict import difference
from appliance.store import run_rows
from appliance.store.store import Store


@dataclass(frozen=True)
class _Measured:
    point: Point
    part: Part
    arm: str


def history(store: Store, person: Person, evalset: str) -> list[Point]:
    """Each run's baseline and best entry on a set, by configuration and then in order of time."""
    require_role(person, "viewer", "see runs")
    series: dict[tuple[str, str], list[_Measured]] = {}
    for run in reversed(run_rows.latest(store, status="completed")):
        for setting, one in _measured(run, evalset.partition("/")[0]):
            series.setdefault((one.point.configuration, setting), []).append(one)
    points = []
    for model, setting in sorted(series, key=lambda key: key[0]):
        siblings, own = [other for name, other in series if name == model], series[model, setting]
        name = f"{model} #{siblings.index(setting) + 1}" if siblings[1:] else model
        level = own[0]
        for last, one in zip([None, *own], own, strict=False):
            change = last and _change(store, last, one)
            # A slow decline never shows between neighbours.
            dropped = bool(change and min(change.high, _change(store, level, one).high) < 0)
            level = one if dropped else level
            points.append(
                one.point.model_copy(update={"configuration": name, "change": change, "dropped": dropped})
            )
    return points


def _measured(run: Run, name: str) -> Iterator[tuple[str, _Measured]]:
    plan, results = run.plan, run.results
    if (
        not (results and name in plan.evalsets and plan.evalsets[name].labelled)
        or results.scored_on == "search"
    ):
        return
    part = next(part for part in plan.exam.parts if part.id == name)
    for arm, card in (("baseline", results.baseline), ("best", results.best)):
        for score in (one for one in card.benchmarks if one.id == name and one.items) if card else ():
            assert card
            pin = plan.pins[card.candidate.model.uri]
            point = Point(
                configuration=pin.name.removesuffix(":latest"),
                run_id=run.id,
                at=results.finished_at,
                version=plan.evalsets[name].version,
                digest=pin.digest,
                ollama_version=pin.ollama_version,
                metric=score.metric,
                quality=score.quality.estimate,
                low=score.quality.low,
                high=score.quality.high,
                items=score.items,
            )
            yield digest([_setting(card.candidate), score.metric]), _Measured(point, part, arm)


def _setting(candidate: Candidate) -> object:
    return candidate.merged().model_dump(mode="json", exclude={"model"}, exclude_defaults=True)


def _change(store: Store, before: _Measured, after: _Measured) -> Interval:
    """Paired where both met the same items, and else from the two intervals, by Newcombe's rule."""
    old, new = before.point, after.point
    if old.version == new.version:
        exam = Exam(parts=(after.part.model_copy(update={"weight": 1.0}),), rules=RULES)
        found = difference(exam, _readings(store, before), _readings(store, after))
        if found.items:
            return found.interval()
    estimate = new.quality - old.quality
    return Interval(
        estimate=estimate,
        low=estimate - math.hypot(new.quality - new.low, old.high - old.quality),
        high=estimate + math.hypot(new.high - new.quality, old.quality - old.low),
    )


def _readings(store: Store, one: _Measured) -> Readings:
    """Empty where the run's folder is gone."""
    try:
        readings = readings_of(store, one.point.run_id).get(one.arm, {})
    except ApplianceError:
        return {}
    return {
        cell: tally
        for cell, tally in readings.items()
        if cell.benchmark == one.part.id and not cell.perturbed
    }
