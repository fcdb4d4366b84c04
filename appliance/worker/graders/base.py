"""What the worker needs to know about a task: how to put an item, and how to grade the reply."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from appliance.evalsets.item import Item
from appliance.ollama.reply import Reply
from appliance.schema.manifest import Manifest


@dataclass(frozen=True, slots=True)
class Grade:
    scores: tuple[float, ...]
    """One in [0, 1] per metric of the manifest."""
    answered: bool = True
    """False where the reply holds no answer of the task's kind."""
    classes: tuple[int, int | None] | None = None
    """A label task's true class and the class that was given, as indexes into the manifest's."""
    fields: tuple[tuple[int, bool], ...] = ()
    """A JSON task's fields, as indexes into the manifest's, and whether each was right."""


class Grader(ABC):
    """One task's rules. A grader may be called from several threads at once."""

    alternatives = 0
    """How many of the likeliest tokens the grader needs at each position of the reply."""
    max_tokens: int | None = None
    """Set where the grader reads the first tokens alone, so that reaching this cap is no fault."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest

    def question(self, item: Item) -> str:
        """The text that fills `{input}`."""
        return item.input

    def schema(self, item: Item) -> dict[str, Any] | None:
        """The JSON schema for constrained output, if the task has one. It never gives the target away."""
        return None

    def opens_with_answer(self, start: str) -> bool:
        """Whether the start of a reply has settled its answer, right or wrong, so that the rest is talk."""
        return False

    @abstractmethod
    def grade(self, item: Item, reply: Reply) -> Grade:
        """Grade a whole reply. No text makes this raise."""

    def zero(self, item: Item) -> Grade:
        """The grade of an item that got no answer."""
        return Grade(scores=(0.0,) * len(self.manifest.metrics), answered=False)
