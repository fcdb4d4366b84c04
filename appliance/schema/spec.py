"""`run_spec.yaml`: what a user asks for."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from appliance.schema.base import Format, Frozen, Name
from appliance.schema.candidate import Decoding, Endpoint, Examples, ModelRef, Prompt, Retrieval
from appliance.schema.reasoning import Reasoning

Mode = Literal["eval", "compare", "v1", "v2"]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _names(value: Any) -> Any:
    """YAML reads a class that is named 3 as a number."""
    if isinstance(value, bool):
        return value
    names = value if isinstance(value, list | tuple) else [value]
    return [str(name) if type(name) is int else name for name in names]


class Benchmark(Frozen):
    id: Name
    source: Literal["internal", "public"] = "internal"
    dataset_version: Name | None = None
    """None stands for the version imported last."""
    weight: float | None = Field(default=None, ge=0)
    """None stands for 1, or for 0 on a must-not-fail set beside others."""
    limit: int | None = Field(default=None, ge=1)
    metric: str | None = None
    store_raw_outputs: bool = False
    must_not_fail: bool = False
    min_quality: float | None = Field(default=None, ge=0, le=1)
    tolerance: float = Field(default=0.05, ge=0, le=1)
    accept_losses: Annotated[bool | tuple[str, ...], BeforeValidator(_names)] = False
    """The classes and segments whose loss need not block a switch, or true for all."""
    data_files: dict[str, Annotated[tuple[str, ...], BeforeValidator(_listed)]] | None = None
    """For an lm-eval task: local files by split, in place of the hub."""
    num_fewshot: int | None = Field(default=None, ge=0, le=64)

    @model_validator(mode="before")
    @classmethod
    def _shorthands(cls, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get("data_files"), str | list):
            return value | {"data_files": {"test": value["data_files"]}}
        return value

    @model_validator(mode="after")
    def _task_options_need_a_task(self) -> Self:
        if self.source != "public" and self.reshaped:
            raise ValueError("data_files and num_fewshot are for lm-eval tasks. Set source: public")
        return self

    @property
    def reshaped(self) -> bool:
        return bool(self.data_files) or self.num_fewshot is not None

    @property
    def gated(self) -> bool:
        return self.must_not_fail or self.min_quality is not None


class Weights(Frozen):
    quality: float = 0.0
    robustness: float = 0.0
    cost: float = 0.0
    latency: float = 0.0
    variance: float = 0.0

    @field_validator("cost", "latency", "variance")
    @classmethod
    def _less_is_better(cls, weight: float) -> float:
        if weight > 0:
            raise ValueError(f"this would reward the worse candidate. Write {-weight:g}")
        return weight

    @model_validator(mode="after")
    def _something_counts(self) -> Self:
        if not any((self.quality, self.robustness, self.cost, self.latency)):
            raise ValueError("give a weight to quality, robustness, cost or latency")
        return self


class Limits(Frozen):
    """A node above a limit is infeasible, and cannot be the finalist."""

    max_seconds_per_item: float | None = Field(default=None, gt=0)
    max_tokens_per_item: float | None = Field(default=None, gt=0)


class Scorer(Frozen):
    weights: Weights = Field(default_factory=lambda: Weights(quality=1))
    limits: Limits = Limits()
    margin: float = Field(default=0.02, ge=0, le=1)


class Search(Frozen):
    expanders: tuple[str, ...] | None = None
    """None stands for all that apply, less those in `ON_REQUEST`."""
    scorer: Scorer = Scorer()
    holdout: float = Field(default=0.3, ge=0, lt=1)
    seed: Seed = 0
    retrieval: Retrieval | None = None
    """A corpus that the search, or v1's proposal, may switch on although the baseline runs without it."""
    embedders: Annotated[tuple[str, ...], BeforeValidator(_listed)] = Field(default=(), max_length=20)
    """Other embedding models that the search may try."""
    rewriter: ModelRef | None = None
    """The model that rewrites prompts. None stands for the baseline's."""
    learn_from: Name | Literal[False] | None = None
    """Rows whose failures the rewriter may see. None takes the spec's corpus, or a set for training."""
    surrogate: bool = True
    priors: bool = True
    """Whether earlier runs' preference pairs weight the mutation operators."""
    start_from: Annotated[tuple[Name, ...], BeforeValidator(_listed)] = Field(default=(), max_length=20)
    """Runs whose winners enter at the root. `similar` stands for the most similar ones."""


