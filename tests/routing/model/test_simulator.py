from statistics import fmean

import pytest

from appliance.routing.model.baselines import LeastQueue
from appliance.routing.model.scheduler import Request
from appliance.routing.model.simulator import simulate
from appliance.routing.model.table import traffic
from appliance.routing.model.watcher import Lane, Reading, Watcher
from appliance.routing.schema.spec import Budgets
from appliance.routing.schema.trial import Host, Timing
from support.measured_arms import measured

SMALL, LARGE = 0, 1


class Told:
    """Each request's plan and moves are given."""

    def __init__(self, ways):
        self.ways, self.embeds = ways, lambda scheduler, now: False

    def plan(self, request):
        return self.ways[request][0]

    def move(self, request, scheduler, now):
        return self.ways[request][1][len(request.moves)]


def seconds(*asked, embeds=False, **keys):
    """Each is an arrival, a budget, a move, and perhaps a plan."""
    policy = Told({Request(arrival, budget): (sum(plan), [move]) for arrival, budget, move, *plan in asked})
    policy.embeds = lambda scheduler, now: embeds
    return pytest.approx(
        [request.seconds for request in simulate(*measured(**keys), policy, list(policy.ways))]
    )


def test_a_queue_waits_as_long_as_theory_says():
    asked = traffic(80, 0.6, 4000, Budgets(low=900, high=900), [1])
    simulate(*measured(), LeastQueue("", 0, (LARGE,), 0), asked)
    # Pollaczek and Khinchine, for Poisson arrivals and a fixed time of 1.
    assert fmean(request.seconds for request in asked) == pytest.approx(1 + 0.6 / (2 * 0.4), rel=0.08)


def test_models_share_an_endpoint_as_it_was_measured_to():
    both = ((0, 9, SMALL), (0, 9, LARGE))
    assert seconds(*both) == [0.4, 1.2]
    assert seconds(*both, host=Host(contention=0)) == [0.2, 1]
    assert seconds(*both, endpoints={"small": ["a"], "large": ["b"]}) == [0.2, 1]


def test_a_model_takes_as_many_requests_as_it_has_slots_and_endpoints():
    three = [(0, 9, LARGE)] * 3
    assert seconds(*three) == [1, 2, 3]
    assert seconds(*three, slots=2, host=Host(batching=0.5)) == [1.5, 1.5, 2.5]
    assert seconds(*three, endpoints={"small": ["a"], "large": ["a", "b"]}) == [1, 1, 2]


def test_a_cancelled_request_frees_its_slot_unless_its_prompt_is_being_read():
    asked = ((0, 0.5, LARGE), (0, 0.25, LARGE), (0, 9, LARGE))
    assert seconds(*asked) == [0.5, 0.25, 1.5]
    assert seconds(*asked, timings=[Timing(0, 0.75, 0.25)] * 2) == [0.5, 0.25, 1.75]
    assert seconds(*asked, grace=1) == [1, 0.5, 2]


def test_embedding_and_a_change_of_role_take_time():
    host = Host(embedding=Timing(0.1, 0.2, 0), role_change={"large": 3})
    assert seconds((0, 9, LARGE), host=host, embeds=True) == [1.3]
    asked = ((0, 9, LARGE, 0), (10, 9, LARGE, 1), (20, 9, LARGE, 1))
    assert seconds(*asked, host=host, roles=("maths", "code")) == [1, 4, 1]


def test_a_mixed_path_is_right_only_if_every_arm_in_it_is():
    paths = [(7, [LARGE] * 3), (7, [SMALL, SMALL, LARGE]), (0, [SMALL, SMALL, LARGE])]
    policy = Told({Request(10 * at, 9, item): (0, moves) for at, (item, moves) in enumerate(paths)})
    done = simulate(*measured(topologies=["hierarchical_review"]), policy, list(policy.ways))
    assert [(request.right, round(request.seconds, 6)) for request in done] == [
        (True, 3),
        (False, 1.4),
        (True, 1.4),
    ]


def test_the_watcher_forgets_what_has_left_its_window():
    watcher = Watcher([lane := Lane("a", "small")], slots=1, window=10, now=0)
    tickets = [watcher.sent(lane, 0, work=2, until=until) for until in (99, 1, 99, 99)]
    assert watcher.wait(lane, 0.5, slowness=1) == 5.5
    watcher.ended(tickets[1], 1, None)
    watcher.ended(tickets[0], 3, Timing(0.5, 0.5, 2, 30, 20))
    watcher.holds(lane, 1000)
    assert watcher.reading(lane, 4) == Reading(1, 1, 1, 0.1, 2, 1000)
    assert watcher.reading(lane, 11.5).end_to_end_latency == 3
    assert watcher.reading(lane, 13) == Reading(1, 1, None, None, None, 1000)
