"""Where things go in the pictures of a tree and of its Pareto front, in pixels."""

import math
import textwrap
from collections import defaultdict
from dataclasses import dataclass

from appliance.schema.tree import Node, Tree

CARD_WIDTH, CARD_HEIGHT = 196, 76
_COLUMN, _ROW, _MARGIN = 232, 88, 6
_LINE_CHARACTERS = 25

PLOT_WIDTH, PLOT_HEIGHT = 920, 300
LEFT, RIGHT, TOP, BOTTOM = 68, 900, 20, 254


@dataclass(frozen=True)
class Card:
    node: Node
    x: int
    y: int
    lines: list[str]
    winning: bool
    """Whether it lies on the way from the baseline to the winner."""
    edge: str | None
    """The SVG path from its parent."""


@dataclass(frozen=True)
class Point:
    node: Node
    x: float
    y: float


@dataclass(frozen=True)
class Front:
    points: list[Point]
    labelled: set[int]
    stairs: str | None
    """The SVG path along the front. None where terms that the plot lacks have shaped it."""
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def cards(tree: Tree) -> list[Card]:
    """A column for each depth. The winner's line runs along the top row."""
    line, children = {tree.winner}, defaultdict(list)
    for node in reversed(tree.nodes):
        children[node.parent].append(node)
        if node.id in line and node.parent is not None:
            line.add(node.parent)
    placed: dict[int, Card] = {}
    free: dict[int, int] = defaultdict(int)
    waiting = [(tree.nodes[0], 0, 0)]
    while waiting:
        node, depth, parents_row = waiting.pop()
        # A parent starts below the next column's last node, so that no two families' edges meet.
        row = max(parents_row, free[depth], free[depth + 1] if children[node.id] else 0)
        free[depth] = row + 1
        x, y, edge = _MARGIN + depth * _COLUMN, _MARGIN + row * _ROW, None
        if node.parent is not None:
            parent = placed[node.parent]
            edge = _elbow(parent.x + CARD_WIDTH, parent.y + CARD_HEIGHT // 2, x, y + CARD_HEIGHT // 2)
        lines = textwrap.wrap(node.change, _LINE_CHARACTERS, max_lines=2, placeholder="…")
        placed[node.id] = Card(node, x, y, lines, node.id in line, edge)
        last_first = sorted(children[node.id], key=lambda one: (one.id in line, not children[one.id]))
        waiting += [(child, depth + 1, row) for child in last_first]
    return list(placed.values())


def front(tree: Tree, chosen: int) -> Front | None:
    """Quality against tokens per item."""
    measured = [(node, node.tokens_per_item or 0.0, node.terms) for node in tree.nodes if node.terms]
    if not measured:
        return None
    across = _ticks(0, max(tokens for _, tokens, _ in measured) or 1)
    qualities = [100 * terms.quality for _, _, terms in measured]
    up = _ticks(max(0, min(qualities) - 2), min(100, max(qualities) + 2))

    def x(tokens: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * tokens / across[-1], 1)

    def y(quality: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (quality - up[0]) / (up[-1] - up[0]), 1)

    points = [Point(node, x(tokens), y(100 * terms.quality)) for node, tokens, terms in measured]
    steps = sorted((point.x, point.y) for point in points if point.node.id in tree.front)
    terms = measured[0][2]
    flat = steps and (terms.robustness, terms.latency, terms.variance) == (None, None, None)
    return Front(
        labelled=_labelled(points, [chosen, tree.winner, 0, *tree.front]),
        points=sorted(points, key=lambda point: (point.node.id == tree.winner, point.node.id in tree.front)),
        stairs=f"M{steps[0][0]} {steps[0][1]}" + "".join(f"H{a}V{b}" for a, b in steps[1:]) if flat else None,
        x_ticks=[(x(tick), f"{tick:,g}") for tick in across],
        y_ticks=[(y(tick), f"{tick:g}%") for tick in up],
    )


def _labelled(points: list[Point], wanted: list[int]) -> set[int]:
    """Those of the wanted nodes whose label would cover no earlier one's."""
    by_id, kept = {point.node.id: point for point in points}, list[Point]()
    for point in (by_id[node] for node in wanted if node in by_id):
        if all(abs(point.x - other.x) > 50 or abs(point.y - other.y) > 12 for other in kept):
            kept.append(point)
    return {point.node.id for point in kept}


def _elbow(x: int, y: int, to_x: int, to_y: int) -> str:
    if y == to_y:
        return f"M{x} {y}H{to_x}"
    return f"M{x} {y}H{(x + to_x) // 2 - 8}q8 0 8 8V{to_y - 8}q0 8 8 8H{to_x}"


def _ticks(low: float, high: float) -> list[float]:
    """Round values that enclose the range."""
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5 >= high - low - 1e-9)
    return [step * n for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
