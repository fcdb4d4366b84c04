"""How a judge did on replies whose grades are known."""

from typing import Literal

from pydantic import AwareDatetime, Field

from appliance.schema.base import Frozen
from appliance.schema.verdict import Interval


class JudgeCheck(Frozen):
    format: Literal[1] = 1
    judge: str = Field(max_length=200)
    digest: str = Field(max_length=100)
    checked_at: AwareDatetime
    kind: Literal["replies", "pairs"]
    items: int = Field(ge=1)
    agreement: float = Field(ge=0, le=1)
    """The share of its rulings that match the known grades. A pair gets one in each order."""
    low: float
    high: float
    kappa: float | None
    """Cohen's. None where every grade and ruling is the same."""
    consistent: float | None = None
    """Of the pairs, the share with the same pick in both orders."""
    position_bias: float | None = None
    """How much more often than half it picks the reply that stands first."""
    length_bias: float | None = None
    """How much more often than the known grades it favours the longer reply."""

    @property
    def interval(self) -> Interval:
        return Interval(estimate=self.agreement, low=self.low, high=self.high)
