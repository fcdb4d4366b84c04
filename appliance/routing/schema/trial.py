"""What is kept from measuring a router's arms and its servers: numbers alone."""

from typing import Literal, NamedTuple

from appliance.schema.base import Frozen


class Timing(NamedTuple):
    """One request to Ollama. The three spans add up to the seconds that the caller waited."""

    prepare: float
    """Before the request asks for a slot."""
    read: float
    """From there to the first token. On a busy server that includes the queue."""
    write: float
    tokens: int = 0
    written: int = 0

    @property
    def seconds(self) -> float:
        return self.prepare + self.read + self.write


class Trial(Frozen):
    """One item under one arm, on an idle server."""

    score: float
    answered: bool
    """Whether the reply was whole, and held an answer of the task's kind."""
    turns: tuple[Timing, ...]


class Trials(Frozen):
    format: Literal[1] = 1
    blocks: dict[int, tuple[Trial, ...]]


class Host(Frozen):
    """How an endpoint behaves when it has several things to do."""

    format: Literal[1] = 1
    contention: float = 1.0
    """What each other busy model adds to a request's time: 1 where they share cores evenly, 0 for nothing."""
    batching: float = 1.0
    """The same, for each other request in the model's own slots."""
    on_cpu: bool = True
    """If so, preparing a request takes time from the models too."""
    resident: bool = True
    """Whether all its models stayed in memory together."""
    role_change: dict[str, float] = {}
    """By model, the seconds that a slot needs to read the start of the prompt anew."""
    embedding: Timing | None = None
