"""The modes. Each measures what it needs, and returns what it found."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, cast

from appliance.runs.execute.journal import Journal
from appliance.runs.execute.measuring import Measurer
from appliance.runs.plan.budget import problem
from appliance.runs.plan.exams import open_cells
from appliance.runs.plan.tries import try_number
from appliance.schema.candidate import Candidate
from appliance.schema.errors import ApplianceError
from appliance.schema.exam import Exam
from appliance.schema.replication import Replication
from appliance.schema.run import Run
from appliance.schema.tally import Cell, Readings
from appliance.schema.tree import Tree
from appliance.schema.verdict import OpenRival
from appliance.search.lab import OutOfTime, Rejected
from appliance.search.outcome import Outcome, conclude, strongest
from appliance.search.stopping import at_look, looking, with_looks
from appliance.store.store import Store


@dataclass(frozen=True, kw_only=True)
class Measured:
    exam: Exam
    """The plan's, with the number of this try."""
    baseline: Readings
    best: tuple[Candidate, Readings] | None = None
    rivals: Mapping[Candidate, Readings] = field(default_factory=dict)
    """All of a comparison's entries but the baseline, or a search's named models on what they met."""
    scored_on: Literal["all", "sealed", "search"] = "all"
    outcome: Outcome
    runner_up: bool = False
    open_rivals: tuple[OpenRival, ...] = ()
    tree: Tree | None = None
    replication: Replication | None = None


def find(store: Store, run: Run, measurer: Measurer, journal: Journal) -> Measured:
    try:
        measurer.try_judge()
        return (_searched if run.plan.space else _linear)(store, run, measurer, journal)
    except OutOfTime:
        raise ApplianceError(
            "resources.time_budget_minutes ran out before there was a result. "
            "Raise it and run the spec again: the tallies so far are kept."
        ) from None


def _linear(store: Store, run: Run, measurer: Measurer, journal: Journal) -> Measured:
    plan, cells = run.plan, open_cells(run.plan.exam)
    stages = {plan.baseline: "all entries" if plan.together else "baseline"}
    stages |= {plan.change: "change"} if plan.change else dict(plan.rivals)

    order = list(stages)

    def measure(wanted: list[Cell]) -> dict[Candidate, Readings]:
        found = {}
        for candidate in order:
            journal.enter(stages[candidate])
            found[candidate] = measured = measurer.measure({candidate: wanted})[candidate]
            assert not isinstance(measured, Rejected)
        # The model that answered last is still loaded.
        order.reverse()
        return cast(dict[Candidate, Readings], {candidate: found[candidate] for candidate in stages})

    def both(wanted: list[Cell]) -> tuple[Readings, Readings]:
        before, after = measure(wanted).values()
        return before, after

    if (exam := with_looks(plan.exam, cells)).looks:
        exam = looking(_numbered(store, run, exam, plan.challengers, cells), cells, both)
    rivals = measure(at_look(exam, cells, exam.stopped_at) if exam.stopped_at else cells)
    baseline = rivals.pop(plan.baseline)
    if not rivals:
        return Measured(exam=exam, baseline=baseline, outcome=conclude(exam, "eval", baseline))
    best, outcome = strongest(exam, plan.spec.mode, baseline, list(rivals.values()))
    if outcome.comparison and not exam.looks:
        exam = _numbered(store, run, exam, plan.challengers, cells)
        if exam.try_number > 1:
            best, outcome = strongest(exam, plan.spec.mode, baseline, list(rivals.values()))
    return Measured(
        exam=exam, baseline=baseline, best=list(rivals.items())[best], rivals=rivals, outcome=outcome
    )


def _numbered(
    store: Store, run: Run, exam: Exam, challengers: Sequence[Candidate], cells: Iterable[Cell]
) -> Exam:
    return exam.model_copy(update={"try_number": try_number(store, run.id, run.plan, challengers, cells)})


def _searched(store: Store, run: Run, measurer: Measurer, journal: Journal) -> Measured:
    from appliance.runs.execute.hooks import running
    from appliance.runs.execute.lab import RunLab
    from appliance.search.tree import search

    lab, features = RunLab(store, run, measurer, journal), running()
    sources = [source for feature in features for source in feature.sources(store, run, journal)]

    def numbered(finalist: Candidate, cells: Sequence[Cell]) -> int:
        return try_number(store, run.id, run.plan, [finalist], cells)

    found = search(problem(run.plan), lab, sources, journal.sketch, bool(features), numbered)
    if measurer.ran_out_of_time and not any(node.items for node in found.tree.nodes[1:]):
        # A baseline that met no rival has won nothing.
        raise OutOfTime
    if found.history:
        for feature in features:
            feature.searched(store, run, found.history)
    exam, compared = found.exam or run.plan.exam, found.comparison is not None
    if found.finalist and not compared and any(part.back for part in exam.parts):
        journal.notice("The finalist could not be confirmed within the budget, so there is no verdict.")
    before = _counted(exam, found.baseline_readings)
    after = found.finalist_readings and _counted(exam, found.finalist_readings)
    concluded = partial(
        conclude, compared=compared, runner_up=found.runner_up, open_rivals=bool(found.open_rivals)
    )
    if (
        (outcome := concluded(exam, "v2", before, after)).comparison
        and found.finalist
        and after
        and not exam.looks
    ):
        exam = _numbered(store, run, exam, [found.finalist], after)
        outcome = concluded(exam, "v2", before, after) if exam.try_number > 1 else outcome
    named = (rival for rival in run.plan.entrants[1:] if measurer.met.get(rival))
    return Measured(
        exam=exam,
        baseline=before,
        best=(found.finalist, after) if found.finalist and after else None,
        rivals={rival: _counted(exam, measurer.met[rival]) for rival in named},
        scored_on="sealed" if compared else "search",
        outcome=outcome,
        runner_up=found.runner_up,
        open_rivals=found.open_rivals,
        tree=found.tree.model_copy(update={"agents": tuple(source.log for source in sources)}),
    )


def _counted(exam: Exam, readings: Readings) -> Readings:
    return {cell: readings[cell] for cell in exam.counted(readings)}
