"""A planner that was tuned on preference pairs: what it learnt from, how it tested, and who let it in."""

from typing import Literal

from pydantic import AwareDatetime

from appliance.schema.base import Frozen
from appliance.schema.candidate import ModelRef


class Lesson(Frozen):
    """One pair, as the planner would be asked it."""

    messages: tuple[dict[str, str], ...]
    better: str
    worse: str
    """Both are on the menu in `messages`."""


class Trial(Frozen):
    """Both planners' choices on the held-back pairs."""

    against: str
    against_digest: str
    runs: int
    pairs: int
    right: int
    right_before: int
    """The pairs in which the current planner chose the better proposal."""
    p_value: float
    earlier_trials: int
    """Other tunings that were tested on any of these runs. Each was one more chance to pass by luck."""


class Tuned(Frozen):
    format: Literal[1] = 1
    version: int
    name: str
    digest: str | None = None
    """As of its first trial. An approval holds for this digest alone."""
    base: ModelRef
    base_digest: str
    submitter: str
    created_at: AwareDatetime
    pairs: int
    trained_on: tuple[str, ...]
    held_back: tuple[str, ...]
    """Both are ids of runs."""
    bundles: tuple[str, ...]
    """Those behind the pairs that it was trained on."""
    losses: tuple[float, ...] = ()
    """Before training, then each epoch's mean, as the trainer reported them."""
    trial: Trial | None = None
    status: Literal["untested", "lost", "pending", "approved", "rejected", "withdrawn"] = "untested"
    """`withdrawn` is never stored: it says that one of `bundles` is withdrawn or has expired."""
    decided_by: str | None = None
    decided_at: AwareDatetime | None = None
    reason: str = ""


class TrainingSet(Frozen):
    """What a tuning starts from. The held-back pairs are not in it."""

    tuned: Tuned
    lessons: tuple[Lesson, ...]
    held_back_pairs: int
    barred_runs: int
    """Those whose sets may not be used for training."""
