"""`route_spec.yaml`: the arms that a router may choose from, and the traffic that it is trained for."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from appliance.schema.base import Format, Frozen, Name
from appliance.schema.candidate import Decoding, Endpoint, Examples, ModelRef, Prompt
from appliance.schema.reasoning import Expertise, Strategy, Topology
from appliance.schema.spec import Seed

LONGEST_BUDGET = 86_400
MOST_RATES = 20

Rate = Annotated[float, Field(ge=0.0001, le=10_000)]


def _distinct(value: Any) -> Any:
    if isinstance(value, str):
        return [value]
    return (
        [each for at, each in enumerate(value) if each not in value[:at]]
        if isinstance(value, list)
        else value
    )


_Distinct = BeforeValidator(_distinct)


class RoutedSet(Frozen):
    """Written as a mapping, or as the set's bare name."""

    id: Name
    dataset_version: Name | None = None
    limit: int | None = Field(default=None, ge=1)
    metric: str | None = None
    right_from: float = Field(default=0.5, gt=0, le=1)
    """The least score of a right answer, for a metric that gives part marks."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"id": value} if isinstance(value, str) else value


class Budgets(Frozen):
    """A request's seconds are drawn log-uniformly from this range."""

    low: float = Field(default=5, ge=0.01, le=LONGEST_BUDGET)
    high: float = Field(default=300, ge=0.01, le=LONGEST_BUDGET)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low is {self.low:g} s, which is above high, {self.high:g} s. Give both")
        return self

    @property
    def middle(self) -> float:
        return float((self.low * self.high) ** 0.5)


class Training(Frozen):
    seed: Seed = 0
    rounds: int = Field(default=120, ge=1, le=100_000)
    """The most rounds. Each simulates some traffic at every rate, and learns from it."""
    patience: int = Field(default=5, ge=1)
    """Training stops after so many validations without a better router."""
    requests: int = Field(default=200, ge=10, le=100_000)
    """Per rate and round."""


class RouteSpec(Frozen):
    format: Format = 1
    name: Name
    models: Annotated[tuple[ModelRef, ...], _Distinct] = Field(min_length=1, max_length=8)
    endpoints: tuple[Endpoint, ...] = Field(default=(), max_length=16)
    slots: int = Field(default=1, ge=1, le=64)
    """The servers' OLLAMA_NUM_PARALLEL."""
    embedding_model: str = Field(default="all-minilm", min_length=1, max_length=200)
    benchmark: RoutedSet
    holdout: float = Field(default=0.3, gt=0, lt=1)
    prompt: Prompt = Prompt()
    decoding: Decoding = Decoding()
    examples: Examples | None = None
    judge: ModelRef | None = None

    strategies: Annotated[tuple[Strategy, ...], _Distinct] = Field(default=("flash", "concise"), min_length=1)
    topologies: Annotated[tuple[Topology, ...], _Distinct] = Field(
        default=("chain_of_thought", "hierarchical_review"), min_length=1
    )
    roles: Annotated[tuple[Expertise, ...], _Distinct] = ()
    """Empty stands for the one that suits the task."""

    budget: Budgets = Budgets()
    grace: float = Field(default=0.25, ge=0, le=10)
    """A request is cancelled once it has overshot its budget by this share of it."""
    on_time: float | None = Field(default=None, gt=0, le=1)
    """The least share of answers on time, averaged over the rates."""
    rates: tuple[Rate, ...] = Field(default=(), max_length=MOST_RATES)
    """Requests per second. Empty stands for six, from idle to overload."""
    training: Training = Training()
    max_requests: int | None = Field(default=None, ge=1)
    request_timeout_seconds: float = Field(default=600, gt=0, le=LONGEST_BUDGET)

    @model_validator(mode="after")
    def _one_name_each(self) -> Self:
        if len({model.name for model in self.models}) < len(self.models):
            raise ValueError("models names one model twice. List further servers under endpoints")
        return self
