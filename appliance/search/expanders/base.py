"""What an expander is: one kind of edge in the tree."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from appliance.schema.candidate import Candidate
from appliance.schema.plan import Space
from appliance.search.lab import Problem

Edit = tuple[str, Any]
"""A path as in `Change.path`, and its new value."""


class Need(NamedTuple):
    what: str
    met: Callable[[Space, Collection[str]], object]
    """Given what a spec offers, and its tasks' names."""


@dataclass(frozen=True)
class Expander:
    name: str
    tries: str
    """For the manual."""
    edits: Callable[[Problem, Candidate], Iterable[Edit]]
    """Those that would change nothing are dropped afterwards."""
    needs: Need | None = None
    early: int = 0
    """Its place, from 1, among the big changes whose first edit is tried before any is drawn."""
    appeal: float = 1
    """How often it is drawn, beside the others."""
    on_request: bool = False
    """Set where it multiplies an item's time, so that only a spec that names it gets it."""
    small: bool = False
    """Whether it fine-tunes a candidate."""
    topic: str = ""
    """Its subject, in the words that papers use."""