class Agents(Frozen):
    """The agents' models, by tier."""

    thinking: ModelRef | None = None
    """For the planner and the reporter. None stands for the baseline's."""
    instruct: ModelRef | None = None
    """For the screener. None stands for the baseline's."""
    vision: ModelRef | None = None
    """If set, it reviews the report's figures."""
    tuned: bool = True
    """Whether an approved tuning of the thinking model takes its place as the planner."""
    reporter: bool = False
    """Whether a model writes sections of the report."""


class Resources(Frozen):
    max_parallel_workers: int = Field(default=3, ge=1, le=256)
    time_budget_minutes: float | None = Field(default=None, gt=0, le=1_000_000)
    max_requests: int | None = Field(default=None, ge=1)
    requests_in_flight: int | None = Field(default=None, ge=1, le=64)
    """Per job. None finds what each server can take."""
    request_timeout_seconds: float = Field(default=600, gt=0, le=86_400)
    patience_seconds: float = Field(default=30, ge=0, le=86_400)
    """How long a job may keep failing for the system's reasons before the run fails."""


class SpecPolicy(Frozen):
    require_human_approval_for_patches: bool = True
    allow_internal_data_access: bool = True


class Variant(Frozen):
    """How a candidate differs from the baseline. Keys that a part leaves out keep the baseline's values."""

    model: ModelRef | None = None
    prompt: dict[str, Any] | None = None
    decoding: dict[str, Any] | None = None
    retrieval: dict[str, Any] | None = None
    """An explicit null switches retrieval off."""
    examples: dict[str, Any] | None = None
    reasoning: dict[str, Any] | str | None = None

    @model_serializer(mode="wrap")
    def _those_parts_alone(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {part: value for part, value in dump(self).items() if part in self.model_fields_set}


class Change(Variant):
    @model_validator(mode="after")
    def _one_part(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("name exactly one of model, prompt, decoding, retrieval, examples and reasoning")
        return self


class Spec(Frozen):
    format: Format = 1
    run_id: Name | None = None
    mode: Mode = "eval"
    model: ModelRef
    models: tuple[ModelRef, ...] = Field(default=(), max_length=200)
    endpoints: tuple[Endpoint, ...] = Field(default=(), max_length=256)
    prompt: Prompt = Prompt()
    decoding: Decoding = Decoding()
    retrieval: Retrieval | None = None
    examples: Examples | None = None
    reasoning: Reasoning | None = None
    judge: ModelRef | None = None
    """The model that grades free text."""
    change: Change | None = None
    variants: dict[Annotated[str, Field(min_length=1, max_length=60)], Variant] = Field(
        default={}, max_length=50
    )
    """Further entries of a comparison, under names of the user's."""
    stop_early: bool = True
    """Whether v1, and a search's confirmation, stop on a large set once the verdict is sure."""
    seeds: tuple[Seed, ...] = Field(default=(0,), min_length=1, max_length=100)
    benchmarks: tuple[Benchmark, ...] = Field(min_length=1, max_length=100)
    search: Search = Search()
    planner: Literal["deterministic", "agent"] = "deterministic"
    agents: Agents = Agents()
    resources: Resources = Resources()
    policy: SpecPolicy = SpecPolicy()

    @model_validator(mode="before")
    @classmethod
    def _first_is_the_baseline(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("mode") == "compare" and "model" not in value:
            models = value.get("models")
            return value | ({"model": models[0]} if models and isinstance(models, list | tuple) else {})
        return value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.change and self.mode != "v1":
            raise ValueError(f"change is for mode: v1, and this spec's mode is {self.mode}")
        if self.models and self.mode not in ("compare", "v2"):
            raise ValueError("models is for mode: compare or v2. In v1, write change: {model: NAME}")
        if self.variants and self.mode != "compare":
            raise ValueError(f"variants is for mode: compare, and this spec's mode is {self.mode}")
        if self.planner == "agent" and self.mode != "v2":
            raise ValueError(f"planner: agent is for mode: v2, and this spec's mode is {self.mode}")
        if self.search.start_from and self.mode != "v2":
            raise ValueError(f"search.start_from is for mode: v2, and this spec's mode is {self.mode}")
        if twice := [name for name, count in Counter(b.id for b in self.benchmarks).items() if count > 1]:
            raise ValueError(f'benchmarks lists "{twice[0]}" twice. Keep one')
        if all(benchmark.weight == 0 for benchmark in self.benchmarks):
            raise ValueError("every benchmark has weight 0. Give one a weight")
        return self
