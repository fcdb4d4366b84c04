"""The paired comparison of two candidates, and the verdict that follows from it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from appliance.schema.exam import Exam, Part, Rules
from appliance.schema.spec import Weights
from appliance.schema.tally import Cell, Incident, Readings, Tally
from appliance.schema.verdict import Comparison, Gate, Interval, LaterTry, Loss, Reason, Verdict
from appliance.search.interval import TAIL, Estimate, Stratum, tidy
from appliance.search.losses import losses
from appliance.search.measures import QUALITY, Measures, by_benchmark, measure, reach, score, shares, ungraded

LEAST_BLOCKS = 6
"""With fewer blocks than this, only a failed gate gives a verdict."""

_QUALITY_ALONE = Weights(quality=1)


@dataclass(frozen=True)
class _Pair:
    part: Part
    before: Measures
    after: Measures
    nothing_graded: bool
    """Of `after`."""


def compare(exam: Exam, baseline: Readings, finalist: Readings) -> Comparison:
    """The finalist against the baseline, on the cells that both have. Equal tallies give an equal result.

    Where the exam seals any blocks, the deltas rest on sealed blocks alone. A gate uses all its cells,
    and so does the guard on classes: being chosen on a block does not make the finalist look worse there.
    """
    cells = by_benchmark(baseline.keys() & finalist.keys())
    sealed = any(part.back for part in exam.parts)
    pairs = _pairs(exam, baseline, finalist, cells, lambda part: part.sealed_blocks if sealed else None)
    gated = [_pair(part, baseline, finalist, cells.get(part.id, [])) for part in exam.parts if part.gated]
    gates = tuple(_gate(exam.rules, pair) for pair in gated)
    lost = tuple(losses(exam, baseline, finalist, cells))
    delta = _difference(exam.rules, exam.scorer.weights, pairs)
    (verdict, reason), tail = _decide(exam, delta, gates, lost), TAIL * exam.share_of_chance
    if reason == "below_margin" and _undecided(finalist.values()):
        verdict, reason = "inconclusive", "judge_undecided"
    unproven = [pair for pair, gate in zip(gated, gates, strict=True) if gate.status == "unproven"]
    return Comparison(
        verdict=verdict,
        reason=reason,
        delta=delta.interval(tail),
        quality_delta=_in_quality(exam.rules, pairs, tail),
        by_benchmark={pair.part.id: _in_quality(exam.rules, [pair], tail) for pair in pairs},
        blocks=delta.blocks,
        items=delta.items,
        gates=gates,
        losses=lost,
        later_try=_later_try(exam, delta),
        more_items=_more_items(exam, reason, delta, unproven) if verdict == "inconclusive" else None,
    )


def difference(exam: Exam, before: Readings, after: Readings) -> Estimate:
    """The score of `after` minus that of `before`, on all the cells that both have, sealed or not."""
    cells = by_benchmark(before.keys() & after.keys())
    return _difference(exam.rules, exam.scorer.weights, _pairs(exam, before, after, cells, lambda _: None))


def floors(exam: Exam, readings: Readings) -> tuple[Gate, ...]:
    """The gates that need no baseline: those with a `min_quality`."""
    cells = by_benchmark(readings)
    return tuple(
        _gate(exam.rules, _pair(part, readings, readings, cells.get(part.id, [])))
        for part in exam.parts
        if part.min_quality is not None
    )


def _pair(part: Part, before: Readings, after: Readings, cells: Sequence[Cell]) -> _Pair:
    return _Pair(part, measure(part, before, cells), measure(part, after, cells), ungraded(after, cells))


def _pairs(
    exam: Exam,
    before: Readings,
    after: Readings,
    cells: dict[str, list[Cell]],
    only: Callable[[Part], range | None],
) -> list[_Pair]:
    pairs = []
    for part in exam.parts:
        blocks = only(part)
        used = [cell for cell in cells.get(part.id, []) if blocks is None or cell.block in blocks]
        if part.weight and used:
            pairs.append(_pair(part, before, after, used))
    return pairs


def _difference(rules: Rules, weights: Weights, pairs: Sequence[_Pair]) -> Estimate:
    bound = abs(weights.quality) + abs(weights.robustness) + (abs(weights.cost) + abs(weights.latency)) / 2
    if not pairs:
        return Estimate(0.0, (), bound)
    # A benchmark on its own counts in full, even a gate of weight 0.
    parts = shares([pair.part for pair in pairs]) if len(pairs) > 1 else np.ones(1)
    before = parts @ np.array([pair.before.value for pair in pairs])
    after = parts @ np.array([pair.after.value for pair in pairs])
    strata = []
    for share, pair in zip(parts, pairs, strict=True):
        if pair.after.blocks < rules.few_blocks and not (
            weights.robustness or weights.cost or weights.latency
        ):
            strata.append(_by_items(pair, share * reach(weights)))
            continue
        old = before + share * (pair.before.without - pair.before.value)
        new = after + share * (pair.after.without - pair.after.value)
        without = score(weights, new, old) - score(weights, old, old)
        strata.append(Stratum.of(without, pair.after.distinct, share * reach(weights)))
    return Estimate(float(score(weights, after, before) - score(weights, before, before)), strata, bound)


def _by_items(pair: _Pair, reach: float) -> Stratum:
    """A few blocks cannot show how they vary, so this takes the variance of two unpaired shares."""
    spread = sum(arm.value[QUALITY] * (1 - arm.value[QUALITY]) for arm in (pair.before, pair.after))
    items = max(pair.after.independent, 1.0)
    return Stratum(reach**2 * spread / items, pair.after.blocks, pair.after.distinct, reach, 2 * (items - 1))


def _in_quality(rules: Rules, pairs: Sequence[_Pair], tail: float = TAIL) -> Interval:
    return _difference(rules, _QUALITY_ALONE, pairs).interval(tail)


def _gate(rules: Rules, pair: _Pair) -> Gate:
    part, quality, delta = pair.part, tidy(pair.after.value[QUALITY]), None
    if part.min_quality is None:
        delta = _in_quality(rules, [pair])
        failed = delta.high < 0 or (rules.observed_drop_fails and -delta.estimate > part.tolerance)
        passed = delta.low > -part.tolerance
    else:
        passed = bool(pair.after.items)
        failed = passed and quality < part.min_quality
    blank = rules.needs_grades and pair.nothing_graded
    return Gate(
        benchmark=part.id,
        status="failed" if failed or blank else "passed" if passed else "unproven",
        quality=quality,
        items=pair.after.items,
        min_quality=part.min_quality,
        tolerance=part.tolerance if delta else None,
        delta=delta,
        nothing_graded=blank,
    )


def _tail(exam: Exam, try_number: int) -> float:
    """The chance of a false switch that one rival has in one try. Over all tries, these have a finite sum."""
    return TAIL * exam.share_of_chance / float(try_number**exam.rules.try_exponent) / exam.rivals


def _later_try(exam: Exam, delta: Estimate) -> LaterTry | None:
    if (tail := _tail(exam, exam.try_number)) == TAIL * exam.share_of_chance:
        return None
    return LaterTry(number=exam.try_number, level=tidy(1 - 2 * tail), low=delta.interval(tail).low)


def _decide(
    exam: Exam, delta: Estimate, gates: Sequence[Gate], lost: Sequence[Loss]
) -> tuple[Verdict, Reason]:
    interval, statuses = delta.interval(TAIL * exam.share_of_chance), {gate.status for gate in gates}
    if "failed" in statuses and (exam.rules.observed_drop_fails or delta.blocks >= LEAST_BLOCKS):
        return "keep", "gate_failed"
    if delta.blocks < LEAST_BLOCKS:
        return "inconclusive", "too_few_blocks"
    blocked = any(not loss.accepted for loss in lost)
    clear = (_later_try(exam, delta) or interval).low > 0
    if clear and "unproven" not in statuses and not blocked:
        return "switch", "better"
    if interval.high < exam.scorer.margin:
        return "keep", "class_lost" if blocked and interval.low > 0 else "below_margin"
    if blocked:
        return "keep", "class_lost"
    if clear:
        return "inconclusive", "gate_unproven"
    if interval.low <= 0:
        return "inconclusive", "uncertain"
    return "inconclusive", "repeated_tries" if exam.try_number > 1 else "many_rivals"


def _undecided(tallies: Collection[Tally]) -> bool:
    """A judge that goes by a reply's place makes ties of most pairs, which is no sign that they are level."""
    splits = sum(
        count for tally in tallies for incident, count in tally.incidents if incident is Incident.SPLIT
    )
    return 2 * splits > sum(tally.items for tally in tallies)


def _more_items(exam: Exam, reason: Reason, delta: Estimate, unproven: Sequence[_Pair]) -> int | None:
    """The items that would settle the verdict if the estimates stayed where they are."""
    if reason == "judge_undecided":
        return None
    if reason == "gate_unproven":
        gates = [(_difference(exam.rules, _QUALITY_ALONE, [pair]), pair.part.tolerance) for pair in unproven]
        needs = [gate.more_items(max(gate.value + tolerance, -gate.value)) for gate, tolerance in gates]
        return None if None in needs else max(1, sum(filter(None, needs)))
    # With more items it is another comparison, and so the next try.
    to_switch = delta.more_items(delta.value, _tail(exam, exam.try_number + 1))
    to_keep = delta.more_items(exam.scorer.margin - delta.value)
    need = min((one for one in (to_switch, to_keep) if one is not None), default=None)
    if reason == "too_few_blocks":
        size = max(part.blocks.size for part in exam.parts if part.weight)
        return max(need or 0, (LEAST_BLOCKS - delta.blocks) * size)
    return None if need is None else max(1, need)
