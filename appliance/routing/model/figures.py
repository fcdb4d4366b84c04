"""From requests to a sweep's figures. Intervals are a bootstrap over blocks of items and over seeds."""

from collections.abc import Callable, Sequence
from itertools import combinations
from statistics import median

import numpy as np
from numpy.typing import NDArray

from appliance.routing.model.queries import Features as Array
from appliance.routing.model.scheduler import Request
from appliance.routing.schema.sweep import Agreement, Figures, Point
from appliance.schema.verdict import Interval

Runs = Sequence[Sequence[Request]]
"""One policy at one rate, by seed."""

_DRAWS = 500
_APART = 0.05
"""Policies that the simulator puts closer than this are taken as tied."""


class Resampler:
    """For runs of the same traffic, which are thereby paired."""

    def __init__(self, runs: Runs, blocks: NDArray[np.int64]) -> None:
        draw = np.random.default_rng(0)
        block = np.unique([blocks[request.item] for run in runs for request in run], return_inverse=True)[1]
        seed = np.array([number for number, run in enumerate(runs) for _ in run])

        def counts(group: NDArray[np.int64]) -> NDArray[np.float32]:
            size = int(group.max()) + 1
            return draw.multinomial(size, np.full(size, 1 / size), _DRAWS).astype(np.float32)[:, group]

        # One seed cannot be resampled, but its requests can.
        self._weights = counts(block) * counts(seed if len(runs) > 1 else np.arange(len(seed)))
        self._weights = self._weights[self._weights.sum(axis=1) > 0]

    def figures(self, runs: Runs) -> Figures:
        taken, seconds = (
            _column(runs, lambda r: r.ending != "declined") > 0,
            _column(runs, lambda r: r.seconds),
        )
        return Figures(
            requests=len(taken),
            right_on_time=self._mean(_good(runs)),
            accuracy=self._mean(_column(runs, lambda request: request.right)),
            on_time=self._mean(_column(runs, lambda request: request.on_time)),
            declined=1 - float(taken.mean()),
            p50=self._quantile(seconds, taken, 0.5),
            p95=self._quantile(seconds, taken, 0.95),
        )

    def lead(self, runs: Runs, other: Runs) -> Interval:
        """In the share that is right and on time."""
        return self._mean(_good(runs) - _good(other))

    def _mean(self, values: Array) -> Interval:
        return _interval(
            float(values.mean()), self._weights @ values.astype(np.float32) / self._weights.sum(axis=1)
        )

    def _quantile(self, values: Array, counted: NDArray[np.bool_], share: float) -> Interval | None:
        if not counted.any():
            return None
        order = np.flatnonzero(counted)[np.argsort(values[counted])]
        running = self._weights[:, order].cumsum(axis=1)
        running = running[running[:, -1] > 0]
        drawn = values[order][(running < share * running[:, -1:]).sum(axis=1)]
        return _interval(float(np.quantile(values[order], share, method="inverted_cdf")), drawn)


def right_on_time(runs: Runs) -> float:
    return float(_good(runs).mean())


def agreement(points: Sequence[Point]) -> Agreement:
    """How far live points bear out the simulator's replay of the same arrivals."""
    twins = [(point, point.simulated) for point in points if point.simulated]
    gaps = [
        (one.figures.right_on_time.estimate - other.figures.right_on_time.estimate, foreseen)
        for (one, twin), (other, other_twin) in combinations(twins, 2)
        if one.rate == other.rate
        and abs(foreseen := twin.right_on_time.estimate - other_twin.right_on_time.estimate) >= _APART
    ]

    def errors(name: str) -> list[float]:
        pairs = ((getattr(point.figures, name), getattr(twin, name)) for point, twin in twins)
        return [abs(foreseen.estimate / live.estimate - 1) for live, foreseen in pairs if live and foreseen]

    shares = [
        abs(point.figures.right_on_time.estimate - twin.right_on_time.estimate) for point, twin in twins
    ]
    return Agreement(
        pairs=len(gaps),
        pairs_in_order=sum(live * foreseen > 0 for live, foreseen in gaps),
        share_error=median(shares),
        p50_error=median(errors("p50") or [0]),
        p95_error=median(errors("p95") or [0]),
        worst_latency_error=max(errors("p50") + errors("p95"), default=0),
    )


def _good(runs: Runs) -> Array:
    return _column(runs, lambda request: request.right and request.on_time)


def _column(runs: Runs, of: Callable[[Request], float]) -> Array:
    return np.array([of(request) for run in runs for request in run], float)


def _interval(estimate: float, drawn: Array) -> Interval:
    low, high = np.quantile(drawn, [0.025, 0.975]).tolist()
    return Interval(estimate=estimate, low=min(low, estimate), high=max(high, estimate))
