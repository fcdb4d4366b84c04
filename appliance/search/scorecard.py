"""One candidate's results, from its tallies and the vocabularies that they index."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from appliance.schema.candidate import Candidate
from appliance.schema.exam import Exam, Part
from appliance.schema.manifest import MACRO_F1, RETRIEVAL_RECALL, WIN_RATE, Manifest
from appliance.schema.results import BenchmarkScore, ClassScore, Confusion, Scorecard, SliceScore
from appliance.schema.tally import Cell, Readings, total
from appliance.schema.verdict import Interval, wilson
from appliance.search.interval import Estimate, Stratum, tidy
from appliance.search.measures import (
    QUALITY,
    ROBUSTNESS,
    SECONDS,
    TOKENS,
    Measures,
    by_benchmark,
    macro_f1,
    measure,
    shares,
)

_ENOUGH_BLOCKS = 15


def scorecard(
    exam: Exam, manifests: Mapping[str, Manifest], candidate: Candidate, readings: Readings, timed: bool
) -> Scorecard:
    """The results on the cells in `readings`, or on the sealed ones alone where it holds any.

    A benchmark of weight 0 is listed, on all its cells, and enters no total. Counts are per seed, on
    unperturbed items. A count of errors is rounded up, so that no error disappears.
    """
    cells = _reported_cells(exam, readings)
    parts = [part for part in exam.parts if cells[part.id]]
    measures = [measure(part, readings, cells[part.id]) for part in parts]
    benchmarks = tuple(
        _benchmark(part, manifests[part.id], readings, cells[part.id], measured)
        for part, measured in zip(parts, measures, strict=True)
    )
    weighted = [benchmark for part, benchmark in zip(parts, benchmarks, strict=True) if part.weight]

    def mean(column: int) -> float:
        return tidy(shares(parts) @ [measured.value[column] for measured in measures])

    return Scorecard(
        model=candidate.model.name,
        candidate=candidate,
        quality=mean(QUALITY),
        items=sum(benchmark.items for benchmark in weighted),
        errors=dict(sum((Counter(benchmark.errors) for benchmark in weighted), Counter[str]())),
        robustness=mean(ROBUSTNESS) if any(cell.perturbed for cell in readings) else None,
        tokens_per_item=mean(TOKENS),
        seconds_per_item=mean(SECONDS) if timed else None,
        benchmarks=benchmarks,
    )


def level(measures: Measures) -> Interval:
    """A candidate's own quality on one benchmark. A few blocks cannot show how they vary, so items do."""
    if measures.blocks < _ENOUGH_BLOCKS:
        return wilson(tidy(measures.value[QUALITY]), measures.independent)
    stratum = Stratum.of(measures.without[:, QUALITY], measures.distinct, 1.0)
    found = Estimate(measures.value[QUALITY], [stratum]).interval()
    return Interval(estimate=found.estimate, low=max(found.low, 0.0), high=min(found.high, 1.0))


def overall(exam: Exam, readings: Readings) -> Interval:
    """A candidate's quality over the weighted benchmarks, on all the cells given."""
    cells = by_benchmark(readings)
    parts = [part for part in exam.parts if part.weight and part.id in cells]
    levels = [level(measure(part, readings, cells[part.id])) for part in parts]
    if len(levels) == 1:
        return levels[0]
    weighted = list(zip(shares(parts), levels, strict=True))
    mean = sum(share * one.estimate for share, one in weighted)
    below = math.hypot(*(share * (one.estimate - one.low) for share, one in weighted))
    above = math.hypot(*(share * (one.high - one.estimate) for share, one in weighted))
    return Interval(estimate=tidy(mean), low=tidy(mean - below), high=tidy(mean + above))


def _reported_cells(exam: Exam, readings: Readings) -> dict[str, list[Cell]]:
    groups = by_benchmark(readings)
    cells = {part.id: groups.get(part.id, []) for part in exam.parts}
    sealed = {
        part.id: [cell for cell in cells[part.id] if cell.block in part.sealed_blocks]
        for part in exam.parts
        if part.weight
    }
    return cells | sealed if any(sealed.values()) else cells


def _benchmark(
    part: Part, manifest: Manifest, readings: Readings, cells: Sequence[Cell], measures: Measures
) -> BenchmarkScore:
    tally = total(readings[cell] for cell in cells if not cell.perturbed)
    runs = max(tally.items, 1)

    def per_seed(count: int) -> int:
        return -(-count * measures.items // runs)

    def slices(names: Sequence[str], rows: Sequence[tuple[int, int, float]]) -> tuple[SliceScore, ...]:
        return tuple(
            SliceScore(name=names[index], items=per_seed(items), score=tidy(points / items))
            for index, items, points in rows
            if items
        )

    classes = tuple(
        ClassScore(
            name=manifest.classes[index],
            items=per_seed(true),
            precision=right / given if given else 0.0,
            recall=right / true if true else 0.0,
            f1=2 * right / (true + given),
        )
        for index, true, given, right in tally.classes
        if true + given
    )
    metrics = {name: tidy(points / runs) for name, points in zip(part.metrics, tally.sums, strict=False)}
    if classes:
        metrics[MACRO_F1] = tidy(macro_f1(tally))
    if tally.retrieved:
        metrics[RETRIEVAL_RECALL] = tidy(tally.retrieved[1] / tally.retrieved[0])
    if not (manifest.labelled or part.judged):
        del metrics[WIN_RATE]
    return BenchmarkScore(
        id=part.id,
        metric=part.metric,
        quality=level(measures),
        items=measures.items,
        metrics=metrics,
        errors={str(fault): per_seed(count) for fault, count in tally.errors if count},
        classes=classes,
        segments=slices(manifest.segments, tally.segments),
        fields=slices(manifest.fields, tally.fields),
        confusions=tuple(
            Confusion(true=manifest.classes[true], given=manifest.classes[given], items=per_seed(count))
            for (true, given), count in tally.confusions
        ),
    )
