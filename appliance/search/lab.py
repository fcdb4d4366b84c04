"""What a search is given, what it may ask for, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from appliance.schema.candidate import Candidate, Examples, ModelRef, Options, Prompt, Retrieval
from appliance.schema.exam import Exam
from appliance.schema.tally import Cell, Readings
from appliance.schema.tree import Node, Stage, Tree
from appliance.schema.verdict import Comparison, OpenRival


@dataclass(frozen=True, kw_only=True)
class Problem:
    exam: Exam
    baseline: Candidate
    rivals: tuple[ModelRef, ...] = ()
    """They enter at the root, and are `model_swap`'s choices."""
    starts: Mapping[str, Candidate] = field(default_factory=dict)
    """Earlier winners, by their runs' ids. They enter at the root too."""
    expanders: tuple[str, ...] = ()
    """Those that can apply. With none, the search is a plain race of the baseline and its rivals."""
    retrieval: Retrieval | None = None
    """What `rag_toggle` switches on."""
    chunk_sizes: tuple[int, ...] = ()
    """The only sizes that may be tried. Empty for a labelled corpus."""
    embedders: tuple[str, ...] = ()
    """The embedding models to choose from."""
    example_pool: Examples | None = None
    """Its `ids` are those that few-shot sets are drawn from."""
    deployed: Mapping[str, Options] = field(default_factory=dict)
    """By model URI, what applies where a candidate sets nothing."""
    thinking: Mapping[str, tuple[bool | str, ...]] = field(default_factory=dict)
    """By model URI, the values that `think` takes."""
    system: str = ""
    """The system text in effect where `prompt.system` is None, if every benchmark has the same."""
    priors: Mapping[str, float] = field(default_factory=dict)
    """By operator, a factor on how often it is drawn."""
    rewriter: ModelRef | None = None
    max_rewrites: int = 0
    requests: int = 0
    """The hard budget, confirmation and gates included. `least_requests` and `default_requests` ignore it."""
    seed: int = 0
    surrogate: bool = True

    @property
    def tasks(self) -> set[str]:
        """Those of the benchmarks that count in the score."""
        return {part.task for part in self.exam.parts if part.weight}

    def in_effect(self, candidate: Candidate) -> Options:
        """The options that a candidate runs with, wherever they come from."""
        usual = self.deployed.get(candidate.model.uri, Options())
        return usual.model_copy(update=candidate.merged().decoding.given())


@dataclass(frozen=True)
class Rejected:
    """The server refuses a candidate."""

    reason: str


class OutOfTime(Exception):
    """The time budget, less the seconds to spare, ran out before a round was complete."""


Numbered = Callable[[Candidate, Sequence[Cell]], int]
"""Which try it is to set this candidate against the baseline on these cells."""


class Lab(Protocol):
    """The search's only way to the world."""

    def measure(
        self, wanted: Mapping[Candidate, Sequence[Cell]], *, spare_seconds: float = 0
    ) -> Mapping[Candidate, Readings | Rejected]:
        """Run one whole round. Raise `OutOfTime` once no more than `spare_seconds` remain."""

    def rewrite(self, candidate: Candidate, attempt: int) -> Prompt | None:
        """A model's rewrite of the candidate's prompt. `attempt` counts this search's calls from 0."""

    def seconds_left(self) -> float | None:
        """None where there is no time budget."""

    def enter(self, stage: Stage, nodes: int) -> None:
        """Hear of progress: the stage, and the size of the tree."""


@dataclass(frozen=True)
class Situation:
    """A search before one of its batches."""

    problem: Problem
    tree: Tree
    """Its `winner` is the leader."""
    stage: Stage
    readings: Readings = field(default_factory=dict)
    """The leader's."""

    @property
    def leader(self) -> Node:
        return self.tree.nodes[self.tree.winner]


class History(NamedTuple):
    """A search as it was before the sealed blocks were opened."""

    situations: Sequence[Situation]
    nodes: Sequence[Node]
    readings: Sequence[Readings]
    """By node."""


@dataclass(frozen=True)
class Found:
    tree: Tree
    finalist: Candidate | None
    """The search's winner, or the baseline's best challenger. None where no node could be either."""
    comparison: Comparison | None
    """None where there is no finalist, nothing is sealed, or the confirmation could not be run."""
    baseline_readings: Readings
    finalist_readings: Readings | None
    """Both arms' readings are those that the comparison used, or without one those of the search."""
    history: History | None = None
    """Where it was asked for, and the search came to a batch."""
    runner_up: bool = False
    """Whether the baseline led the search, and the finalist is only its best challenger."""
    open_rivals: tuple[OpenRival, ...] = ()
    exam: Exam | None = None
    """The problem's, with the looks of the confirmation."""
