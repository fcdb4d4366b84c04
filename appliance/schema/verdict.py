"""The outcome of a paired comparison."""

import math
from typing import Literal

from appliance.schema.base import Frozen

Verdict = Literal["switch", "keep", "inconclusive"]
Reason = Literal[
    "better",
    "gate_failed",
    "below_margin",
    "class_lost",
    "gate_unproven",
    "too_few_blocks",
    "repeated_tries",
    "many_rivals",
    "judge_undecided",
    "uncertain",
]
Uncompared = Literal[
    "nothing_graded", "no_labels", "no_challenger", "rival_not_run", "no_holdout", "unconfirmed"
]
"""Why a run with a challenger has no comparison."""
SliceKind = Literal["class", "segment"]


class Interval(Frozen):
    """An estimate and its 95% interval."""

    estimate: float
    low: float
    high: float


def wilson(share: float, items: float) -> Interval:
    """The 95% Wilson interval of a mean of scores in [0, 1], over so many independent items."""
    share, pull = min(max(share, 0), 1), 1.96**2 / max(items, 1)
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low, high = (round(bound, 12) + 0.0 for bound in (centre - half, centre + half))
    return Interval(estimate=share, low=low, high=high)


class Gate(Frozen):
    benchmark: str
    status: Literal["passed", "failed", "unproven"]
    quality: float
    items: int
    min_quality: float | None = None
    """Set where the gate is a plain floor."""
    tolerance: float | None = None
    delta: Interval | None = None
    """Set, with `tolerance`, where the gate is a comparison with the baseline."""
    nothing_graded: bool = False
    of_baseline: bool = False
    """Whether this is a floor judged for a baseline that stays, and not for its challenger."""

    @property
    def title(self) -> str:
        return f"{self.benchmark} (baseline)" if self.of_baseline else self.benchmark


class Loss(Frozen):
    """A class or segment on which the challenger is clearly and largely worse."""

    benchmark: str
    kind: SliceKind
    index: int
    """Into the manifest's classes or segments."""
    name: str = ""
    """Tallies hold no names, so it is filled in afterwards and never recomputed."""
    items: int
    before: float
    after: float
    """A class's recall, or a segment's first metric."""
    accepted: bool = False


class OpenRival(Frozen):
    """A model that the spec named, and that may be better than what the run recommends."""

    model: str
    items: int = 0
    delta: Interval | None = None
    """Its score minus that of what is recommended, on search items. None if it met none."""


class LaterTry(Frozen):
    """What a switch takes among several rivals, or after other tries on the same items."""

    number: int
    level: float
    """The confidence of the wider interval that must lie above 0."""
    low: float
    """That interval's lower bound."""


class Comparison(Frozen):
    verdict: Verdict
    reason: Reason
    delta: Interval
    """The finalist's score minus the baseline's."""
    quality_delta: Interval
    by_benchmark: dict[str, Interval]
    """The difference in each benchmark's primary metric."""
    blocks: int
    items: int
    gates: tuple[Gate, ...] = ()
    losses: tuple[Loss, ...] = ()
    later_try: LaterTry | None = None
    more_items: int | None = None
    """Where inconclusive: about how many more compared items would settle it."""
