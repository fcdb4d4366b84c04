"""The numbers in an agent's sentence. Each must be the run's, in its unit, and said of the right side."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from appliance.report.critic.claims import BASELINE, RIVAL
from appliance.report.critic.numerals import Numeral, in_digits, numerals
from appliance.report.sentence import judged_gates
from appliance.schema.results import Results, Scorecard
from appliance.schema.verdict import Interval

Side = Literal["baseline", "rival", ""]

_SIDE = re.compile(f"(?P<baseline>{BASELINE})|{RIVAL}", re.I)
_OWNER_AFTER = re.compile(rf"(?: \w+)? (?:for|of|with|under) the (?:{_SIDE.pattern})", re.I)
_CONTRAST = re.compile(r"\b(?:from|to|against|vs|versus|than|compared|over|and)\b|\d", re.I)
_ABOUT_BOUNDS = re.compile(
    r"interval|\bCI\b|between|rang(?:e|ing)|bound|at (?:least|most|best|worst)|up to|\d%? (?:to|–) ?[-+−]?\d",
    re.I,
)
_LEVEL = re.compile(r"[ -]?(?:\w+ )?(?:interval|confidence|CI\b)", re.I)
_NOUN = re.compile(r"(?: [a-z-]+){0,2}? (item|request|candidate|node|token|second|block|error)s?\b", re.I)


@dataclass(frozen=True)
class Fact:
    value: float
    kind: str
    """`share`, `difference`, `relative`, `ratio`, or the noun that it counts."""
    side: Side = ""
    bound: bool = False


def facts(results: Results) -> list[Fact]:
    found = [*_scored(results.baseline, "baseline"), Fact(results.exam.scorer.margin, "difference")]
    found += [Fact(count, "request") for count in (results.requests, results.cache_hits)]
    found += [
        Fact(results.requests + results.cache_hits, "request"),
        Fact(len(results.exam.parts), "benchmark"),
    ]
    if best := results.best:
        found += _scored(best, "rival")
        for measure in ("quality", "tokens_per_item"):
            if before := getattr(results.baseline, measure):
                ratio = getattr(best, measure) / before
                found += [Fact(ratio, "ratio"), Fact(ratio - 1, "relative")]
    if compared := results.comparison:
        for delta in (compared.delta, compared.quality_delta, *compared.by_benchmark.values()):
            found += _interval(delta, "difference")
        found += [Fact(compared.items, "item"), Fact(compared.blocks, "block")]
        found += [Fact(compared.more_items, "item")] if compared.more_items else []
        if later := compared.later_try:
            found.append(Fact(later.low, "difference"))
        for loss in compared.losses:
            found += [Fact(loss.before, "share", "baseline"), Fact(loss.after, "share", "rival")]
            found.append(Fact(loss.items, "item"))
    for gate in judged_gates(results):
        found += [Fact(share, "share") for share in (gate.quality, gate.min_quality) if share is not None]
        found += [Fact(gate.items, "item"), *(_interval(gate.delta, "difference") if gate.delta else ())]
    if tree := results.tree:
        found += [Fact(len(tree.nodes) - less, noun) for less in (0, 1) for noun in ("node", "candidate")]
    return found


def _scored(card: Scorecard, side: Side) -> Iterator[Fact]:
    yield from (Fact(share, "share", side) for share in (card.quality, card.robustness) if share is not None)
    yield from (Fact(card.tokens_per_item, "token", side), Fact(card.items, "item"))
    yield from (
        Fact(count, noun, side) for count in [sum(card.errors.values())] for noun in ("error", "item")
    )
    if card.seconds_per_item is not None:
        yield Fact(card.seconds_per_item, "second", side)
    for benchmark in card.benchmarks:
        yield from (*_interval(benchmark.quality, "share", side), Fact(benchmark.items, "item"))
        yield from (Fact(share, "share", side) for share in benchmark.metrics.values())


def _interval(interval: Interval, kind: str, side: Side = "") -> list[Fact]:
    return [Fact(value, kind, side, bound=name != "estimate") for name, value in interval]


def wrong_numbers(sentence: str, known: list[Fact], quoted: str) -> Iterator[str]:
    """`quoted` is text whose numbers the sentence may repeat as they stand."""
    sentence = in_digits(sentence)
    repeatable = {(numeral.value, numeral.unit) for numeral in numerals(quoted)}
    found = numerals(sentence)
    for numeral in found:
        level = (numeral.value, numeral.unit) == (95, "percent") and _LEVEL.match(sentence, numeral.end)
        if level or (numeral.value, numeral.unit) in repeatable:
            continue
        fitting = [fact for fact in known if _fits(numeral, fact, sentence)]
        side = _side(numeral, sentence)
        if not fitting:
            points = numeral.unit == "percent" and any(
                fact.kind == "difference" and numeral.says(100 * fact.value) for fact in known
            )
            cause = (
                "is a difference in points, not a percentage" if points else "is not among the run's figures"
            )
            yield f"{numeral.text} {cause}"
        elif all(fact.bound for fact in fitting) and not _ABOUT_BOUNDS.search(sentence):
            yield f"{numeral.text} is one end of an interval, not the estimate"
        elif side and all(fact.side not in (side, "") for fact in fitting):
            yield f"{numeral.text} is {'not ' * (side == 'baseline')}the baseline's figure"


def states(text: str, interval: Interval) -> bool:
    """Whether the text gives the estimate and both its bounds."""
    found = numerals(text)
    return all(
        any(n.says(100 * value) or (n.decimals > 1 and n.says(value)) for n in found) for _, value in interval
    )


def _fits(numeral: Numeral, fact: Fact, sentence: str) -> bool:
    if numeral.unit == "times":
        return (
            fact.kind == "ratio"
            and numeral.says(fact.value)
            and abs(numeral.value / (fact.value or 1) - 1) < 0.1
        )
    if numeral.unit:
        relative = re.search(r"relative|tokens|cost", sentence, re.I)
        kinds = ("difference",) if numeral.unit == "points" else ("share", "relative" if relative else "")
        return fact.kind in kinds and numeral.says(100 * fact.value)
    if noun := _NOUN.match(sentence, numeral.end):
        return fact.kind == noun[1].lower() and numeral.says(fact.value)
    if fact.kind in ("share", "difference"):
        return numeral.says(100 * fact.value) or (numeral.decimals > 1 and numeral.says(fact.value))
    return fact.kind not in ("ratio", "relative") and numeral.says(fact.value)


def _side(numeral: Numeral, sentence: str) -> Side:
    """Whose figure it is said to be, where the wording leaves no doubt."""
    before = sentence[: numeral.start]
    named = _OWNER_AFTER.match(sentence, numeral.end)
    if not named and (last := [*_SIDE.finditer(before)][-1:]) and not _CONTRAST.search(before, last[0].end()):
        named = last[0]
    if named:
        return "baseline" if named["baseline"] else "rival"
    moved = re.search(
        r"(?:ros|ris|rais|f[ae]ll|improv|increas|drop|lower|went|\bup|down)[^,;()]* from $", before
    )
    return "baseline" if moved and not re.search("interval|rang", moved[0]) else ""
