"""What the planner and the screener see of a search, and the menu of changes that they choose from."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, zip_longest

from appliance.agents.agent import one_line
from appliance.agents.pair_schema import Briefing, Row
from appliance.schema.candidate import Candidate
from appliance.schema.paper import Passage
from appliance.schema.tree import Node
from appliance.search.changes import differences
from appliance.search.field import Proposal
from appliance.search.lab import Situation
from appliance.search.mutations import edits, mutated

MENU_SIZE = 16
_PARENTS = 3
_FRONT_ROWS = 5
_TRIED_ROWS = 10
_PROMPT_CHARACTERS = 400
_TITLE_CHARACTERS = 100


def menu_for(
    situation: Situation, only: Collection[str] | None = None, parents: int = _PARENTS
) -> dict[str, Proposal]:
    """Untried single edits of the leader and the front's best, by label. All lie in the search's space.

    Where there are too many, each expander gets its turn, and the leader's edits come first.
    """
    expanders = [name for name in situation.problem.expanders if only is None or name in only]
    known = {node.candidate for node in situation.tree.nodes}
    menu: dict[str, Proposal] = {}
    for parent in _best(situation)[:parents]:
        kinds = [_untried(situation, parent, expander, known) for expander in expanders]
        for proposal in filter(None, chain.from_iterable(zip_longest(*kinds))):
            name = label(parent, proposal.candidate)
            if name not in menu and proposal.candidate not in known and len(menu) < MENU_SIZE:
                menu[name] = proposal
                known.add(proposal.candidate)
    return menu


def briefing_for(situation: Situation, menu: Sequence[str]) -> Briefing:
    exam, baseline, prompt = (
        situation.problem.exam,
        situation.problem.baseline,
        situation.leader.candidate.prompt,
    )
    system = next(text for text in (prompt.system, prompt.task, situation.problem.system) if text is not None)
    measured = [node for node in situation.tree.nodes if node.items]
    return Briefing(
        tasks=tuple(dict.fromkeys(part.task for part in exam.parts if part.weight)),
        weights={term: weight for term, weight in exam.scorer.weights if weight},
        model=baseline.model.name,
        prompt=f"{system} {prompt.instruction}".strip()[:_PROMPT_CHARACTERS],
        stage=situation.stage,
        stages=situation.tree.stages,
        front=tuple(
            _row(node, _phrase(baseline, node.candidate) or "baseline")
            for node in _best(situation)[:_FRONT_ROWS]
        ),
        tried=tuple(
            _row(node, _phrase(situation.tree.nodes[node.parent].candidate, node.candidate))
            for node in measured[-_TRIED_ROWS:]
            if node.parent is not None
        ),
        menu=tuple(menu),
    )


def _best(situation: Situation) -> list[Node]:
    others = (situation.tree.nodes[node] for node in situation.tree.front if node != situation.tree.winner)
    return [situation.leader, *sorted(others, key=lambda node: -(node.score or 0))]


def _untried(
    situation: Situation, parent: Node, expander: str, known: Collection[Candidate]
) -> Iterator[Proposal]:
    for edit in edits(situation.problem, parent.candidate, expander):
        if (candidate := mutated(situation.problem, parent.candidate, edit)) not in known:
            yield Proposal(parent.id, candidate, expander)


def label(parent: Node, candidate: Candidate) -> str:
    """The change comes first, since a model that is held to a menu commits itself with its first tokens."""
    return f"{_phrase(parent.candidate, candidate)} (node {parent.id})"


def _phrase(before: Candidate, after: Candidate) -> str:
    """Without the marks that JSON escapes, or that take a small model several tokens."""
    return "; ".join(differences(before, after)).replace("→", "to").replace("…", "...").replace('"', "'")


def _row(node: Node, change: str) -> Row:
    return Row(
        node=node.id,
        parent=node.parent,
        change=change,
        score=round(node.score or 0, 2),
        items=node.items,
        tokens=round(node.tokens_per_item or 0),
        failed=node.status == "closed" or not node.feasible,
    )


def planner_view(
    briefing: Briefing, passages: Sequence[Passage] = (), mistakes: Sequence[str] = ()
) -> dict[str, str]:
    stages = [f"{log.stage}: {log.requests} requests, until {log.ended}" for log in briefing.stages]
    return {
        "task": _task(briefing),
        "passages": _lines(
            [f"[{one.id}] {one.title[:_TITLE_CHARACTERS]}, page {one.page}: {one.text}" for one in passages]
        ),
        "stages": _lines([*stages, f"{briefing.stage}: now"]),
        "front": _lines([f"node {row.node}, {row.change}: {_figures(row)}" for row in briefing.front]),
        "tried": _lines([f"{row.change} (node {row.parent}): {_figures(row)}" for row in briefing.tried]),
        "mistakes": _lines(mistakes),
        "menu": _lines(briefing.menu),
    }


def screener_view(briefing: Briefing) -> dict[str, str]:
    leader = briefing.front[0]
    return {
        "task": _task(briefing),
        "node": _lines([f"node {leader.node}, {leader.change}: {_figures(leader)}"]),
        "menu": _lines(briefing.menu),
    }


def _task(briefing: Briefing) -> str:
    score = " + ".join(f"{weight:g} * {term}" for term, weight in sorted(briefing.weights.items()))
    facts = {"kind": ", ".join(briefing.tasks), "model": briefing.model, "prompt": briefing.prompt}
    return _lines([f"{name}: {fact}" for name, fact in (facts | {"score": score}).items() if fact])


def _figures(row: Row) -> str:
    return f"score {row.score:.2f} on {row.items} items, {row.tokens} tokens each" + ", failed" * row.failed


def _lines(lines: Sequence[str]) -> str:
    return "\n".join(f"- {one_line(line)}" for line in lines)
