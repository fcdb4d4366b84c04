"""Carrying out a replication: the original's cells again, once per repeat, and what has changed since."""

import json
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from appliance.dispatch.dispatcher import Dispatcher
from appliance.runs.execute.journal import Journal
from appliance.runs.execute.measuring import Measurer
from appliance.runs.execute.modes import Measured
from appliance.runs.publish.entries import reported
from appliance.runs.publish.environment import env_lock
from appliance.schema import tally_file
from appliance.schema.candidate import Candidate
from appliance.schema.errors import BadInput
from appliance.schema.plan import Plan
from appliance.schema.replication import Drift, Repeat, Replication, Spread
from appliance.schema.results import Results
from appliance.schema.run import Run
from appliance.schema.tally import Cell, Readings
from appliance.schema.tally_file import Arm
from appliance.search.interval import tidy
from appliance.search.lab import Rejected
from appliance.search.outcome import Outcome, conclude
from appliance.search.scorecard import scorecard
from appliance.store import run_rows
from appliance.store.store import Store


def cells_of(store: Store, run_id: str) -> dict[Arm, list[Cell]]:
    """What a completed run's result rests on."""
    return {arm: list(readings) for arm, readings in readings_of(store, run_id).items()}


def readings_of(store: Store, run_id: str) -> Mapping[Arm, Readings]:
    arms, results = (
        tally_file.load(_sealed(store, run_id, "tallies.jsonl").splitlines()),
        run_rows.find(store, run_id).results,
    )
    return tally_file.unfolded(arms, [row.arm for row in results.table] if results else ())


def repeated(store: Store, dispatcher: Dispatcher, run: Run, journal: Journal) -> tuple[Measured, Measurer]:
    """The repeat that the run's files are of, with the figures of all, and the measurer that holds it."""
    plan, original = run.plan, run.plan.original
    assert original
    first, cells = run_rows.find(store, original.run_id).results, cells_of(store, original.run_id)
    assert first
    before = _figures(first, first.baseline.quality, first.best.quality if first.best else None)
    repeats: list[Repeat] = []
    kept: dict[bool, tuple[int, Measured, Measurer]] = {}
    for number in range(1, original.repeats + 1):
        journal.enter(f"repeat {number} of {original.repeats}")
        measurer = Measurer(store, dispatcher, run, journal, repeat=number)
        measurer.try_judge()
        finding = _once(plan, first, cells, measurer)
        best = _quality(plan, finding, *finding.best) if finding.best else None
        repeats.append(
            _figures(finding.outcome, _quality(plan, finding, plan.baseline, finding.baseline), best)
        )
        kept.setdefault(repeats[-1].agrees_with(before), (number, finding, measurer))
    shown, finding, measurer = kept.get(False) or kept[True]
    then, now = json.loads(_sealed(store, original.run_id, "env.lock")), json.loads(env_lock(plan))
    digests = {uri: pin.digest for uri, pin in plan.pins.items()}
    replication = Replication(
        of=original.run_id,
        seeds=plan.exam.seeds,
        original=before,
        repeats=tuple(repeats),
        shown=shown,
        holds=False not in kept if before.delta or before.gates else None,
        spread=dict(_spreads(repeats)),
        model_changes=_drifts({uri: _locked(then, uri)["digest"] for uri in digests}, digests),
        environment_changes=_drifts(_environment(then, plan), _environment(now, plan)),
    )
    return replace(finding, replication=replication), measurer


def _once(plan: Plan, first: Results, cells: Mapping[Arm, Sequence[Cell]], measurer: Measurer) -> Measured:
    def readings(candidate: Candidate, arm: Arm) -> Readings:
        measured = measurer.measure({candidate: cells[arm]})[candidate]
        assert not isinstance(measured, Rejected)
        return measured

    baseline = readings(plan.baseline, "baseline")
    best = (plan.change, readings(plan.change, "best")) if plan.change else None
    outcome = conclude(
        first.exam,
        first.mode,
        baseline,
        best[1] if best else None,
        compared=first.scored_on != "search",
        runner_up=first.runner_up,
        open_rivals=bool(first.open_rivals),
    )
    return Measured(
        exam=first.exam,
        baseline=baseline,
        best=best,
        scored_on=first.scored_on,
        outcome=outcome,
        runner_up=first.runner_up,
        open_rivals=first.open_rivals,
    )


def _quality(plan: Plan, finding: Measured, candidate: Candidate, readings: Readings) -> float:
    shown = reported(plan.exam, finding, readings)
    return scorecard(plan.exam, plan.evalsets, candidate, shown, timed=False).quality


def _figures(found: Outcome | Results, baseline: float, best: float | None) -> Repeat:
    return Repeat(
        baseline=baseline,
        best=best,
        delta=found.comparison.delta if found.comparison else None,
        verdict=found.verdict if found.comparison else None,
        gates={gate.title: gate.status for gate in found.gates},
    )


def _spreads(repeats: Sequence[Repeat]) -> Iterator[tuple[str, Spread]]:
    columns = {
        "baseline": [one.baseline for one in repeats],
        "best": [one.best for one in repeats if one.best is not None],
        "delta": [one.delta.estimate for one in repeats if one.delta],
    }
    for name, values in columns.items():
        if values:
            mean, deviation = (
                tidy(statistics.mean(values)),
                tidy(statistics.stdev(values)) if values[1:] else None,
            )
            yield name, Spread(mean=mean, least=min(values), most=max(values), deviation=deviation)


def _environment(lock: Mapping[str, Any], plan: Plan) -> dict[str, str | None]:
    """Of the models, only those that the replication uses."""
    return {
        **{f"appliance {part}": value for part, value in lock["appliance"].items()},
        "Python": lock["python"],
        "platform": lock["platform"],
        **{f"Ollama, for {uri}": _locked(lock, uri)["ollama"] for uri in plan.pins},
        **{f"package {name}": version for name, version in lock["packages"].items()},
    }


def _locked(lock: Mapping[str, Any], uri: str) -> Any:
    """A model's entry, or for one that has moved, the entry of its name."""
    name = uri.partition("@")[0]
    namesakes = (entry for other, entry in lock["models"].items() if other.partition("@")[0] == name)
    return lock["models"].get(uri) or next(namesakes)


def _drifts(before: Mapping[str, str | None], after: Mapping[str, str | None]) -> tuple[Drift, ...]:
    pairs = ((what, before.get(what), after.get(what)) for what in {**before, **after})
    return tuple(Drift(what=what, before=old, after=new) for what, old, new in pairs if old != new)


def _sealed(store: Store, run_id: str, name: str) -> bytes:
    try:
        return (store.run_folder(run_id) / name).read_bytes()
    except FileNotFoundError:
        raise BadInput(f"The folder of {run_id} has lost {name}. Restore it from a backup.") from None
