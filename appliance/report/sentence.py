"""The verdict in plain words. Cheap to import: the terminal prints it too."""

from collections import Counter
from collections.abc import Iterator

from appliance.report import replication
from appliance.report.words import (
    capital,
    counted,
    joined,
    metric_name,
    percent,
    percent_range,
    points,
    points_range,
)
from appliance.schema.results import ModelRow, Results, Scorecard
from appliance.schema.spec import Weights
from appliance.schema.tally import Fault
from appliance.schema.verdict import Comparison, Gate, Interval, Loss, OpenRival

_LONGEST_CHANGES = 130
_MOST_NAMED = 3
_FIXES: dict[str, str] = {
    Fault.NO_ANSWER: "Say in the prompt what form the answer takes, or set decoding.constrained: true",
    Fault.TOKEN_CAP: "Raise decoding.max_tokens, or ask for a shorter answer",
    Fault.CONTEXT_OVERFLOW: "Raise decoding.num_ctx, or shorten the prompt",
    Fault.REPETITION: "Raise decoding.repeat_penalty or the temperature",
    Fault.PATCH_ERROR: "Mend the patch",
}


def headline(results: Results, names: bool = True) -> str:
    """What the run found, with its interval, on one line. Without `names`, it names no class or segment."""
    if results.replication:
        parts = [replication.sentence(results.replication), _gates(results)]
    elif results.nothing_graded:
        parts = [_nothing_graded(results)]
    elif results.exam.by_agreement:
        parts = [_agreement(results), *_ungraded(results), _gates(results)]
    elif results.mode == "eval":
        parts = [f"{_scores(results, results.baseline)}.", *_ungraded(results), _gates(results)]
    elif results.comparison and results.best:
        comparison = results.comparison
        parts = [*_compared(results, results.best, comparison), _losses(comparison, names)]
        parts += [*_ungraded(results), _gates(results), _later_try(comparison, _unit(results))]
        parts += [_more(comparison, _unit(results)), _open_rivals(results)]
    else:
        parts = [_unconfirmed(results), *_ungraded(results), _gates(results), _open_rivals(results)]
    return " ".join(" ".join(parts).split())


def judged_gates(results: Results) -> tuple[Gate, ...]:
    """The challenger's gates, also where they do not decide the exit code, and the baseline's floors."""
    return tuple(dict.fromkeys((*(results.comparison.gates if results.comparison else ()), *results.gates)))


def challenger(results: Results) -> str:
    """The word for what is set against the baseline."""
    return {"v1": "change", "compare": "rival"}.get(results.mode, "finalist")


def scored_on_quality(results: Results) -> bool:
    """Whether the score is the quality and nothing else."""
    return results.exam.scorer.weights == Weights(quality=1)


def _scores(results: Results, card: Scorecard) -> str:
    weighted = {part.id for part in results.exam.parts if part.weight}
    scores = sorted((b for b in card.benchmarks if b.id in weighted), key=lambda b: -b.quality.estimate)
    phrases = [
        f"{percent(b.quality.estimate)} {metric_name(b.metric)} on {b.id} "
        f"(95% interval {percent_range(b.quality)}, {counted(b.items, 'item')})"
        for b in scores
    ]
    if len(phrases) == 1:
        return f"{card.model} scores {phrases[0]}"
    spread = f"from {phrases[-1]} to {phrases[0]}" if len(phrases) > _MOST_NAMED else joined(phrases)
    return f"{card.model} has a quality of {percent(card.quality)} over {len(phrases)} benchmarks: {spread}"


def _compared(results: Results, best: Scorecard, comparison: Comparison) -> list[str]:
    noun = "held-out item" if results.scored_on == "sealed" else "item"
    items = counted(comparison.items, noun)
    if _unit(results) == "group":
        items = f"{counted(best.items, noun)} in {counted(comparison.items, 'group')}"
    levels = f"{percent(best.quality)} against {percent(results.baseline.quality)}"
    lead = f"{_LEADS[comparison.verdict]}: {_subject(results)}"
    if scored_on_quality(results):
        found = f"{lead} {_moves(_quality_name(results), comparison.quality_delta)}, {levels} on {items}."
    else:
        found = (
            f"{lead} {_moves('the weighted score', comparison.delta)} on {items}. "
            f"On quality alone, it {_moves(_quality_name(results), comparison.quality_delta)}, {levels}."
        )
    return [found, _why(results, comparison)]


_LEADS = {"switch": "Switch", "keep": "Keep the baseline", "inconclusive": "Inconclusive"}


