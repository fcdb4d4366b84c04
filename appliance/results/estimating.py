"""How long a spec will take, from the pace of earlier runs. Without any there is no figure."""

import statistics
from collections.abc import Sequence

from appliance.report.words import counted, duration, joined
from appliance.runs import submission as submissions
from appliance.runs.plan.budget import workers_for
from appliance.runs.plan.preview import Preview, preview
from appliance.runs.submission import Submission
from appliance.schema.base import Frozen
from appliance.schema.person import Person
from appliance.schema.plan import Plan
from appliance.schema.run import Run
from appliance.store import run_rows
from appliance.store.store import Store

_RUNS_READ = 100
_LEAST_REQUESTS = 20
"""A shorter run's time is mostly that of loading its model."""


class Estimate(Frozen):
    preview: Preview
    seconds: float | None
    """None unless each model has been timed here."""
    based_on: tuple[str, ...]
    """The runs whose pace it rests on."""
    text: str
    """The estimate and its basis, or why there is none, as a sentence."""


def estimate(store: Store, person: Person, submission: Submission) -> Estimate:
    """Check a spec, and say how long it will take. Nothing is started."""
    plan = submissions.planned(store, person, submission)
    timed = [
        run
        for run in run_rows.latest(store, _RUNS_READ, "completed")
        if run.progress.requests >= _LEAST_REQUESTS
    ]
    seen, likes = (
        preview(store, plan),
        {name: _likest(plan, digest, timed) for digest, name in _models(plan).items()},
    )
    if untimed := [name for name, runs in likes.items() if not runs]:
        text = (
            f"No time estimate: no earlier run here has timed {joined(untimed)}. The run sends up to "
            f"{counted(plan.requests, 'request')}, and shows the time left once it has begun."
        )
        return Estimate(preview=seen, seconds=None, based_on=(), text=text)

    used = {run.id: run for runs in likes.values() for run in runs}
    pace = statistics.mean(statistics.median(map(_pace, runs)) for runs in likes.values())
    seconds = pace * plan.requests / seen.workers
    alike = all(run.plan.evalsets.keys() == plan.evalsets.keys() for run in used.values())
    text = (
        f"About {duration(seconds)} for up to {counted(plan.requests, 'request')} on "
        f"{counted(seen.workers, 'worker')}, at the pace of {counted(len(used), 'earlier run')}"
        + ("." if alike else " on other benchmarks, whose items may be longer or shorter.")
    )
    if (minutes := plan.spec.resources.time_budget_minutes) and minutes * 60 < seconds:
        seconds = minutes * 60
        text += f" The time budget ends it after {duration(seconds)}."
    return Estimate(preview=seen, seconds=seconds, based_on=tuple(used), text=text)


def _models(plan: Plan) -> dict[str, str]:
    """The names of those that answer items, by digest."""
    return {plan.pins[one.model.uri].digest: one.model.name for one in plan.entrants}


def _likest(plan: Plan, digest: str, runs: Sequence[Run]) -> list[Run]:
    """Of the runs that used this model, those most like the plan."""

    def likeness(run: Run) -> tuple[bool, ...]:
        other = run.plan
        return (
            other.evalsets.keys() == plan.evalsets.keys(),
            _models(other).keys() == _models(plan).keys(),
            other.endpoints == plan.endpoints,
        )

    having = [run for run in runs if digest in _models(run.plan)]
    best = max(map(likeness, having), default=None)
    return [run for run in having if likeness(run) == best]


def _pace(run: Run) -> float:
    """Seconds per request on one worker."""
    return run.progress.seconds * workers_for(run.plan) / run.progress.requests
