"""The record of a tree search."""

from typing import Literal

from pydantic import Field

from appliance.schema.base import Frozen
from appliance.schema.candidate import Candidate
from appliance.schema.verdict import Interval, wilson

Stage = Literal["baseline", "explore", "refine", "ablate", "confirm"]
AgentName = Literal["planner", "screener", "reporter", "critic"]
Origin = Literal["spec", "rules", "rewriter", "planner", "screener", "earlier_run"]
"""Who proposed a node. `spec` gives the baseline and its rivals. `rules` is the deterministic proposer."""


class Terms(Frozen):
    """The score's terms, each in [0, 1]. None where a term was not measured.

    Quality and robustness are the node's own results on the items that it met.
    """

    quality: float
    robustness: float | None = None
    cost: float | None = None
    latency: float | None = None
    variance: float | None = None


class Node(Frozen):
    id: int
    """The node's index in `Tree.nodes`. The baseline is 0."""
    parent: int | None
    candidate: Candidate
    mutation: str
    """The expander that made it, or `baseline`, `repair` or `earlier_winner`."""
    source: Origin = "rules"
    hypothesis: str = ""
    """Why its proposer expected a gain, in one line. From an agent it is a model's text, and unchecked."""
    citations: tuple[str, ...] = ()
    """The ids of passages that the proposer was shown and cited."""
    change: str
    """How it differs from its parent, in a phrase."""
    diff: str = Field(default="", exclude_if=lambda diff: not diff)
    """How its wording differs from its parent's, once the search has ended."""
    stage: Stage
    status: Literal["open", "dropped", "closed"]
    """`dropped` lost a race. `closed` failed and could not be repaired."""
    note: str = ""
    items: int = 0
    """The search items that it met."""
    distinct: int | None = None
    """Those of them that count as independent. None stands for all."""
    score: float | None = None
    """The search's estimate, which allows for how many items it met and how easy they were."""
    terms: Terms | None = None
    tokens_per_item: float | None = None
    seconds_per_item: float | None = None
    feasible: bool = True
    below_floor: bool = False
    """Whether it is under a `min_quality` on the items that it met."""

    @property
    def quality(self) -> Interval | None:
        return wilson(self.terms.quality, self.distinct or self.items) if self.terms else None


class StageLog(Frozen):
    stage: Stage
    rounds: int
    requests: int
    ended: str
    """Why it ended, in a phrase."""


class Step(Frozen):
    """The search's state after a round."""

    stage: Stage
    requests: int
    best_score: float
    hypervolume: float


class Contribution(Frozen):
    """What the winner loses, on search blocks, when one of its changes is undone."""

    change: str
    delta: Interval
    items: int


class SurrogateLog(Frozen):
    accuracy: float | None
    """The share of pairs of nodes that it ordered rightly before it saw them. 0.5 is chance."""
    pairs: int
    rounds_used: int


class AgentLog(Frozen):
    role: AgentName
    model: str
    calls: int = 0
    """The questions put to it, those that a stored reply answered included."""
    unusable: int = 0
    """The calls that gave no reply, or none that could be used."""
    refused: tuple[str, ...] = ()
    """Per call of a tool outside its role's list, that tool's name."""


class Tree(Frozen):
    nodes: tuple[Node, ...]
    winner: int
    """The node that won the search: 0 if the baseline did, and then held its place."""
    finalist: int | None = None
    """The node that was set against the baseline."""
    front: tuple[int, ...]
    """The nodes on the Pareto front."""
    hypervolume: float
    stages: tuple[StageLog, ...]
    steps: tuple[Step, ...]
    contributions: tuple[Contribution, ...] = ()
    surrogate: SurrogateLog | None = None
    agents: tuple[AgentLog, ...] = ()
    grid_requests: int
    """What running every node on every item would have cost."""
