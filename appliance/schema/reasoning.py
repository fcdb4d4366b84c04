"""How a candidate works towards an answer: how hard it thinks in a step, and which steps there are."""

from typing import Any, Literal, NamedTuple, get_args

from pydantic import model_validator

from appliance.schema.base import Frozen

Strategy = Literal["flash", "concise", "deepthink"]
Topology = Literal["chain_of_thought", "debate", "hierarchical_review", "parallel_verification"]
Expertise = Literal["maths", "code", "general"]
Duty = Literal["solve", "solve_anew", "challenge", "defend", "review", "decide"]


class Turn(NamedTuple):
    """One request. A topology's last turn gives the answer."""

    duty: Duty
    reads: tuple[int, ...] = ()
    """The earlier turns whose replies it is shown."""


TURNS: dict[Topology, tuple[Turn, ...]] = {
    "chain_of_thought": (Turn("solve"),),
    "debate": (Turn("solve"), Turn("challenge", (0,)), Turn("defend", (0, 1)), Turn("decide", (0, 1, 2))),
    "hierarchical_review": (Turn("solve"), Turn("review", (0,)), Turn("decide", (0, 1))),
    "parallel_verification": (Turn("solve"), Turn("solve_anew"), Turn("decide", (0, 1))),
}

ROOM: dict[Strategy, int] = {"flash": 0, "concise": 192, "deepthink": 1024}
"""The tokens that a strategy adds to a bundle's own cap."""


class Reasoning(Frozen):
    """Written as a mapping, or as the bare name of a strategy or a topology."""

    strategy: Strategy = "concise"
    topology: Topology = "chain_of_thought"
    role: Expertise | None = None
    """None stands for the one that suits each benchmark's task."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if isinstance(value, str) and value not in (names := (*get_args(Strategy), *TURNS)):
            raise ValueError(f"give one of {', '.join(names)}, or a mapping of strategy, topology and role")
        return spelled_out(value)

    def __str__(self) -> str:
        return f"{self.strategy} {self.topology.replace('_', ' ')}" + (f" ({self.role})" if self.role else "")


def spelled_out(value: Any) -> Any:
    """The mapping that a bare name stands for."""
    return {"topology" if value in TURNS else "strategy": value} if isinstance(value, str) else value
