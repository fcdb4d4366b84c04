"""A briefing as the sections of a prompt. Tuning writes its prompts with the same functions."""

from collections.abc import Sequence

from appliance.agents.agent import one_line
from appliance.agents.pair_schema import Briefing, Row
from appliance.schema.paper import Passage

_TITLE_CHARACTERS = 100


def planner_view(briefing: Briefing, passages: Sequence[Passage] = ()) -> dict[str, str]:
    stages = [f"{log.stage}: {log.requests} requests, until {log.ended}" for log in briefing.stages]
    return {
        "task": _task(briefing),
        "passages": _lines(
            [f"[{one.id}] {one.title[:_TITLE_CHARACTERS]}, page {one.page}: {one.text}" for one in passages]
        ),
        "stages": _lines([*stages, f"{briefing.stage}: now"]),
        "front": _lines([f"node {row.node}, {row.change}: {_figures(row)}" for row in briefing.front]),
        "tried": _lines([f"{row.change} (node {row.parent}): {_figures(row)}" for row in briefing.tried]),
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
