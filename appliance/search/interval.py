"""The 95% interval of a statistic of blocks: a stratified jackknife, with a floor under its variance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from appliance.schema.verdict import Interval
from appliance.search.measures import Floats

TAIL = 0.025
"""The chance that the truth lies below a 95% interval."""
_UNSEEN = 3.0
"""n items that all agree still allow about 3 in n that do not. So a variance gains 3 / n²."""
_MOST_GROWTH = 2.0**20


@dataclass(frozen=True)
class Stratum:
    """One benchmark's part in the uncertainty of a statistic."""

    variance: float
    blocks: int
    items: int
    reach: float
    """How far the statistic moves if every item of this benchmark goes from wrong to right."""
    freedom: float | None = None
    """The degrees of freedom of a variance that does not come from the blocks."""

    @staticmethod
    def of(without: Floats, items: int, reach: float) -> "Stratum":
        """From the statistic's values with each block left out in turn."""
        blocks = len(without)
        variance = (blocks - 1) * float(np.var(without)) if blocks else 0.0
        return Stratum(variance, blocks, items, reach)


@dataclass(frozen=True)
class Estimate:
    value: float
    strata: Sequence[Stratum]
    bound: float = 1.0
    """The statistic lies within this distance of 0, whatever the data."""

    @property
    def blocks(self) -> int:
        return sum(stratum.blocks for stratum in self.strata)

    @property
    def items(self) -> int:
        return sum(stratum.items for stratum in self.strata)

    @property
    def variance(self) -> float:
        return sum(one.variance + _UNSEEN * (one.reach / max(one.items, 1)) ** 2 for one in self.strata)

    def interval(self, tail: float = TAIL) -> Interval:
        """Cut to the statistic's range. With too little data for a variance, it is that whole range."""
        known = any(stratum.freedom for stratum in self.strata)
        half = self._half_width(1.0, tail) if self.blocks > 1 or known else math.inf
        low, high = max(self.value - half, -self.bound), min(self.value + half, self.bound)
        return Interval(estimate=tidy(self.value), low=tidy(low), high=tidy(high))

    def more_items(self, half_width: float, tail: float = TAIL) -> int | None:
        """How many more items like these would narrow the interval that far. None if no number would."""
        if not self.items or self._half_width(_MOST_GROWTH, tail) >= half_width:
            return None
        low, high = 1.0, _MOST_GROWTH
        while (high - low) * self.items > 0.01 and high / low > 1 + 1e-9:
            middle = math.sqrt(low * high)
            low, high = (middle, high) if self._half_width(middle, tail) >= half_width else (low, middle)
        return math.ceil((low - 1) * self.items)

    def _half_width(self, growth: float, tail: float) -> float:
        from scipy.special import stdtrit

        variance = spread = unknown = 0.0
        for stratum in self.strata:
            blocks, items = stratum.blocks * growth, max(stratum.items, 1) * growth
            freedom = stratum.freedom * growth if stratum.freedom else blocks - 1
            if freedom < 1:
                unknown += 2 * stratum.reach
                continue
            part = stratum.variance / growth + _UNSEEN * (stratum.reach / items) ** 2
            variance += part
            spread += part**2 / freedom
        if not spread:
            return unknown
        # Satterthwaite's degrees of freedom, which are B - 1 for one benchmark.
        return float(stdtrit(variance**2 / spread, 1 - tail)) * math.sqrt(variance) + unknown


def tidy(value: float) -> float:
    """Without the last digits, in which machines differ, and without a negative zero."""
    return round(float(value), 12) + 0.0
