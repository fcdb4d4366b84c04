"""Applying the expanders' edits, so that no two candidates differ only in what cannot change an answer."""

from collections.abc import Sequence
from typing import Any

from appliance.schema.candidate import Candidate, Options, Prompt
from appliance.search.changes import edited, setting
from appliance.search.expanders import EXPANDERS
from appliance.search.expanders.base import Edit
from appliance.search.expanders.model import rivals
from appliance.search.lab import Problem


def roots(problem: Problem) -> list[Candidate]:
    """The baseline with each distinct rival in place of its model, and the earlier winners."""
    swapped = (edited(problem.baseline, "model", model) for model in rivals(problem))
    return [
        rival for rival in dict.fromkeys([*swapped, *problem.starts.values()]) if rival != problem.baseline
    ]


def variety(problem: Problem) -> int:
    """Roughly how many configurations the expanders can reach on one model."""
    start = edited(problem.baseline, "retrieval", problem.baseline.retrieval or problem.retrieval)
    count = 1
    for expander in set(problem.expanders) - {"model_swap"}:
        count *= 1 + len(edits(problem, start, expander))
    return count


def mutated(problem: Problem, candidate: Candidate, edit: Edit) -> Candidate:
    return effective(problem, edited(candidate, *edit))


def effective(problem: Problem, candidate: Candidate) -> Candidate:
    """The candidate without differences from the baseline that cannot change an answer.

    Nor does it take more turns than the budget was planned for.
    """
    if candidate.turns > problem.exam.most_turns:
        candidate = edited(candidate, "reasoning", problem.baseline.reasoning)
    for name in ("temperature", "top_p", "think"):
        if (usual := getattr(problem.baseline.decoding, name)) != getattr(candidate.decoding, name):
            plain = edited(candidate, f"decoding.{name}", usual)
            now, then = problem.in_effect(candidate), problem.in_effect(plain)
            idle = {
                "top_p": not now.temperature,
                "think": now.think not in problem.thinking.get(candidate.model.uri, ()),
            }
            candidate = plain if now == then or idle.get(name) else candidate
    return candidate


def edits(
    problem: Problem, candidate: Candidate, expander: str, rewrites: Sequence[Prompt] = ()
) -> list[Edit]:
    """Every edit of one kind that could change the candidate's answers."""
    found: list[Edit] = [("prompt", prompt) for prompt in rewrites if expander == "prompt_tweak"]
    found += EXPANDERS[expander].edits(problem, candidate)
    return [edit for edit in found if _alters(problem, candidate, *edit)]


def _alters(problem: Problem, candidate: Candidate, path: str, value: Any) -> bool:
    """An option alters nothing where the model has that value anyway, or where its own entry fixes it."""
    if path.removeprefix("decoding.") in Options.model_fields:
        return problem.in_effect(edited(candidate, path, value)) != problem.in_effect(candidate)
    return bool(setting(candidate, path) != value)
