"""What a planner is told of a search, and which proposals did better. No field holds an item or answer."""

from typing import Literal

from pydantic import AwareDatetime

from appliance.schema.base import Frozen
from appliance.schema.tree import Stage, StageLog


class Row(Frozen):
    """A measured node."""

    node: int
    parent: int | None
    change: str
    score: float
    items: int
    tokens: int
    failed: bool
    """Closed, or beyond a limit or a gate."""


class Briefing(Frozen):
    """A search before one of its batches."""

    tasks: tuple[str, ...]
    weights: dict[str, float]
    model: str
    prompt: str
    """The start of the leader's, with its placeholders unfilled."""
    stage: Stage
    stages: tuple[StageLog, ...]
    front: tuple[Row, ...]
    """Each row's change is from the baseline."""
    tried: tuple[Row, ...]
    """The latest nodes. Each row's change is from its parent."""
    menu: tuple[str, ...]


class Choice(Frozen):
    parent: int
    operator: str
    """An expander and a direction, such as `top_k:less`."""
    label: str
    """As a menu has it."""


class Pair(Frozen):
    """On the blocks that both met, the difference in score was over two standard errors."""

    briefing: int
    """An index into `Preferences.briefings`: the search as it was when the first of the two was proposed."""
    better: Choice | None
    worse: Choice | None
    """None, on either side, is the other's parent left as it was."""
    margin: float
    items: int


class Preferences(Frozen):
    briefings: tuple[Briefing, ...] = ()
    pairs: tuple[Pair, ...] = ()


class PairLog(Preferences):
    """One run's pairs."""

    format: Literal[1] = 1
    run_id: str
    search: str
    planned_at: AwareDatetime
    logged_at: AwareDatetime
    evalsets: tuple[str, ...]
    corpora: tuple[str, ...]
    """Both as `name/version`."""
