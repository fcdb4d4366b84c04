"""Edits of how a reply is decoded."""

from collections.abc import Collection

from appliance.schema.candidate import NO_PENALTIES, Candidate
from appliance.search.expanders.base import Edit, Expander, Need
from appliance.search.lab import Problem
from appliance.tasks import task_named


def _temperatures(problem: Problem, candidate: Candidate) -> list[Edit]:
    return [("decoding.temperature", value) for value in (0.0, 0.3, 0.7, 1.0)]


def _top_ps(problem: Problem, candidate: Candidate) -> list[Edit]:
    samples = problem.in_effect(candidate).temperature
    return [("decoding.top_p", value) for value in (0.5, 0.8, 0.95, 1.0) if samples]


def _penalties(problem: Problem, candidate: Candidate) -> list[Edit]:
    """A penalty also falls on words that a reply should copy, such as a label or a passage."""
    given = problem.in_effect(candidate).given()
    return [(f"decoding.{name}", off) for name, off in NO_PENALTIES.items() if given.get(name, off) != off]


def _thinking(problem: Problem, candidate: Candidate) -> list[Edit]:
    return [("decoding.think", value) for value in problem.thinking.get(candidate.model.uri, ())]


def _constraint(problem: Problem, candidate: Candidate) -> list[Edit]:
    return (
        [("decoding.constrained", not candidate.decoding.constrained)] if _has_schema(problem.tasks) else []
    )


def _has_schema(tasks: Collection[str]) -> bool:
    return any(task_named(name).constrainable() for name in tasks)


TEMPERATURE = Expander("temperature", "temperatures from 0 to 1", _temperatures, appeal=0.5, small=True)
TOP_P = Expander("top_p", "values from 0.5 to 1, at a temperature above 0", _top_ps, appeal=0.5, small=True)
PENALTY = Expander(
    "penalty", "lifting each penalty on repeated words that is in effect", _penalties, appeal=2
)
THINKING = Expander(
    "thinking",
    "thinking on and off, or each level that the server lists",
    _thinking,
    # Until the models are pinned, nothing is known of them.
    Need("a model that can think", lambda space, _: space.thinking or not space.deployed),
    early=4,
)
CONSTRAINED_OUTPUT = Expander(
    "constrained_output",
    "holding the reply to the task's JSON schema, or not",
    _constraint,
    Need("a task that has a schema", lambda _, tasks: _has_schema(tasks)),
    early=2,
    topic="constrained decoding",
)
