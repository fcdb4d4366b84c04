"""The section on a tree search."""

from collections.abc import Iterator

from appliance.report.document import Block, Facts, Heading, Paragraph, Plot, Section, Table
from appliance.report.findings import wording
from appliance.report.interval_plot import differences_plot
from appliance.report.sources import sources
from appliance.report.tree_plots import budget_plot, front_plot, outline, pruned, tree_plot
from appliance.report.words import counted, percent, percent_range, points, points_range
from appliance.schema.results import Results
from appliance.schema.tree import Node, SurrogateLog, Tree

_OPTIMISTIC = (
    "Search scores are optimistic: the winner was chosen because it did well on these very items, and nodes "
    "met different numbers of them. A node's quality is its own result on the items that it met. Its score "
    "is the search's estimate, which allows for how easy they were. Neither is evidence of a gain."
)


def search(results: Results) -> Section:
    if not (tree := results.tree):
        return Section("The search", [])
    spent = results.requests + results.cache_hits
    cost = f"{spent:,}" + (f", of which {results.cache_hits:,} from the cache" if results.cache_hits else "")
    share = f" (this run needed {spent / tree.grid_requests:.0%} of that)" if tree.grid_requests else ""
    facts = [
        ("Nodes", f"{len(tree.nodes):,}; the winner is #{tree.winner}"),
        ("Requests", cost),
        ("Every node on every item", counted(tree.grid_requests, "request") + share),
        ("Surrogate", _surrogate(tree.surrogate)),
    ]
    stored = {passage.id for passage in results.review.passages} if results.review else set()
    parts = [*_tree(tree), *sources(tree, stored), *_contributions(tree), *_front(tree), *_progress(tree)]
    parts += _nodes(tree)
    rewrites = {node.diff: node.id for node in tree.nodes[::-1] if node.source == "rewriter" and node.diff}
    parts += wording([(f"The rewrite in node {node}", diff) for diff, node in reversed(rewrites.items())])
    return Section("The search", [Paragraph(_OPTIMISTIC), Facts(facts), *parts])


def _surrogate(log: SurrogateLog | None) -> str:
    if log is None:
        return "not used"
    if log.accuracy is None:
        return "too little history to test it"
    return (
        f"ordered {log.accuracy:.0%} of {counted(log.pairs, 'unseen pair')} rightly (chance is 50%), "
        f"and was used in {counted(log.rounds_used, 'round')}"
    )


def _tree(tree: Tree) -> Iterator[Block]:
    rows = pruned(tree)
    caption = "Each node differs from its parent by one change. A hollow node was dropped; a cross failed."
    if len(rows) < len(tree.nodes):
        caption += f" Of {len(tree.nodes):,} nodes, these are the {len(rows)} that went furthest."
    yield Heading("The tree")
    yield Plot("tree", caption, tree_plot(tree, rows))


def _contributions(tree: Tree) -> Iterator[Block]:
    if not (found := tree.contributions):
        return
    picture = differences_plot([c.change for c in found], [c.delta for c in found], "Score lost when undone")
    yield Heading("What each change contributed")
    yield Plot("contributions", "Each was undone alone, on search items, so they need not add up.", picture)
    yield Table(
        ["Change", ">Items", ">Points", ">95% interval"],
        [[c.change, f"{c.items:,}", points(c.delta.estimate), points_range(c.delta)] for c in found],
    )


def _front(tree: Tree) -> Iterator[Block]:
    if not any(node.terms and node.tokens_per_item is not None for node in tree.nodes):
        return
    members = ", ".join(f"#{i}" for i in tree.front) or "no node"
    caption = (
        f"On the front: {members}, with a hypervolume of {tree.hypervolume:.3f}. Lines are 95% intervals. "
        "The front rests on the search's estimates, so a node that met few items can lie above it. "
        "A node can also owe its place to a term that is not drawn here."
    )
    yield Heading("The Pareto front")
    yield Plot("pareto", caption, front_plot(tree))


def _progress(tree: Tree) -> Iterator[Block]:
    yield Heading("Score against budget")
    if tree.steps:
        caption = (
            "A record of each round, with no interval. The score can fall as the leader meets more items."
        )
        yield Plot("budget", caption, budget_plot(tree), estimates=False)
    yield Table(
        ["Stage", ">Rounds", ">Requests", "Why it ended"],
        [[log.stage, f"{log.rounds:,}", f"{log.requests:,}", log.ended] for log in tree.stages],
    )


def _nodes(tree: Tree) -> Iterator[Block]:
    yield Heading("Every node")
    yield Table(
        [
            ">Node",
            ">Parent",
            "Change",
            "Source",
            "Stage",
            "Outcome",
            ">Items",
            ">Score",
            ">Quality",
            ">95% interval",
            ">Tokens",
        ],
        [_node(tree, node) for node, _ in outline(tree)],
    )


def _node(tree: Tree, node: Node) -> list[str]:
    outcome = [
        "winner" if node.id == tree.winner else node.status,
        "runner-up" if node.id == tree.finalist != tree.winner else "",
        "on the front" if node.id in tree.front else "",
        "" if node.feasible else "infeasible",
        node.note,
    ]
    return [
        str(node.id),
        "-" if node.parent is None else str(node.parent),
        node.change or node.mutation,
        node.source if node.id else "spec",
        node.stage,
        ", ".join(filter(None, outcome)),
        f"{node.items:,}",
        "-" if node.score is None else f"{100 * node.score:.1f}",
        percent(node.quality.estimate) if node.quality else "-",
        percent_range(node.quality) if node.quality else "-",
        "-" if node.tokens_per_item is None else f"{node.tokens_per_item:,.0f}",
    ]