def _agreement(results: Results) -> str:
    baseline, *rivals = results.table

    def share(row: ModelRow) -> str:
        bounds = (percent(bound or 0) for bound in (row.agreement, row.agreement_low, row.agreement_high))
        return "{} (95% interval {} to {})".format(*bounds)

    closest = sorted(rivals, key=lambda row: -(row.agreement or 0))[:_MOST_NAMED]
    itself = f" It agrees with itself at {share(baseline)}." if baseline.agreement is not None else ""
    return (
        f"Agreement with {baseline.name} on {counted(baseline.items, 'item')}: "
        f"{joined([f'{row.name} {share(row)}' for row in closest])}.{itself} "
        "There is no verdict, since agreement does not say who is right."
    )


def _subject(results: Results) -> str:
    if results.mode == "compare":
        return next(row.name for row in results.table if row.arm == "best")
    changes = "; ".join(results.changes)
    if len(changes) > _LONGEST_CHANGES:
        changes = counted(len(results.changes), "setting") + " changed"
    noun = "runner-up" if results.runner_up else challenger(results)
    return f"the {noun}" + (f" ({changes})" if changes else "")


def _quality_name(results: Results) -> str:
    metrics = {part.metric for part in results.exam.parts if part.weight}
    return metric_name(metrics.pop()) if len(metrics) == 1 else "quality"


def _moves(what: str, delta: Interval) -> str:
    interval = f"(95% interval {points_range(delta)})"
    if not delta.estimate:
        return f"leaves {what} level {interval}"
    if delta.low <= 0 <= delta.high:
        return f"moves {what} by {points(delta.estimate)} points {interval}"
    verb = "raises" if delta.estimate > 0 else "lowers"
    return f"{verb} {what} by {points(delta.estimate)[1:]} points {interval}"


def _why(results: Results, comparison: Comparison) -> str:
    match comparison.reason:
        case "below_margin" if comparison.delta.high >= 0:
            margin = f"{100 * results.exam.scorer.margin:g}"
            return f"Any gain is below the margin of {margin} point{'' if margin == '1' else 's'}."
        case "too_few_blocks":
            return f"{counted(comparison.blocks, 'block')} of items cannot carry a verdict."
        case "many_rivals":
            return f"Among {results.exam.rivals} rivals, such a lead can be luck."
        case "judge_undecided":
            return "On most pairs the judge's pick changed with their order. Choose another judge."
        case "uncertain":
            return "The interval holds both no gain and a gain worth having."
        case _:
            return ""


def _unit(results: Results) -> str:
    """What a comparison counts."""
    weighted = {part.id for part in results.exam.parts if part.weight}
    return "group" if any(use.groups and use.name in weighted for use in results.datasets) else "item"


def _later_try(comparison: Comparison, unit: str) -> str:
    if not (later := comparison.later_try) or later.number == 1:
        return ""
    lead = f"This is try {later.number:,} on these items"
    if comparison.verdict == "switch":
        return f"{lead}, and the gain is clear enough for that."
    if comparison.reason != "repeated_tries":
        return f"{lead}."
    return (
        f"{lead}, and among so many tries such a gain can be luck. "
        f"On {counted(comparison.items, f'fresh {unit}')} alone, the same gain would be enough."
    )


def _more(comparison: Comparison, unit: str) -> str:
    if comparison.verdict != "inconclusive" or comparison.reason == "judge_undecided":
        return ""
    if comparison.more_items is None:
        return "No practical number of further items would settle it."
    return f"About {counted(comparison.more_items, f'more compared {unit}')} would settle it."


def _losses(comparison: Comparison, names: bool) -> str:
    def phrase(loss: Loss) -> str:
        what = f"the {loss.kind} {loss.name}" if names else f"a {loss.kind}"
        falls = f"goes from {percent(loss.before)} to {percent(loss.after)}"
        return f"{what} of {loss.benchmark} {falls} on {counted(loss.items, 'item')}"

    def phrases(losses: list[Loss]) -> str:
        rest = len(losses) - _MOST_NAMED
        return joined([*map(phrase, losses[:_MOST_NAMED]), *[f"{rest} more fall too"] * (rest > 0)])

    blocking = [loss for loss in comparison.losses if not loss.accepted]
    accepted = [loss for loss in comparison.losses if loss.accepted]
    said = [f"{capital(phrases(blocking))}."] if blocking else []
    if comparison.reason == "class_lost":
        said.append("With such a loss there is no switch, unless the benchmark lists it under accept_losses.")
    return " ".join(said + ([f"The spec accepts that {phrases(accepted)}."] if accepted else []))


def _commonest_fault(card: Scorecard) -> str:
    return Counter(card.errors).most_common(1)[0][0]


