"""Every figure that a plain section may print."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from appliance.report.critic.numerals import Numeral, numerals
from appliance.schema.results import Results
from appliance.schema.verdict import wilson

_SCOPES = {"In detail": {"classes", "segments", "fields", "confusions"}, "The search": {"tree"}}
_LEVEL, _CHANCE = 0.95, 0.5


class Ledger:
    """Classes and nodes count only in their own sections, where else they would excuse almost any number."""

    def __init__(self, results: Results, section: str) -> None:
        closed = {"candidate", "review"}.union(*(keys for title, keys in _SCOPES.items() if title != section))
        values = {_LEVEL, *_values(results.model_dump(), closed), *_derived(results, section)}
        self._plain = sorted({*values, *map(abs, values)})
        self._hundredths = sorted(
            100 * value for value in values if isinstance(value, float) or value in (0, 1)
        )
        tolerances = [-100 * gate.tolerance for gate in results.gates if gate.tolerance]
        self._signed = sorted(
            [*self._hundredths, *tolerances, *(-100 * p.tolerance for p in results.exam.parts)]
        )
        self._hundredths = sorted(map(abs, self._hundredths))

    def wrong(self, text: str) -> list[str]:
        return [
            f"{numeral.text} is not among the run's figures"
            for numeral in numerals(text)
            if not self._has(numeral)
        ]

    def _has(self, numeral: Numeral) -> bool:
        pools = [self._signed] if numeral.signed else [self._hundredths]
        for pool in pools if numeral.unit else [*pools, self._plain]:
            at = bisect_left(pool, numeral.value)
            room = 0.5 * 10**-numeral.decimals + 1e-9
            if any(abs(value - numeral.value) <= room for value in pool[max(0, at - 1) : at + 1]):
                return True
        return False


def _values(value: Any, closed: set[str]) -> Iterator[float]:
    if isinstance(value, dict):
        if isinstance(value.get("score"), float) and "items" in value:
            yield from (bound for _, bound in wilson(value["score"], value["items"]))
        for key, part in value.items():
            if key not in closed:
                yield from _values(part, closed)
    elif isinstance(value, list | tuple):
        yield len(value)
        for part in value:
            yield from _values(part, closed)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield value


def _derived(results: Results, section: str) -> Iterator[float]:
    """Sums, shares, and counts of some of a list's members."""
    cards = [card for card in (results.baseline, results.best) if card]
    yield from (sum(card.errors.values()) for card in cards)
    yield from (sum(row.errors.values()) for row in results.table)
    lists = [len(results.exam.parts), len(results.replication.repeats) if results.replication else 0]
    lists += [len(results.open_rivals), len(results.comparison.losses) if results.comparison else 0]
    if results.replication:
        lists.append(len(results.replication.environment_changes))
    if section == "In detail":
        lists += [
            len(b.classes + b.segments + b.fields) * len(cards) for card in cards for b in card.benchmarks
        ]
    if tree := results.tree:
        yield len(tree.nodes) - 1
        if section == "The search":
            spent = results.requests + results.cache_hits
            yield from (spent, spent / (tree.grid_requests or 1), _CHANCE)
            yield from (bound for node in tree.nodes for _, bound in node.quality or ())
            lists.append(len(tree.nodes))
    yield from range(max(lists) + 1)
