"""Pictures of a search: its tree, its Pareto front and its progress."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from appliance.report.canvas import BLUE, GREY, INK, ORANGE, label, legend_above, png
from appliance.report.interval_plot import whiskers
from appliance.schema.tree import Node, Tree

MOST_ROWS = 40

_INDENT = 0.025
_DEEPEST = 10


def outline(tree: Tree) -> list[tuple[Node, int]]:
    """Every node with its depth, each one straight after its parent or its elder sibling's offspring."""
    children = defaultdict(list)
    for node in tree.nodes:
        children[node.parent].append(node)
    rows, waiting = [], [(node, 0) for node in reversed(children[None])]
    while waiting:
        node, depth = waiting.pop()
        rows.append((node, depth))
        waiting += [(child, depth + 1) for child in reversed(children[node.id])]
    return rows


def pruned(tree: Tree) -> list[tuple[Node, int]]:
    """The part of the outline that fits a page: the winner's line, then the nodes that met most items."""
    kept = lineage(tree, tree.winner)
    for node in sorted(tree.nodes, key=lambda node: (-node.items, -(node.score or 0))):
        if len(wider := kept | lineage(tree, node.id)) <= MOST_ROWS:
            kept = wider
    return [(node, depth) for node, depth in outline(tree) if node.id in kept]


def tree_plot(tree: Tree, rows: Sequence[tuple[Node, int]]) -> bytes:
    line = lineage(tree, tree.winner)

    def draw(axes: Axes) -> None:
        grid = axes.figure.add_gridspec(1, 2, width_ratios=(3, 2))
        axes.set_subplotspec(grid[1])
        branches = axes.figure.add_subplot(grid[0], sharey=axes, xlim=(-0.02, 1))
        branches.set_axis_off()
        _draw_branches(branches, rows, line, tree.winner)
        for title, colour, on_line in (("winner's line", BLUE, True), ("other", GREY, False)):
            intervals = [node.quality if (node.id in line) == on_line else None for node, _ in rows]
            whiskers(axes, intervals, colour, title=title)
        axes.set(xlim=(-2, 102), ylim=(len(rows) - 0.4, -0.6), xlabel="Search quality (%), with 95% interval")
        axes.set_yticks(range(len(rows)), [""] * len(rows))
        axes.tick_params(axis="y", length=0)
        axes.grid()
        legend_above(axes)

    return png(0.85 + 0.2 * len(rows), draw)


def front_plot(tree: Tree) -> bytes:
    points = {
        node.id: (node.tokens_per_item, node.quality)
        for node in tree.nodes
        if node.quality and node.tokens_per_item is not None
    }
    named = {0: "baseline", tree.winner: "winner" if tree.winner else "baseline, winner"}

    def draw(axes: Axes) -> None:
        groups = (
            (
                "other node",
                GREY,
                "o",
                14,
                [i for i in points if i not in tree.front and tree.nodes[i].feasible],
            ),
            ("infeasible", ORANGE, "x", 18, [i for i in points if not tree.nodes[i].feasible]),
            ("Pareto front", BLUE, "D", 26, [i for i in points if i in tree.front]),
        )
        for title, colour, marker, size, ids in groups:
            if ids:
                xs, ys = [points[i][0] for i in ids], [100 * points[i][1].estimate for i in ids]
                axes.scatter(xs, ys, size, colour, marker=marker, label=title, zorder=3)
        widest = max(tokens for tokens, _ in points.values()) or 1
        written: list[tuple[float, float]] = []
        for i in dict.fromkeys(i for i in (tree.winner, 0, *tree.front) if i in points):
            x, quality = points[i]
            y = 100 * quality.estimate
            axes.vlines(x, 100 * quality.low, 100 * quality.high, BLUE if i in tree.front else GREY, lw=0.8)
            if i in named:
                axes.scatter(x, y, 110, "none", edgecolors=INK, linewidths=0.8, zorder=4)
            if all(abs(x - u) > 0.11 * widest or abs(y - v) > 5 for u, v in written):
                written.append((x, y))
                text = f"#{i} {named.get(i, '')}"
                axes.annotate(text, (x, y), (7, 5), textcoords="offset points", color=INK, zorder=4)
        axes.set(
            xlim=(0, 1.18 * widest), ylim=(-3, 106), xlabel="Tokens per item", ylabel="Search quality (%)"
        )
        axes.grid()
        legend_above(axes)

    return png(3.4, draw)


def budget_plot(tree: Tree) -> bytes:
    def draw(axes: Axes) -> None:
        spent, scores = [step.requests for step in tree.steps], [100 * step.best_score for step in tree.steps]
        axes.step(spent, scores, "o-", where="post", color=BLUE, markersize=3)
        start, total = 0, max(*spent, 1)
        for index, (stage, steps) in enumerate(groupby(tree.steps, lambda step: step.stage)):
            end = max(step.requests for step in steps)
            if index % 2:
                axes.axvspan(start, end, color="#f1f3f5", zorder=0)
            # Alternate heights keep the names of two short stages apart.
            place = ((start + end) / 2, 1.02 + 0.07 * (index % 2))
            axes.text(*place, stage, ha="center", transform=axes.get_xaxis_transform())
            start = end
        axes.set(xlim=(0, 1.02 * total), xlabel="Requests", ylabel="Leader's search score (points)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=(1, 2, 5, 10)))
        axes.grid(axis="y")

    return png(2.8, draw)


def lineage(tree: Tree, start: int | None) -> set[int]:
    line = set()
    while start is not None:
        line.add(start)
        start = tree.nodes[start].parent
    return line


def _draw_branches(axes: Axes, rows: Sequence[tuple[Node, int]], line: set[int], winner: int) -> None:
    places = {node.id: (_INDENT * min(depth, _DEEPEST), row) for row, (node, depth) in enumerate(rows)}
    for node, depth in rows:
        x, y = places[node.id]
        colour, layer = (BLUE, 3) if node.id in line else (GREY, 2)
        if node.parent is not None:
            u, v = places[node.parent]
            axes.plot([u, u, x], [v, y, y], color=colour, linewidth=0.9, zorder=layer)
        face = colour if node.status == "open" else "white"
        axes.plot(x, y, "x" if node.status == "closed" else "o", color=colour, mfc=face, ms=4, zorder=4)
        text = label(node.change or node.mutation, node.mutation, 58 - 2 * min(depth, _DEEPEST))
        axes.text(
            x + 0.02,
            y,
            f"#{node.id} {text}",
            color=BLUE if node.id in line else INK,
            fontsize=8,
            fontweight="bold" if node.id == winner else "normal",
            va="center",
            clip_on=True,
        )