def _ungraded(results: Results) -> Iterator[str]:
    sides = {"the" if results.mode == "eval" else "the baseline's": results.baseline}
    if results.best:
        sides[f"the {challenger(results)}'s"] = results.best
    for whose, card in sides.items():
        if 2 * (failed := min(sum(card.errors.values()), card.items)) > card.items:
            yield (
                f"{'Most' if failed < card.items else 'None'} of {whose} replies "
                f"could {'not ' * (failed < card.items)}be graded: {failed:,} of {card.items:,} scored zero, "
                f"chiefly for {_commonest_fault(card)}."
            )


def _nothing_graded(results: Results) -> str:
    faults = list(dict.fromkeys(_commonest_fault(card) for card in (results.baseline, results.best) if card))
    sides = f"the baseline or the {challenger(results)}" if results.best else "the baseline"
    fixes = " ".join(f"{_FIXES[fault]}." for fault in faults if fault in _FIXES)
    return (
        f"No verdict: no reply of {sides} could be graded, chiefly for {joined(faults)}. "
        f"{fixes} Then run the spec again."
    )


def _open_rivals(results: Results) -> str:
    def phrase(rival: OpenRival) -> str:
        if rival.delta is None:
            return f"{rival.model} (it answered no item)"
        lead = f"{points(rival.delta.estimate)} points on {counted(rival.items, 'search item')}"
        return f"{rival.model} ({lead}, 95% interval {points_range(rival.delta)})"

    if not (rivals := results.open_rivals):
        return ""
    first = challenger(results) if results.verdict in ("switch", None) and results.winner else "baseline"
    rest = len(rivals) - _MOST_NAMED
    named = [*map(phrase, rivals[:_MOST_NAMED]), *[f"{rest} more"] * (rest > 0)]
    return f"Not ruled out against the {first}: {joined(named)}."


def _gates(results: Results) -> str:
    gates = judged_gates(results)
    troubled = sorted((gate for gate in gates if gate.status != "passed"), key=lambda gate: gate.status)
    if not troubled:
        count = len({gate.benchmark for gate in gates})
        return ("Its gate passes." if count == 1 else f"All {count} gates pass.") if gates else ""
    rest = len(troubled) - _MOST_NAMED
    said = [*map(_gate, troubled[:_MOST_NAMED]), *[f"{rest} more did not pass."] * (rest > 0)]
    return " ".join([*said, _unmet_floor(results, gates)])


def _gate(gate: Gate) -> str:
    lead = (
        f"The must-not-fail gate on {gate.benchmark} {'fails' if gate.status == 'failed' else 'is unproven'}"
    )
    lead += " for the baseline" * gate.of_baseline
    if gate.nothing_graded:
        return f"{lead}: no reply could be graded."
    if gate.delta:
        return f"{lead}: {points(gate.delta.estimate)} points (95% interval {points_range(gate.delta)})."
    if gate.items and gate.min_quality is not None:
        return f"{lead}: {percent(gate.quality)} against a floor of {percent(gate.min_quality)}."
    return f"{lead}."


def _unmet_floor(results: Results, gates: tuple[Gate, ...]) -> str:
    """Said where every side that was judged misses a floor, and so did the other rivals in the search."""
    floors = [gate for gate in gates if gate.min_quality is not None]
    missed = {gate.benchmark for gate in floors if gate.status == "failed"}
    missed -= {gate.benchmark for gate in floors if gate.status != "failed"}
    if results.mode == "eval" or results.replication or not missed:
        return ""
    judged = {gate.of_baseline for gate in floors if gate.benchmark in missed}
    if tree := results.tree:
        known = {0 if of_baseline else tree.finalist for of_baseline in judged}
        models = [node for node in tree.nodes if node.source == "spec" and node.id not in known]
        unmet = (True in judged or not results.comparison) and all(node.below_floor for node in models)
    else:
        unmet = True in judged
    return "So no model meets the floor." if unmet else ""


def _unconfirmed(results: Results) -> str:
    baseline, best = results.baseline, results.winner
    if results.verdict and results.best is None:
        others = len(results.tree.nodes) - 1 if results.tree else 0
        cause = (
            f"of {counted(others, 'other candidate')}, none could be the finalist"
            if others
            else "the search had nothing else to try"
        )
        return f"{_LEADS[results.verdict]}: {cause}. On the search's items, {_scores(results, baseline)}."
    sealed = any(part.back for part in results.exam.parts)
    cause = "nothing was confirmed" if sealed else "no items were held out"
    lead = f"{_LEADS[results.verdict] if results.verdict else 'No verdict'}: {cause}, so this is a ranking."
    if best is None:
        return f"{lead} The baseline leads it: {_scores(results, baseline)}."
    return (
        f"{lead} First comes {_subject(results)}: {_scores(results, best)}, against the baseline's "
        f"{percent(baseline.quality)}. That flatters it, since it was chosen on these items."
    )
