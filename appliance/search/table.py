"""One row for each model that took part in a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from appliance.schema.exam import Exam
from appliance.schema.manifest import AGREEMENT
from appliance.schema.results import ModelRow
from appliance.schema.spec import Scorer
from appliance.schema.tally import Readings, total
from appliance.search.interval import TAIL, tidy
from appliance.search.scorecard import overall
from appliance.search.verdict import difference


@dataclass(frozen=True)
class Entry:
    model: str
    name: str
    arm: str | None
    readings: Readings
    """Those that its row reports on."""
    baseline: Readings
    """The baseline's, on those cells at least."""
    moved: tuple[int, int] | None = None
    """The items that it fixed and broke, where those are known from elsewhere than its tallies."""


def table(
    exam: Exam, entries: Sequence[Entry], labelled: bool, samples: bool, paired: bool
) -> tuple[ModelRow, ...]:
    """The first entry is the baseline, which may sample. `paired` tallies count fixed and broken items."""
    exam = exam.model_copy(update={"scorer": Scorer()})
    rows = [_row(exam, entry, index > 0, paired) for index, entry in enumerate(entries)]
    if not labelled:
        parts = tuple(part.model_copy(update={"metric": AGREEMENT}) for part in exam.parts)
        for index in range(not samples, len(rows)):
            found = overall(exam.model_copy(update={"parts": parts}), entries[index].readings)
            shown = {"agreement": found.estimate, "agreement_low": found.low, "agreement_high": found.high}
            rows[index] = rows[index].model_copy(update=shown)
    if exam.by_agreement or len(rows) == 1:
        return tuple(rows)
    gains = [row.delta.estimate if row.delta else 0.0 for row in rows]
    best = entries[gains.index(max(gains))]
    return tuple(
        row.model_copy(update={"near_best": _near(exam, entry, best, entries[0], TAIL / (len(rows) - 1))})
        for row, entry in zip(rows, entries, strict=True)
    )


def _near(exam: Exam, entry: Entry, best: Entry, baseline: Entry, tail: float) -> bool:
    """Entries of a search that met different items are compared by their leads on the baseline."""
    if entry is best:
        return True
    if entry.readings.keys() & best.readings.keys():
        return difference(exam, best.readings, entry.readings).interval(tail).high >= 0
    ours, theirs = (difference(exam, one.baseline, one.readings).interval(tail) for one in (entry, best))
    return (0 if entry is baseline else ours.high) >= (0 if best is baseline else theirs.low)


def _row(exam: Exam, entry: Entry, is_rival: bool, paired: bool) -> ModelRow:
    weighted = {part.id for part in exam.parts if part.weight}
    plain = {
        cell: one for cell, one in entry.readings.items() if cell.benchmark in weighted and not cell.perturbed
    }
    tally, seeds = total(plain.values()), len({cell.seed for cell in plain})
    quality = None if exam.by_agreement else overall(exam, plain)
    compared, tail = is_rival and quality is not None, TAIL * (exam.share_of_chance if entry.arm else 1)
    moved = (round(tally.fixed / seeds), round(tally.broken / seeds)) if paired else entry.moved
    return ModelRow(
        model=entry.model,
        name=entry.name,
        arm=entry.arm,
        quality=quality and quality.estimate,
        low=quality and quality.low,
        high=quality and quality.high,
        items=tally.items // seeds,
        errors={str(fault): -(-count // seeds) for fault, count in tally.errors},
        delta=difference(exam, entry.baseline, plain).interval(tail) if compared else None,
        fixed=moved[0] if moved and compared else None,
        broken=moved[1] if moved and compared else None,
        retrieval_recall=tidy(tally.retrieved[1] / tally.retrieved[0]) if tally.retrieved else None,
        seconds_per_item=tidy(tally.seconds / tally.items) or None,
        tokens_per_second=round(tally.written / tally.writing, 3) if tally.writing else None,
        memory_bytes=tally.memory or None,
        fits_gpu=not tally.off_gpu if tally.memory else None,
    )
