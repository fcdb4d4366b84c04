"""Where a policy meets the load. The simulator and the live server both go through this."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from appliance.routing.model.queries import Features
from appliance.routing.model.watcher import Lane, Reading, Ticket, Watcher
from appliance.routing.schema.router import Menu

Ending = Literal["answered", "declined", "cancelled"]

_WINDOW_BUDGETS = 3


@dataclass(slots=True, weakref_slot=True, eq=False, repr=False)
class Request:
    """One query's way through the router. It holds no text."""

    arrival: float
    budget: float
    item: int = 0
    features: Features | None = None
    chances: Features | None = None
    """By plan and move."""
    plan: int | None = None
    moves: list[int] = field(default_factory=list)
    met: Reading | None = None
    """The lane of its first turn, as it was before that."""

    ending: Ending | None = None
    seconds: float = 0.0
    tokens: int = 0
    written: int = 0
    work: float = 0.0
    """In the simulator, what its turns took of the servers, in idle seconds."""
    right: bool = False
    attempt: float = 0.0
    """From 0, for nothing, to 1, for a whole answer of the task's kind."""

    @property
    def on_time(self) -> bool:
        return self.ending == "answered" and self.seconds <= self.budget

    def left(self, now: float) -> float:
        return self.arrival + self.budget - now


class Outlook(NamedTuple):
    """What a request for a model would meet now, on the endpoint that is free first."""

    lane: Lane
    wait: float
    slowness: float
    reading: Reading


class Policy(Protocol):
    def embeds(self, scheduler: "Scheduler", now: float) -> bool:
        """Whether it wants the features of a request that arrives now, and so waits for the embedder."""

    def plan(self, request: Request) -> int: ...

    def move(self, request: Request, scheduler: "Scheduler", now: float) -> int | None:
        """The next turn's. None declines the request."""


class Scheduler:
    def __init__(self, menu: Menu, now: float) -> None:
        self.menu = menu
        self._lanes = {model: [Lane(at, model) for at in ats] for model, ats in menu.endpoints.items()}
        lanes = [lane for own in self._lanes.values() for lane in own]
        self._beside = {a: [b for b in lanes if b.endpoint == a.endpoint and b != a] for a in lanes}
        self.watcher = Watcher(lanes, menu.slots, _WINDOW_BUDGETS * menu.budget.middle, now)

    def until(self, request: Request) -> float:
        return request.arrival + request.budget * (1 + self.menu.grace)

    def outlook(self, model: str, now: float) -> Outlook:
        watcher, options = self.watcher, []
        for lane in self._lanes[model]:
            host, own = self.menu.hosts[lane.endpoint], watcher.open(lane)
            slowness = 1 + host.batching * min(own, self.menu.slots - 1)
            slowness += host.contention * sum(watcher.open(other) > 0 for other in self._beside[lane])
            options.append((watcher.wait(lane, now, slowness), slowness, own, lane))
        wait, slowness, _, lane = min(options)
        return Outlook(lane, wait, slowness, watcher.reading(lane, now))

    def work_left(self, request: Request, move: int) -> float:
        """The idle seconds of its remaining turns, if all take this move."""
        assert request.plan is not None
        return sum(self.menu.work[request.plan][move][len(request.moves) :])

    def finish(self, request: Request, move: int, outlook: Outlook) -> float:
        """The seconds to its answer, if its remaining turns take this move and each meets the same queue."""
        assert request.plan is not None
        turns = len(self.menu.work[request.plan][move]) - len(request.moves)
        return turns * outlook.wait + self.work_left(request, move) * outlook.slowness

    def send(self, request: Request, move: int, now: float) -> Ticket:
        assert request.plan is not None
        outlook = self.outlook(self.menu.moves[move][0], now)
        work = self.menu.work[request.plan][move][len(request.moves)]
        request.met = request.met or outlook.reading
        request.moves.append(move)
        return self.watcher.sent(outlook.lane, now, work, self.until(request))
