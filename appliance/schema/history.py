"""One configuration's quality on a set, in one run."""

from pydantic import AwareDatetime

from appliance.schema.base import Frozen
from appliance.schema.verdict import Interval


class Point(Frozen):
    configuration: str
    """The model's name, with a number where it has run with other settings too."""
    run_id: str
    at: AwareDatetime
    version: str
    """Of the set."""
    digest: str
    ollama_version: str
    metric: str
    quality: float
    low: float
    high: float
    items: int
    change: Interval | None = None
    """Since the configuration's last point."""
    dropped: bool = False
    """Whether it is clearly below that point, or below its first since the last drop."""
