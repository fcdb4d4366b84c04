"""Edits of how a candidate works towards its answer."""

from collections.abc import Sequence
from functools import partial

from appliance.schema.candidate import Candidate
from appliance.schema.reasoning import TURNS, Reasoning
from appliance.search.expanders.base import Edit, Expander
from appliance.search.lab import Problem


def _each(part: str, names: Sequence[str], problem: Problem, candidate: Candidate) -> list[Edit]:
    now = candidate.reasoning or Reasoning()
    return [("reasoning", now.model_copy(update={part: name})) for name in names]


STRATEGY = Expander(
    "strategy",
    "each strategy of reasoning",
    partial(_each, "strategy", ("concise", "deepthink", "flash")),
    early=5,
    on_request=True,
    topic="step-by-step reasoning",
)
TOPOLOGY = Expander(
    "topology",
    "each topology of reasoning",
    # The plainest comes last, since it is no change of structure.
    partial(_each, "topology", list(reversed(TURNS))),
    early=6,
    on_request=True,
    topic="debate and verification",
)
