"""What a bundle holds and what may be done with it."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, BeforeValidator, Field, model_validator

from appliance.schema.base import Frozen, Name, digest

BUNDLE_FORMAT = 1

Classification = Literal["public", "internal", "confidential"]
Role = Literal["viewer", "operator", "approver", "data_steward", "admin", "eval_worker"]


def _snake(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    word = "_".join(value.lower().replace("-", " ").split())
    return "evaluation_only" if word in ("evaluation", "eval") else word


Purpose = Annotated[Literal["evaluation_only", "retrieval", "training"], BeforeValidator(_snake)]
"""`retrieval` also allows use as examples. `training` allows every use."""
Attachment = Literal["schema", "tools", "scorer", "rubric"]

AGREEMENT, WIN_RATE = "agreement", "win_rate"
"""The metrics of a set with no labels, on which a reply can only be set beside the baseline's."""

RETRIEVAL_RECALL = "retrieval_recall"
MACRO_F1 = "macro_f1"
"""A label task's extra metric. It is a function of the class counts, not a mean over items."""


class AllowedOutputs(Frozen):
    store_raw_model_outputs: bool = False
    store_redacted_outputs: bool = True
    store_per_sample_scores: bool | None = None

    @property
    def per_sample(self) -> bool:
        """Whether `per_sample.jsonl` is written. Unless stated, it is wherever outputs may be kept."""
        if self.store_per_sample_scores is None:
            return self.store_redacted_outputs or self.store_raw_model_outputs
        return self.store_per_sample_scores


class Blocks(Frozen):
    """How the ordered rows are cut. A block holds whole groups, with at least `size` distinct inputs."""

    size: int = Field(ge=1)
    count: int = Field(ge=1)
    uneven: dict[int, int] = {}
    """The rows in each block that does not have exactly `size`."""

    def rows(self, block: int) -> int:
        return self.uneven.get(block, self.size)


class BundlePrompt(Frozen):
    """The prompt used where a spec gives none."""

    system: str = ""
    template: str = "{input}"


class Harness(Frozen):
    """How an lm-eval task was saved and is scored."""

    task: str
    version: str
    method: Literal["generate", "letter"]
    """`letter` lists the choices in the prompt and takes the likeliest letter as the answer."""
    stop: tuple[str, ...] = ()
    num_fewshot: int = 0
    lm_eval: str = ""
    """The release that built the prompts."""


class Manifest(Frozen):
    format: Literal[1] = 1
    name: Name
    version: Name
    kind: Literal["evalset", "corpus"] = "evalset"
    task: Name
    """A module of `appliance.tasks`."""
    created_at: AwareDatetime
    description: str = ""

    data_classification: Classification
    pii: str
    purpose: Purpose
    allowed_outputs: AllowedOutputs = AllowedOutputs()
    retention_days: int | None = Field(ge=1, le=36_500)
    allowed_roles: tuple[Role, ...]
    requires_approval: bool

    rows: int = Field(ge=1)
    characters: int = Field(ge=0)
    """The length of all inputs together. It bounds the number of a corpus's chunks."""
    blocks: Blocks
    # Left out while it is None, so that the digest of a manifest without groups is what it always was.
    groups: int | None = Field(default=None, ge=1, exclude_if=lambda groups: groups is None)
    """How many groups the items form, where some are related. An item on its own is a group of one."""
    content_digest: str
    """Over the normalised rows: equal for equal content, whatever the file's format or the set's key."""
    file_digest: str
    """The SHA-256 of `dataset.parquet`, in hex."""

    prompt: BundlePrompt = BundlePrompt()
    max_tokens: int = Field(default=256, ge=1)
    """The usual length of a reply."""
    harness: Harness | None = None
    columns: tuple[str, ...] = Field(default=(), exclude_if=lambda columns: not columns)
    """Those that a prompt may name."""
    template_columns: int = Field(default=0, ge=0, exclude_if=lambda count: not count)
    """How many of them, from the last, are no part of an item's input."""
    language: str | None = Field(default=None, exclude_if=lambda language: language is None)
    labelled: bool = Field(default=True, exclude_if=bool)
    ordered_lists: bool = Field(default=False, exclude_if=lambda ordered: not ordered)
    holds_chats: bool = Field(default=False, exclude_if=lambda holds: not holds)
    offers_tools: bool = Field(default=False, exclude_if=lambda offers: not offers)
    attachments: dict[Attachment, str] = Field(default={}, exclude_if=lambda texts: not texts)
    """Their texts. With `sealed_attachments`, their digests."""
    sealed_attachments: str | None = Field(default=None, exclude_if=lambda sealed: sealed is None)

    # The vocabularies that tallies index. With `sealed_names`, the last three hold tokens like `tickets#4`.
    metrics: tuple[str, ...]
    classes: tuple[str, ...] = ()
    segments: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()
    public_names: bool = Field(default=False, exclude_if=lambda stated: not stated)
    """A data steward has said that the names are not confidential, although the items are."""
    sealed_names: str | None = Field(default=None, exclude_if=lambda sealed: sealed is None)
    """The names that the tokens stand for, encrypted under the bundle's key."""
    first_digest: str | None = Field(default=None, exclude_if=lambda first: first is None)
    """For a manifest that release 0.1.0 wrote with its names in clear, the digest that it had then."""

    @model_validator(mode="after")
    def _raw_outputs_are_for_public_sets(self) -> Self:
        if self.allowed_outputs.store_raw_model_outputs and not self.public:
            raise ValueError("store_raw_model_outputs can be true for a public set only")
        return self

    @property
    def public(self) -> bool:
        return self.data_classification == "public"

    @property
    def documents(self) -> bool:
        """Whether it is a corpus with no targets."""
        return self.task == "documents"

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.classes, *self.segments, *self.fields)

    @property
    def exposes_names(self) -> bool:
        """Whether it lists confidential names in clear. Such a manifest must not be stored."""
        return bool(self.names) and not (self.public or self.public_names or self.sealed_names)

    @property
    def exposes_attachments(self) -> bool:
        return bool(self.attachments) and not (self.public or self.sealed_attachments)

    @property
    def identity(self) -> str:
        """What an approval is bound to."""
        return self.first_digest or digest(self)

    @property
    def ref(self) -> str:
        return f"{self.name}/{self.version}"

    @property
    def expires_at(self) -> datetime | None:
        return self.created_at + timedelta(days=self.retention_days) if self.retention_days else None

    def example_id(self, row: int) -> str:
        """The hash by which specs and reports cite a corpus row. It says nothing of the row's text."""
        return digest([self.file_digest, row])[:12]
