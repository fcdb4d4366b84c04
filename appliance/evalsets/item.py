"""One row of a bundle. It holds text, so it lives in the memory of an import or a worker and nowhere else."""

import json
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True, repr=False)
class Item:
    input: str
    target: str = ""
    """As typed. A label is spelled as in the manifest's classes, and a choice is its letter."""
    id: str = ""
    segment: str = ""
    choices: tuple[str, ...] = ()
    """A choice task's options, where they are not part of the input."""
    extra: str = ""
    """JSON for the task's grader: an lm-eval document, other accepted answers, a code task's entry point."""
    # JSON, or empty where the item has none.
    columns: str = ""
    """The cells that a prompt may name, where there are several."""
    chat: str = ""
    """Its turns. `input` stands for the content of the user's last."""
    tools: str = ""
    sources: str = ""
    """The documents or passages that retrieval should find."""

    # Set when the item is written to a bundle.
    key: str = ""
    """A keyed hash that stands for the item in stored results. Unique within a bundle."""
    block: int = 0
    duplicate: bool = False
    """Whether an earlier row of the block has the same normalised input, or is of the same group."""

    @property
    def parts(self) -> list[str]:
        """Every text of its own that a model may be sent, in order."""
        turns = [turn["content"] + _calls(turn) for turn in json.loads(self.chat)] if self.chat else []
        cells = list(json.loads(self.columns).values()) if self.columns else []
        return [*turns, *cells] or [self.input]


def _calls(turn: dict[str, object]) -> str:
    return json.dumps(turn["tool_calls"], ensure_ascii=False) if "tool_calls" in turn else ""


def normalise(text: str) -> str:
    """The form in which two inputs count as the same: letter case and spacing do not matter."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def identity(item: Item) -> str:
    """Equal for duplicates: items that ask the same, with the same options and tools."""
    asked = "\n".join(item.parts) if item.chat or item.columns else item.input
    # The tools come first, so that a chat's identity is the start of its continuation's.
    return "\n".join(map(normalise, (f"{item.tools} {asked}" if item.tools else asked, *item.choices)))


def joined_input(columns: Mapping[str, str], count: int) -> str:
    """The input that the first `count` of a row's columns make."""
    return "\n\n".join(filter(None, list(columns.values())[:count]))
