"""The edges of the tree: the single, safe edits that each expander can make to a candidate."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

from appliance.schema.candidate import Candidate, Examples, ModelRef, Options, Prompt
from appliance.schema.reasoning import TURNS, Reasoning, Strategy
from appliance.schema.spec import Expander
from appliance.search.changes import changes, edited, setting
from appliance.search.lab import Problem

Edit = tuple[str, Any]
"""A path as in `Change.path`, and its new value."""

STRUCTURAL: tuple[Expander, ...] = (
    "rag_toggle",
    "constrained_output",
    "few_shot",
    "thinking",
    "strategy",
    "topology",
)
"""The expanders that tend to matter most. Each one's first edit is tried before anything is drawn."""

APPEAL: dict[Expander, float] = {"chunk_size": 2.0, "top_k": 2.0, "temperature": 0.5, "top_p": 0.5}
"""How often an expander is drawn, where that is not 1."""

_WITH_SCHEMA = {"label", "choice", "number", "math", "json", "exact", "qa"}
_TEMPERATURES = (0.0, 0.3, 0.7, 1.0)
_TOP_PS = (0.5, 0.8, 0.95, 1.0)
_TOP_KS = (1, 2, 3, 5, 8)
_SHOTS = (8, 4, 16)
_SETS_PER_SIZE = 2
_STRATEGIES: tuple[Strategy, ...] = ("concise", "deepthink", "flash")

_ANY_TASK = ("Read the whole input carefully before you answer.", "Give the answer alone, with no preamble.")
_REASON = "Think step by step, then give the final answer on the last line."
_INSTRUCTIONS = {
    "label": ("Reply with exactly one label, spelled as given.", "Choose the most specific label that fits."),
    "choice": ("Reply with the letter of the best option.", "Rule out the wrong options first."),
    "number": (_REASON, "Check your arithmetic, and end with the number alone."),
    "math": ("Work step by step, and put the final answer in \\boxed{}.", "Simplify the answer fully."),
    "exact": (_REASON,),
    "qa": ("Answer in as few words as possible.", "Where a text is given, copy the answer from it exactly."),
    "json": ("Reply with one JSON object and nothing else.", "Copy each value exactly as it is written."),
    "code": ("Reply with complete code in one block, imports included.", "Handle the edge cases."),
    "judge": ("Be accurate and complete, and state nothing that you are unsure of.",),
}
_CUE = "\n\nAnswer:"


def roots(problem: Problem) -> list[Candidate]:
    """The baseline with each distinct rival in place of its model, and the earlier winners."""
    rivals = (edited(problem.baseline, "model", model) for model in _models(problem))
    return [
        rival for rival in dict.fromkeys([*rivals, *problem.starts.values()]) if rival != problem.baseline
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
    problem: Problem, candidate: Candidate, expander: Expander, rewrites: Sequence[Prompt] = ()
) -> list[Edit]:
    """Every edit of one kind that could change the candidate's answers."""
    found = _edits(problem, candidate, expander, rewrites)
    return [edit for edit in found if _alters(problem, candidate, *edit)]


def _alters(problem: Problem, candidate: Candidate, path: str, value: Any) -> bool:
    """An option alters nothing where the model has that value anyway, or where its own entry fixes it."""
    if path.removeprefix("decoding.") in Options.model_fields:
        return problem.in_effect(edited(candidate, path, value)) != problem.in_effect(candidate)
    return bool(setting(candidate, path) != value)


def _edits(
    problem: Problem, candidate: Candidate, expander: Expander, rewrites: Sequence[Prompt]
) -> Iterator[Edit]:
    tasks = [part.task for part in problem.exam.parts if part.weight]
    match expander:
        case "prompt_tweak":
            yield from (("prompt", prompt) for prompt in rewrites)
            yield from _rule_edits(candidate.prompt, tasks)
        case "temperature":
            yield from (("decoding.temperature", value) for value in _TEMPERATURES)
        case "thinking":
            yield from (("decoding.think", value) for value in problem.thinking.get(candidate.model.uri, ()))
        case "top_p" if problem.in_effect(candidate).temperature:
            yield from (("decoding.top_p", value) for value in _TOP_PS)
        case "rag_toggle":
            yield (
                "retrieval",
                None if candidate.retrieval else problem.retrieval or problem.baseline.retrieval,
            )
        case "chunk_size" if candidate.retrieval:
            yield from (("retrieval.chunk_size", size) for size in problem.chunk_sizes)
        case "top_k" if candidate.retrieval:
            yield from (("retrieval.top_k", count) for count in _TOP_KS)
        case "few_shot" if problem.example_pool:
            yield from (("examples", examples) for examples in _sets(problem.example_pool, problem.seed))
        case "constrained_output" if _WITH_SCHEMA.intersection(tasks):
            yield "decoding.constrained", not candidate.decoding.constrained
        case "model_swap":
            yield from (("model", model) for model in (problem.baseline.model, *_models(problem)))
        case "strategy":
            yield from (("reasoning", _reasoning(candidate, strategy=name)) for name in _STRATEGIES)
        case "topology":
            # The plainest comes last, since it is no change of structure.
            yield from (("reasoning", _reasoning(candidate, topology=name)) for name in reversed(TURNS))
        case "ablation":
            yield from _removals(problem.baseline, candidate)


def _reasoning(candidate: Candidate, **update: str) -> Reasoning:
    return (candidate.reasoning or Reasoning()).model_copy(update=update)


def _models(problem: Problem) -> list[ModelRef]:
    home = problem.baseline.model.endpoint
    return [rival.model_copy(update={"endpoint": rival.endpoint or home}) for rival in problem.rivals]


def _rule_edits(prompt: Prompt, tasks: Sequence[str]) -> Iterator[Edit]:
    # One instruction goes to every benchmark, so a task's own rules apply only where it is the sole task.
    rules = (*(_INSTRUCTIONS.get(tasks[0], ()) if len(set(tasks)) == 1 else ()), *_ANY_TASK)
    for index, rule in enumerate(rules):
        # Rules are added in one order, so that the same rules never make two different prompts.
        if not any(later in prompt.instruction for later in rules[index:]):
            yield "prompt.instruction", f"{prompt.instruction} {rule}".lstrip()
    if prompt.template and not prompt.template.rstrip().endswith(":"):
        yield "prompt.template", prompt.template + _CUE


def _sets(pool: Examples, seed: int) -> Iterator[Examples]:
    draw = random.Random(seed)
    for size in dict.fromkeys(min(size, len(pool.ids)) for size in _SHOTS if pool.ids):
        for _ in range(_SETS_PER_SIZE):
            yield pool.model_copy(update={"ids": tuple(draw.sample(pool.ids, size)), "count": size})


def _removals(baseline: Candidate, candidate: Candidate) -> Iterator[Edit]:
    """Undo a change made on the way here, or take away something that the baseline came with."""
    yield from ((change.path, change.before) for change in changes(baseline, candidate))
    yield from (("retrieval", None), ("examples", None), ("reasoning", None), ("prompt.instruction", ""))
    yield from ((f"prompt.{part}", "") for part in ("system", "task") if getattr(candidate.prompt, part))
