"""One row of a bundle. It holds text, so it lives in the memory of an import or a worker and nowhere else."""

import unicodedata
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

    # Set when the item is written to a bundle.
    key: str = ""
    """A keyed hash that stands for the item in stored results. Unique within a bundle."""
    block: int = 0
    duplicate: bool = False
    """Whether an earlier row of the block has the same normalised input, or is of the same group."""


def normalise(text: str) -> str:
    """The form in which two inputs count as the same: letter case and spacing do not matter."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def identity(item: Item) -> str:
    """Equal for duplicates: items that ask the same, with the same options."""
    return "\n".join(map(normalise, (item.input, *item.choices)))
