"""A run's record, and the summary that commands print."""

from typing import Literal

from pydantic import AwareDatetime, Field

from appliance.schema.base import Frozen
from appliance.schema.plan import Plan
from appliance.schema.replication import Replication
from appliance.schema.results import JudgeUse, ModelRow, Results
from appliance.schema.spec import Mode
from appliance.schema.verdict import Gate, Interval, OpenRival, Reason, Uncompared, Verdict

Status = Literal["awaiting_approval", "running", "completed", "failed", "cancelled"]


class Progress(Frozen):
    stage: str = "starting"
    done: int = 0
    """Requests' worth of tallies in hand, cached ones included."""
    planned: int = 0
    requests: int = 0
    seconds: float = 0.0
    """Spent so far, over all starts. The time budget applies to this."""
    seconds_left: float | None = None
    warnings: tuple[str, ...] = Field(default=(), exclude_if=lambda said: not said)
    """The last few since the run last got further."""


class Run(Frozen):
    id: str
    created_at: AwareDatetime
    submitter: str
    status: Status
    plan: Plan
    approval_id: str | None
    progress: Progress
    error: str | None
    results: Results | None


class ArmSummary(Frozen):
    model: str
    quality: float
    items: int
    errors: dict[str, int]


class Summary(Frozen):
    run_id: str
    status: Status
    mode: Mode
    verdict: Verdict | None = None
    reason: Reason | Uncompared | None = None
    headline: str | None = None
    names_withheld: bool = False
    """Whether the run's files hold tokens in place of class, segment and field names."""
    requests: int
    cache_hits: int = 0
    baseline: ArmSummary | None = None
    best: ArmSummary | None = None
    """The change or finalist. Where there is none, the baseline again."""
    delta: Interval | None = None
    models: tuple[ModelRow, ...] = ()
    standing: str | None = None
    """Which entries cannot be told from the best, and the smallest and the fastest of those."""
    judge: JudgeUse | None = None
    sets: tuple[str, ...] = ()
    """The eval sets, as NAME/VERSION."""
    changes: tuple[str, ...] = ()
    baseline_stays: bool = False
    """Whether the baseline is what `runs winner` and `runs serve` give."""
    gates: tuple[Gate, ...] = ()
    open_rivals: tuple[OpenRival, ...] = ()
    replicates: str | None = None
    """For a replication, the run that it repeats."""
    replication: Replication | None = None
    approval_id: str | None
    artifacts: str
    submitter: str
    created_at: AwareDatetime
    progress: Progress
    notices: tuple[str, ...] = ()
    error: str | None = None


class News(Frozen):
    """What someone who follows a run is told."""

    summary: Summary
    warnings: tuple[str, ...]
    position: int
