"""What every candidate of a run is measured on, and by which rules. Fixed before the first request."""

from collections.abc import Iterable

from pydantic import Field

from appliance.schema.base import Frozen
from appliance.schema.manifest import AGREEMENT, WIN_RATE, Blocks
from appliance.schema.spec import Scorer
from appliance.schema.tally import Cell
from appliance.schema.verdict import SliceKind


class Part(Frozen):
    """One benchmark's part of the exam."""

    id: str
    task: str
    judged: bool = Field(default_factory=lambda given: given.get("task") == "judge")
    """Whether each item takes a request to the judge. Format 1 leaves it out."""
    rulings: int = 1
    """How many requests that is."""
    weight: float
    metric: str
    """The primary metric: one of `metrics`, or `macro_f1`."""
    metrics: tuple[str, ...]
    """The names of a tally's `sums`."""
    blocks: Blocks
    front: int
    """How many blocks from the front of the order are open to eval, v1 and the search."""
    back: int = 0
    """How many blocks from the back are sealed for v2's confirmation."""
    gated: bool = False
    min_quality: float | None = None
    tolerance: float = 0.05
    accepted_losses: dict[SliceKind, tuple[int, ...]] = {}
    """The classes and segments whose loss does not block a switch."""
    left_out: tuple[int, ...] = ()
    """Blocks that no result rests on, since a prompt quotes them or may have been written to fit them."""
    slices: dict[SliceKind, int] = {}
    """How many classes and segments it has."""

    def requests_per_item(self, turns: int) -> int:
        return turns + self.judged * self.rulings

    @property
    def open_blocks(self) -> range:
        return range(self.front)

    @property
    def sealed_blocks(self) -> range:
        return range(self.blocks.count - self.back, self.blocks.count)


class Rules(Frozen):
    """How tallies become a verdict. A run stores its own, so `verify` judges it as it was judged.

    A default is what applied before its rule existed. New runs get `RULES`.
    """

    observed_drop_fails: bool = False
    """A gate fails on a drop beyond its tolerance, proven or not, and however few blocks there are."""
    needs_grades: bool = False
    """Where no reply could be graded, no gate passes and there is no verdict."""
    floors_for_the_winner: bool = False
    """Floors are judged for whatever a run recommends, the baseline included."""
    large_loss: float | None = None
    """A clear loss of this much on a class or segment blocks a switch."""
    few_blocks: int = 0
    """A benchmark with fewer blocks takes the variance of its quality from its items."""
    try_exponent: float = 0.0
    """The k-th try on some items may switch falsely k to this power times less often than the first."""


RULES = Rules(
    observed_drop_fails=True,
    needs_grades=True,
    floors_for_the_winner=True,
    large_loss=0.1,
    few_blocks=6,
    try_exponent=1.5,
)


_SPENT_EARLY = 0.1
"""The share of the chance of a false verdict that goes to the early looks together."""


class Exam(Frozen):
    parts: tuple[Part, ...]
    rules: Rules = Rules()
    seeds: tuple[int, ...] = (0,)
    scorer: Scorer = Scorer()
    most_turns: int = 1
    """No candidate takes more requests for an answer. A search plans as if each took this many."""
    rivals: int = 1
    """How many candidates are set against the baseline at once. They share the chance of a false switch."""
    stops_early: bool = False
    # The rest is set while the run goes on.
    looks: tuple[dict[str, int], ...] = ()
    """For each early look at the comparison, the blocks of each benchmark that it rests on."""
    stopped_at: int = 0
    """The look, from 1, at which the verdict was sure. 0 where every block was compared."""
    try_number: int = 1
    """Which try on its items the comparison is."""

    @property
    def by_agreement(self) -> bool:
        """Whether it only tells how far answers agree, which says nothing of which is better."""
        return any(part.metrics == (AGREEMENT, WIN_RATE) and not part.judged for part in self.parts)

    @property
    def share_of_chance(self) -> float:
        """That of the look at which the comparison ended. Those of all looks add up to 1."""
        if not self.looks:
            return 1.0
        return _SPENT_EARLY / len(self.looks) if self.stopped_at else 1 - _SPENT_EARLY

    def counted(self, cells: Iterable[Cell]) -> list[Cell]:
        """Those that a result may rest on."""
        left_out = {(part.id, block) for part in self.parts for block in part.left_out}
        return [cell for cell in cells if (cell.benchmark, cell.block) not in left_out]

    def cost(self, cells: Iterable[Cell], turns: int | None = None) -> int:
        """The requests behind the cells, for a candidate of so many turns, or else at most."""
        parts, turns = {part.id: part for part in self.parts}, turns or self.most_turns
        return sum(
            part.blocks.rows(cell.block) * part.requests_per_item(turns)
            for cell in cells
            for part in [parts[cell.benchmark]]
        )

    @property
    def variants(self) -> tuple[tuple[int, bool], ...]:
        """The (seed, perturbed) pairs under which each block is run."""
        forms = (False, True) if self.scorer.weights.robustness else (False,)
        return tuple((seed, perturbed) for perturbed in forms for seed in self.seeds)

    def variants_of(self, part: Part) -> tuple[tuple[int, bool], ...]:
        """A part that is only a gate takes no part in robustness, so it is never perturbed."""
        return tuple(variant for variant in self.variants if part.weight or not variant[1])
