"""A vision model's look at one figure. The critic's other checks are rules."""

from appliance.agents.agent import Agent
from appliance.schema.base import Frozen
from appliance.schema.review import Objection

_PROBLEMS = {
    "shows_data": "sees no data",
    "axes_are_labelled": "sees an axis with no label",
    "text_is_legible": "sees text that overlaps or is cut off",
}


class _Review(Frozen):
    shows_data: bool
    axes_are_labelled: bool
    text_is_legible: bool


def looked_at(agent: Agent, name: str, png: bytes) -> list[Objection] | None:
    """None where the model gave no opinion. It answers in yes and no, so its words reach no report."""
    asked = f"The figure is named {name}. Names beside the rows count as that axis's label."
    if (call := agent.call({"figure": asked}, {"review": _Review}, 80, images=(png,))) is None:
        return None
    return [
        Objection(check="figure", where=name, problem=f"{agent.log.model} {_PROBLEMS[key]}")
        for key, sound in call
        if not sound
    ]
