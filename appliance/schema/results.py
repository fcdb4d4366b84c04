"""What a run found. `Results` is `metrics.json`, and all that a report is drawn from."""

from typing import Literal

from pydantic import AwareDatetime, Field

from appliance.schema.base import Frozen
from appliance.schema.candidate import Candidate
from appliance.schema.exam import Exam
from appliance.schema.judge_check import JudgeCheck
from appliance.schema.manifest import BundlePrompt, Classification
from appliance.schema.replication import Replication
from appliance.schema.review import Review
from appliance.schema.sent import Sent
from appliance.schema.spec import Mode
from appliance.schema.tree import Tree
from appliance.schema.verdict import Comparison, Gate, Interval, OpenRival, Reason, Uncompared


class ClassScore(Frozen):
    name: str
    items: int
    precision: float
    recall: float
    f1: float


class SliceScore(Frozen):
    """The first metric on one segment, or the accuracy of one JSON field."""

    name: str
    items: int
    score: float


class Confusion(Frozen):
    true: str
    given: str
    items: int


class BenchmarkScore(Frozen):
    id: str
    metric: str
    quality: Interval
    """The primary metric."""
    items: int
    metrics: dict[str, float]
    errors: dict[str, int]
    classes: tuple[ClassScore, ...] = ()
    segments: tuple[SliceScore, ...] = ()
    fields: tuple[SliceScore, ...] = ()
    confusions: tuple[Confusion, ...] = ()


class Scorecard(Frozen):
    """One candidate on the items that the run reports on. Seeds and perturbations add no items."""

    model: str
    candidate: Candidate
    quality: float
    items: int
    errors: dict[str, int]
    robustness: float | None = None
    tokens_per_item: float
    seconds_per_item: float | None
    """None where the tallies came from an earlier run, whose timings are not reused."""
    benchmarks: tuple[BenchmarkScore, ...]


class ModelRow(Frozen):
    """One entry of a run. What was not measured is None."""

    model: str
    name: str
    """The model's name, with what tells this entry from the others."""
    arm: str | None
    """Its name in `tallies.jsonl`. None for a model that met only a search's items."""
    quality: float | None
    low: float | None
    high: float | None
    items: int
    errors: dict[str, int]
    # The next six are against the baseline.
    delta: Interval | None = None
    agreement: float | None = None
    """For the baseline, with itself, where it samples."""
    agreement_low: float | None = None
    agreement_high: float | None = None
    fixed: int | None = None
    broken: int | None = None
    near_best: bool | None = None
    """Whether it is the best entry, or cannot be told from that."""
    retrieval_recall: float | None = None
    seconds_per_item: float | None
    tokens_per_second: float | None
    memory_bytes: int | None
    fits_gpu: bool | None


class JudgeUse(Frozen):
    name: str
    judges_itself: bool
    check: JudgeCheck | None
    """The latest one of this model's."""


class DatasetUse(Frozen):
    name: str
    version: str
    kind: Literal["evalset", "corpus"]
    classification: Classification
    content_digest: str
    rows: int
    groups: int | None = None
    """Set where related items count once. A comparison's `items` and `more_items` then count groups."""
    prompt: BundlePrompt = BundlePrompt()
    max_tokens: int | None = None
    """With `prompt`, what applies where a candidate sets none."""
    method: str = ""
    """How a public task was scored, where that differs from what its name suggests."""
    earlier_runs: int = 0
    """Earlier runs that read any item of this set, under any name and version."""
    exposed_items: int = 0
    """Of the items behind this run's result, those that an earlier run had read."""
    exposed_blocks: int = 0
    """The blocks that hold them."""
    most_reads: int = 0
    """The most earlier runs that had read any one of those items."""


class ModelUse(Frozen):
    name: str
    digest: str
    endpoints: tuple[str, ...]
    ollama_version: str


class ApprovalUse(Frozen):
    id: str
    approver: str
    approved_at: AwareDatetime
    reason: str
    self_approved: bool


class Results(Frozen):
    format: Literal[1, 2] = 2
    run_id: str
    mode: Mode
    submitter: str
    started_at: AwareDatetime
    finished_at: AwareDatetime
    appliance_version: str

    exam: Exam
    scored_on: Literal["all", "sealed", "search"]
    """Which blocks the scorecards cover: all of the run's, the held-out ones, or those that search read."""
    baseline: Scorecard
    best: Scorecard | None = None
    """v1's change, a comparison's strongest rival or v2's finalist. None where there is no challenger."""
    table: tuple[ModelRow, ...] = ()
    """The baseline's row first."""
    judge: JudgeUse | None = None
    runner_up: bool = False
    """Whether the baseline led the search, and `best` is only its best challenger."""
    changes: tuple[str, ...] = ()
    """How `best` differs from the baseline, one phrase each."""
    prompt_diff: str = Field(default="", exclude_if=lambda diff: not diff)
    """How its wording differs."""
    verdict: Literal["switch", "keep", "inconclusive"] | None = None
    comparison: Comparison | None = None
    gates: tuple[Gate, ...] = ()
    """Those that decide the exit code: the proposed change's, and the floors of what is recommended."""
    nothing_graded: bool = False
    """Whether there is no verdict because neither side gave a reply that could be graded."""
    open_rivals: tuple[OpenRival, ...] = ()
    tree: Tree | None = None
    replication: Replication | None = None

    requests: int
    cache_hits: int
    """Requests that stored tallies made unnecessary."""
    datasets: tuple[DatasetUse, ...]
    models: tuple[ModelUse, ...]
    approval: ApprovalUse | None = None
    patch_digest: str | None = None
    settings: tuple[Sent, ...] = ()
    """The baseline's first, then those of `best`."""
    notices: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    """What the report warns of under its headline."""
    review: Review | None = None

    @property
    def winner(self) -> Scorecard | None:
        """`best`, unless nobody proposed it and it did not beat the baseline."""
        unproposed = self.runner_up or self.mode == "compare" or self.exam.by_agreement
        return None if unproposed and self.verdict != "switch" else self.best

    @property
    def reason(self) -> Reason | Uncompared | None:
        """Why the verdict is what it is, or why there is none. None in eval."""
        if self.comparison:
            return self.comparison.reason
        if self.mode == "eval":
            return None
        if self.nothing_graded:
            return "nothing_graded"
        if self.exam.by_agreement:
            return "no_labels"
        if self.verdict:
            return "no_challenger" if self.verdict == "keep" else "rival_not_run"
        return "unconfirmed" if any(part.back for part in self.exam.parts) else "no_holdout"
