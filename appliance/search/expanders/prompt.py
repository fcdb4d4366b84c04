"""Edits of the prompt's wording. A model's rewrites join them in `mutations`."""

from collections.abc import Iterator

from appliance.schema.candidate import Candidate
from appliance.search.expanders.base import Edit, Expander
from appliance.search.lab import Problem
from appliance.tasks import task_named

_ANY_TASK = ("Read the whole input carefully before you answer.", "Give the answer alone, with no preamble.")
_CUE = "\n\nAnswer:"


def _rules(problem: Problem, candidate: Candidate) -> Iterator[Edit]:
    # One instruction goes to every benchmark, so a task's own rules apply only where it is the sole task.
    own = task_named(min(problem.tasks)).instructions if len(problem.tasks) == 1 else ()
    prompt, rules = candidate.prompt, (*own, *_ANY_TASK)
    for index, rule in enumerate(rules):
        # Rules are added in one order, so that the same rules never make two different prompts.
        if not any(later in prompt.instruction for later in rules[index:]):
            yield "prompt.instruction", f"{prompt.instruction} {rule}".lstrip()
    if prompt.template and not prompt.template.rstrip().endswith(":"):
        yield "prompt.template", prompt.template + _CUE


PROMPT_TWEAK = Expander(
    "prompt_tweak",
    "a model's rewrite of the prompt, a stock instruction, or an `Answer:` cue after the spec's template",
    _rules,
    small=True,
    topic="prompt wording",
)
