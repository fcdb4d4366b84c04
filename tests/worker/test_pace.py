import heapq
import random
from contextlib import ExitStack

import pytest

from appliance.worker.pace import Pace


class Server:
    """In simulated time. Each further request in a batch slows the others a little."""

    def __init__(self, slots):
        self.now, self.slots, self.random = 0.0, slots, random.Random(slots)
        self.pace = Pace(lambda: self.now)
        self.pace.begin("work", 600)

    def limits(self, requests):
        running, free, seen = [], [self.now] * self.slots, []
        for number in range(requests):
            while len(running) >= self.pace.limit:
                self.now, _, slot = heapq.heappop(running)
                slot.close()
            (slot := ExitStack()).enter_context(self.pace.slot())
            seconds = self.random.uniform(0.8, 1.2) * (1 + 0.05 * min(len(running), self.slots - 1))
            heapq.heappush(free, end := max(heapq.heappop(free), self.now) + seconds)
            heapq.heappush(running, (end, number, slot))
            seen.append(self.pace.limit)
        for end, _, slot in sorted(running):
            self.now = end
            slot.close()
        return seen


def usual(limits):
    return max(set(limits), key=limits.count)


@pytest.mark.parametrize(("slots", "limit"), [(1, 2), (2, 2), (4, 5), (6, 9), (8, 9), (16, 17)])
def test_it_settles_just_above_a_servers_slots(slots, limit):
    assert usual(Server(slots).limits(1500)[200:]) == limit


def test_it_backs_off_when_throughput_falls():
    server = Server(8)
    server.limits(300)
    server.slots = 2
    assert usual(server.limits(600)[300:]) <= 5


def test_it_halves_when_the_server_is_busy_and_stays_there():
    server = Server(8)
    server.limits(150)
    server.pace.busy()
    assert max(server.limits(600)) <= 5
