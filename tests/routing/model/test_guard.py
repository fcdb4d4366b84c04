import numpy as np
import pytest

from appliance.routing.model.guard import sensible
from appliance.routing.model.scheduler import Request, Scheduler
from appliance.routing.schema.trial import Host
from support.measured_arms import measured

NOW = 100
APART = {"endpoints": {"small": ["a"], "large": ["b"]}}


def choices(budget=10, rate=0.1, queued=0, embedded=True, chances=(0.5, 0.9), **keys):
    """The small model takes 0.2 s, and the large one 1 s."""
    menu, table = measured(**keys)
    scheduler = Scheduler(menu, 0)
    for at in np.arange(0, NOW, 1 / rate):
        scheduler.watcher.arrived(at)
    for _ in range(queued):
        scheduler.send(Request(NOW, 60, plan=0), 0, NOW)
    features = table.features[0] if embedded else None
    request = Request(NOW, budget, plan=0, features=features, chances=np.array([chances]))
    allowed = sensible(
        request, scheduler, {model: scheduler.outlook(model, NOW) for model in menu.endpoints}, NOW
    )
    return " ".join(name for name, may in zip(("small", "large", "decline"), allowed, strict=True) if may)


@pytest.mark.parametrize(
    ("state", "left"),
    [
        ({}, "small large"),
        ({"budget": 0.5}, "small"),
        ({"budget": 0.1}, "decline"),
        ({"budget": 1.5, "queued": 6}, "decline"),
        ({"rate": 8}, "small"),
        ({"rate": 8, "queued": 10}, "small decline"),
        ({"rate": 8, "queued": 10, "embedded": False}, "small"),
        ({"rate": 8, "chances": (0.02, 0.9)}, "large"),
        ({"rate": 8, "host": Host(contention=0.1)}, "small large"),
        ({"rate": 8, "queued": 10, **APART}, "small large"),
    ],
)
def test_no_time_goes_to_a_late_answer_or_a_poor_one_and_no_server_is_left_idle(state, left):
    assert choices(**state) == left
