"""What a run concludes from its tallies. A run, its replication and `verify` all ask here."""

from dataclasses import dataclass

from appliance.schema.exam import Exam
from appliance.schema.spec import Mode
from appliance.schema.tally import Readings
from appliance.schema.verdict import Comparison, Gate, Verdict
from appliance.search.measures import ungraded
from appliance.search.verdict import compare, floors


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """These are the fields of `Results` with the same names."""

    verdict: Verdict | None = None
    comparison: Comparison | None = None
    gates: tuple[Gate, ...] = ()
    nothing_graded: bool = False


def conclude(
    exam: Exam,
    mode: Mode,
    baseline: Readings,
    best: Readings | None = None,
    *,
    compared: bool = True,
    runner_up: bool = False,
    open_rivals: bool = False,
) -> Outcome:
    """`compared` is false where a search confirmed nothing. The other two are as in `Results`."""
    if mode == "eval":
        return Outcome(gates=floors(exam, baseline))
    comparison = compare(exam, baseline, best) if compared and best is not None else None
    kept = tuple(gate.model_copy(update={"of_baseline": True}) for gate in _floors(exam, baseline))
    if comparison is None:
        gates = kept if best is None or runner_up else _floors(exam, best)
    elif comparison.verdict == "switch":
        gates = comparison.gates
    elif runner_up:
        # Nobody proposed this challenger, so its failing a gate is no failure of the run.
        gates = kept
    else:
        gates = comparison.gates + tuple(gate for gate in kept if gate.status == "failed")

    if exam.rules.needs_grades and _blank(exam, baseline) and (best is None or _blank(exam, best)):
        return Outcome(gates=gates, nothing_graded=True)
    if comparison:
        return Outcome(verdict=comparison.verdict, comparison=comparison, gates=gates)
    if best is None and any(part.back for part in exam.parts):
        return Outcome(verdict="inconclusive" if open_rivals else "keep", gates=gates)
    return Outcome(gates=gates)


def _floors(exam: Exam, readings: Readings) -> tuple[Gate, ...]:
    return floors(exam, readings) if exam.rules.floors_for_the_winner else ()


def _blank(exam: Exam, readings: Readings) -> bool:
    weighted = {part.id for part in exam.parts if part.weight}
    return ungraded(readings, [cell for cell in readings if cell.benchmark in weighted])
