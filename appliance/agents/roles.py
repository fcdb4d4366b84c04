"""Each agent's role: which model plays it, what it is shown, and which tools it may call."""

from dataclasses import dataclass
from typing import Literal

from appliance.schema.tree import AgentName


@dataclass(frozen=True)
class Role:
    tier: Literal["thinking", "instruct", "vision"]
    """The key under the spec's `agents` that names its model."""
    sees: tuple[str, ...]
    """The only sections that its prompt can have, in the prompt's order."""
    tools: tuple[str, ...]
    """No tool reads an item, or reaches a budget, a gate, the exam or the policy."""
    brief: str


ROLES: dict[AgentName, Role] = {
    "planner": Role(
        tier="thinking",
        sees=("task", "passages", "stages", "front", "tried", "mistakes", "menu"),
        tools=("retrieve", "propose"),
        brief="You plan experiments that make a language model better at a task. "
        "Propose the changes from the menu that will raise the score most, and say why.",
    ),
    "screener": Role(
        tier="instruct",
        sees=("task", "node", "menu"),
        tools=("tweak",),
        brief="You fine-tune one promising configuration of a language model. "
        "Choose the small change from the menu that will raise its score most, and say why.",
    ),
    "reporter": Role(
        tier="thinking",
        sees=("passages", "numbers", "section", "findings"),
        tools=("cite", "write"),
        brief="You write one section of the report on a finished experiment. "
        "Use only the numbers and passages given, and claim no more than the verdict does.",
    ),
    "critic": Role(
        tier="vision",
        sees=("figure",),
        tools=("review",),
        brief="You check one figure of a report. It needs data, labelled axes and text that can be read.",
    ),
}
