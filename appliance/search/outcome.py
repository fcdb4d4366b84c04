"""What a run concludes from its tallies. A run, its replication and `verify` all ask here."""

from collections.abc import Sequence
from dataclasses import dataclass

from appliance.schema.exam import Exam
from appliance.schema.spec import Mode
from appliance.schema.tally import Readings
from appliance.schema.verdict import Comparison, Gate, Verdict
from appliance.search.interval import tidy
from appliance.search.measures import ungraded
from appliance.search.verdict import compare, difference, floors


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
    if exam.by_agreement:
        return Outcome(
            gates=floors(exam, best or {}), nothing_graded=_blank(exam, baseline) and _blank(exam, best or {})
        )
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


def strongest(exam: Exam, mode: Mode, baseline: Readings, rivals: Sequence[Readings]) -> tuple[int, Outcome]:
    """The rival that the verdict is about, and that verdict. It is `keep` only if it is for every rival."""
    outcomes = [conclude(exam, mode, baseline, rival) for rival in rivals]

    def rank(index: int) -> tuple[bool, bool, float]:
        found = outcomes[index]
        gain = (
            found.comparison.delta.estimate
            if found.comparison
            else difference(exam, baseline, rivals[index]).value
        )
        return found.verdict == "switch", found.verdict == "inconclusive", tidy(gain)

    best = max(range(len(rivals)), key=rank) if rivals[1:] else 0
    return best, outcomes[best]


def _floors(exam: Exam, readings: Readings) -> tuple[Gate, ...]:
    return floors(exam, readings) if exam.rules.floors_for_the_winner else ()


def _blank(exam: Exam, readings: Readings) -> bool:
    weighted = {part.id for part in exam.parts if part.weight}
    return ungraded(readings, [cell for cell in readings if cell.benchmark in weighted])
