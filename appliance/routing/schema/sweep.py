"""What a sweep finds: each policy at each arrival rate."""

from typing import Literal

from appliance.schema.base import Frozen
from appliance.schema.verdict import Interval

PolicyName = Literal["router", "fixed", "least_queue", "task_only", "oracle"]

TITLES: dict[PolicyName, str] = {
    "router": "router",
    "fixed": "best fixed arm",
    "least_queue": "least queue",
    "task_only": "task only",
    "oracle": "oracle",
}


class Figures(Frozen):
    """Shares are of all requests. One that was declined or cancelled is neither right nor on time."""

    requests: int
    right_on_time: Interval
    accuracy: Interval
    on_time: Interval
    declined: float
    p50: Interval | None
    """Seconds, of the requests that were not declined. A cancelled one counts with its wait."""
    p95: Interval | None


class Point(Frozen):
    rate: float
    policy: PolicyName
    setting: str
    """Of a rule, the one that did best at this rate."""
    figures: Figures
    router_lead: Interval | None = None
    """The router's share of right answers in time, less this policy's, on the same arrivals."""
    simulated: Figures | None = None
    """In a live sweep, the same arrivals in the simulator."""


class Agreement(Frozen):
    pairs: int
    """Of policies at one rate, which the simulator puts 5 points or more apart."""
    pairs_in_order: int
    share_error: float
    """The median over the points, as are the next two, which are relative."""
    p50_error: float
    p95_error: float
    worst_latency_error: float


class MixedPaths(Frozen):
    """Paths that change model or strategy between turns, tried on an idle server."""

    paths: int
    live: float
    simulated: float
    """The share that the simulator counts as right."""
    seconds_error: float
    """The simulator's total time over the real one, less 1."""


class Sweep(Frozen):
    format: Literal[1] = 1
    router: str
    version: int
    evalset: str
    items: int
    live: bool
    seeds: int
    points: tuple[Point, ...]
    agreement: Agreement | None = None
    mixed_paths: MixedPaths | None = None
    files: str = ""
    notices: tuple[str, ...] = ()
