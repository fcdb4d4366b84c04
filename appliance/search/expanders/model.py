"""Another model in the same configuration."""

from appliance.schema.candidate import ModelRef
from appliance.search.expanders.base import Expander, Need
from appliance.search.lab import Problem


def rivals(problem: Problem) -> list[ModelRef]:
    home = problem.baseline.model.endpoint
    return [rival.model_copy(update={"endpoint": rival.endpoint or home}) for rival in problem.rivals]


MODEL_SWAP = Expander(
    "model_swap",
    "each model of the spec",
    lambda problem, _: [("model", model) for model in (problem.baseline.model, *rivals(problem))],
    Need("other models, under models", lambda space, _: space.rivals),
)
