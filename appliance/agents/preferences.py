"""The pairs that a search's races have settled: of two proposals, which was the better."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations

from appliance.agents.briefing import briefing_for, label, menu_for
from appliance.agents.pair_schema import Choice, Pair, Preferences
from appliance.schema.tree import Node
from appliance.search.interval import Estimate
from appliance.search.lab import History
from appliance.search.operators import operator_between
from appliance.search.verdict import difference

_ERRORS = 2.0
"""A difference is real if it is this many standard errors."""
_MOST_PAIRS = 100


def preferences(history: History) -> Preferences:
    situations, nodes, readings = history
    problem = situations[0].problem
    sizes = [len(situation.tree.nodes) for situation in situations]
    batches = {
        node.id: bisect_right(sizes, node.id) - 1
        for node in nodes
        if node.items and node.stage != "ablate" and node.mutation in (*problem.expanders, "model_swap")
    }

    def choice(node: int, other: int) -> Choice | None:
        child, parent = nodes[node], nodes[nodes[node].parent or 0]
        if node == nodes[other].parent:
            return None
        kind = operator_between(child.mutation, parent.candidate, child.candidate)
        return Choice(parent=parent.id, operator=kind, label=label(parent, child.candidate))

    gaps = {
        (batch, first, second): difference(problem.exam, readings[first], readings[second])
        for batch, first, second in _comparable(nodes, batches)
    }
    noise, pairs = _noise(gaps.values()), []
    for (batch, first, second), gap in gaps.items():
        better, worse = (second, first) if gap.value > 0 else (first, second)
        sides = choice(better, worse), choice(worse, better)
        real = gap.blocks > 1 and gap.value**2 > _ERRORS**2 * max(gap.variance, noise / gap.blocks)
        if real and nodes[better].feasible and sides[0] != sides[1]:
            margin = round(abs(gap.value), 4)
            pairs.append(
                Pair(briefing=batch, better=sides[0], worse=sides[1], margin=margin, items=gap.items)
            )
    pairs = sorted(pairs, key=lambda pair: -pair.items)[:_MOST_PAIRS]
    used = sorted({pair.briefing for pair in pairs})
    return Preferences(
        briefings=tuple(briefing_for(situations[batch], list(menu_for(situations[batch]))) for batch in used),
        pairs=tuple(pair.model_copy(update={"briefing": used.index(pair.briefing)}) for pair in pairs),
    )


def _noise(gaps: Collection[Estimate]) -> float:
    """The variance of a difference on one block, over the whole search.

    A clear loser is dropped after two or three blocks, which are too few to show how much they vary.
    """
    weighted = sum((gap.blocks - 1) * gap.blocks * sum(one.variance for one in gap.strata) for gap in gaps)
    return weighted / max(sum(gap.blocks - 1 for gap in gaps), 1)


def _comparable(nodes: Sequence[Node], batches: dict[int, int]) -> Iterator[tuple[int, int, int]]:
    """A node and its parent, or two nodes of one parent or batch: each after the batch that had both."""
    for node, batch in batches.items():
        yield batch, nodes[node].parent or 0, node
    for first, second in combinations(batches, 2):
        if batches[first] == batches[second] or nodes[first].parent == nodes[second].parent:
            yield batches[first], first, second
