"""Ollama under load, in SimPy. Each turn replays the times that were measured for its item.

A request is prepared, waits first come first served for one of its model's slots, is read, and is written.
All that is at work on an endpoint slows the rest. A cancelled request leaves the queue, or stops writing;
a prompt that is being read is read to its end.
"""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf

import simpy

from appliance.routing.model.reward import attempt_of
from appliance.routing.model.scheduler import Ending, Policy, Request, Scheduler
from appliance.routing.model.table import Table, timing_of
from appliance.routing.model.watcher import Lane, Ticket
from appliance.routing.schema.router import Menu
from appliance.routing.schema.trial import Host, Timing

Steps = Generator[simpy.Event, float, None]

_PREPARING, _EMBEDDER = "\0preparing", "\0embedder"
_INSTANT = 1e-9


@dataclass(slots=True, eq=False)
class _Span:
    model: str
    work: float
    until: float
    done: simpy.Event
    speed: float = 1.0


class _Processor:
    """An endpoint's cores or GPU, shared by all that runs on it."""

    def __init__(self, env: simpy.Environment, host: Host, speed: float) -> None:
        self._env, self._host, self._speed = env, host, speed
        self._spans: list[_Span] = []
        self._since = 0.0
        self._alarm: simpy.Event | None = None

    def run(self, model: str, work: float, until: float = inf) -> simpy.Event:
        """The event's value is the work that was left undone at `until`."""
        work /= self._speed
        if model == _PREPARING and not self._host.on_cpu:
            return self._env.timeout(work)
        self._advance()
        self._spans.append(span := _Span(model, work, until, self._env.event()))
        self._share()
        return span.done

    def _advance(self) -> None:
        passed, self._since = self._env.now - self._since, self._env.now
        for span in self._spans:
            span.work -= passed * span.speed

    def _share(self) -> None:
        if not self._spans:
            return
        if len(self._spans) == 1:
            self._spans[0].speed = 1.0
        else:
            busy, host = Counter(span.model for span in self._spans), self._host
            others = len(busy) - 1 + max(busy[_PREPARING] - 1, 0)
            for span in self._spans:
                batched = 0 if span.model == _PREPARING else busy[span.model] - 1
                span.speed = 1 / (1 + host.contention * others + host.batching * batched)
        soonest = min(min(span.work / span.speed, span.until - self._since) for span in self._spans)
        self._alarm = self._env.timeout(max(soonest, _INSTANT))
        self._alarm.callbacks.append(self._wake)

    def _wake(self, alarm: simpy.Event) -> None:
        if alarm is not self._alarm:
            return
        self._advance()
        # The clock is a float, and cannot tell ever smaller steps apart as it grows.
        slack = _INSTANT * max(self._since, 1)
        for span in [s for s in self._spans if s.work <= slack or s.until - self._since <= slack]:
            self._spans.remove(span)
            span.done.succeed(span.work * self._speed if span.work > slack else 0.0)
        self._share()


class _Simulation:
    def __init__(self, menu: Menu, table: Table, policy: Policy, speed: float) -> None:
        self.env = env = simpy.Environment()
        self.scheduler = Scheduler(menu, 0.0)
        self._menu, self._table, self._policy = menu, table, policy
        self._processors = {endpoint: _Processor(env, host, speed) for endpoint, host in menu.hosts.items()}
        self._slots = {lane: simpy.Resource(env, menu.slots) for lane in self.scheduler.watcher.lanes}
        self._embedder = simpy.Resource(env, 1)
        self._roles: dict[Lane, list[str]] = {lane: [] for lane in self._slots}
        self._tickets: dict[Request, Ticket] = {}

    def arrivals(
        self, requests: Sequence[Request], observe: Callable[[Scheduler, float], None] | None
    ) -> Steps:
        env = self.env
        for request in requests:
            yield env.timeout(max(request.arrival - env.now, 0))
            self.scheduler.watcher.arrived(env.now)
            if observe:
                observe(self.scheduler, env.now)
            env.timeout(self.scheduler.until(request) - env.now).callbacks.append(
                partial(self._give_up, request)
            )
            env.process(self._answer(request))

    def _give_up(self, request: Request, _: simpy.Event) -> None:
        if not request.ending:
            if ticket := self._tickets.pop(request, None):
                self.scheduler.watcher.ended(ticket, self.env.now, None)
            self._end(request, "cancelled", False)

    def _end(self, request: Request, ending: Ending, answered: bool) -> None:
        request.ending, request.seconds = ending, self.env.now - request.arrival
        request.attempt = attempt_of(self._menu, request, answered)

    def _answer(self, request: Request) -> Steps:
        if self._policy.embeds(self.scheduler, self.env.now):
            yield from self._embed(request)
            if request.ending:
                return
            request.features = self._table.features[request.item]
        request.plan = plan = self._policy.plan(request)
        for turn in range(len(self._menu.work[plan][0])):
            if (move := self._policy.move(request, self.scheduler, self.env.now)) is None:
                self._end(request, "declined", False)
                return
            self._tickets[request] = ticket = self.scheduler.send(request, move, self.env.now)
            alone = timing_of(self._table.trials[request.item][plan][move], turn)
            yield from self._turn(request, ticket, alone, self._menu.plans[plan][1])
            if request.ending or request in self._tickets:
                return
        request.right, answered = self._table.outcome(request.item, plan, request.moves)
        self._end(request, "answered", answered)

    def _embed(self, request: Request) -> Steps:
        processor, alone = (
            self._processors[self._menu.embeds_at],
            self._menu.hosts[self._menu.embeds_at].embedding,
        )
        if alone:
            yield processor.run(_PREPARING, alone.prepare)
            with self._embedder.request() as slot:
                yield slot
                if not request.ending:
                    yield processor.run(_EMBEDDER, alone.read)

    def _turn(self, request: Request, ticket: Ticket, alone: Timing, role: str) -> Steps:
        env, lane = self.env, ticket.lane
        processor = self._processors[lane.endpoint]
        yield processor.run(_PREPARING, alone.prepare)
        prepared, request.work = env.now, request.work + alone.prepare
        with self._slots[lane].request() as slot:
            yield slot
            if request.ending:
                return
            yield processor.run(lane.model, reading := alone.read + self._role_change(lane, role))
            read = env.now
            undone = (
                alone.write
                if request.ending
                else (yield processor.run(lane.model, alone.write, ticket.until))
            )
        request.work += reading + alone.write - undone
        if not undone and not request.ending:
            request.tokens += alone.tokens
            timing = Timing(
                prepared - ticket.sent, read - prepared, env.now - read, alone.tokens, alone.written
            )
            self.scheduler.watcher.ended(self._tickets.pop(request), env.now, timing)

    def _role_change(self, lane: Lane, role: str) -> float:
        """A role opens the prompt, and each slot's cache holds one."""
        cached = self._roles[lane]
        known = role in cached or not cached
        self._roles[lane] = [*(other for other in cached if other != role), role][-self._menu.slots :]
        return 0.0 if known else self._menu.hosts[lane.endpoint].role_change.get(lane.model, 0.0)


def simulate(
    menu: Menu,
    table: Table,
    policy: Policy,
    requests: Sequence[Request],
    observe: Callable[[Scheduler, float], None] | None = None,
    speed: float = 1.0,
) -> Sequence[Request]:
    """Fills in the requests. `observe` is called as each arrives. `speed` is that of the servers."""
    simulation = _Simulation(menu, table, policy, speed)
    simulation.env.process(simulation.arrivals(requests, observe))
    simulation.env.run()
    return requests
