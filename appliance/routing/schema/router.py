"""A trained router. It holds means over items and fitted weights, and nothing of any single item."""

from typing import Literal, NamedTuple

from pydantic import AwareDatetime

from appliance.routing.schema.spec import Budgets, RouteSpec
from appliance.routing.schema.trial import Host
from appliance.schema.base import Frozen
from appliance.schema.reasoning import Expertise, Strategy, Topology

Matrix = list[list[float]]


class Arm(NamedTuple):
    """One way to answer, with the same model and strategy in every turn."""

    topology: Topology
    role: Expertise
    model: str
    strategy: Strategy

    def __str__(self) -> str:
        return f"{self.model} {self.strategy} {self.topology.replace('_', ' ')} ({self.role})"


class Menu(Frozen):
    """The choices, and what they usually cost. The planner picks a plan, and the executor a move a turn."""

    plans: tuple[tuple[Topology, Expertise], ...]
    moves: tuple[tuple[str, Strategy], ...]
    work: tuple[tuple[tuple[float, ...], ...], ...]
    """By plan, move and turn: the mean seconds on an idle server."""
    inter_token: dict[str, float]
    """By model, on an idle server."""
    endpoints: dict[str, tuple[str, ...]]
    """By model."""
    embeds_at: str
    hosts: dict[str, Host]
    slots: int
    budget: Budgets
    grace: float

    def arm(self, plan: int, move: int) -> Arm:
        return Arm(*self.plans[plan], *self.moves[move])

    def capacity(self, plan: int, move: int) -> float:
        """The requests a second that an arm can serve, if it has its endpoints to itself."""
        hosts = (self.hosts[endpoint] for endpoint in self.endpoints[self.moves[move][0]])
        at_once = sum(self.slots / (1 + host.batching * (self.slots - 1)) for host in hosts)
        return at_once / sum(self.work[plan][move])

    @property
    def choices(self) -> list[tuple[int, int]]:
        """Every arm, as its plan and move."""
        return [(plan, move) for plan in range(len(self.plans)) for move in range(len(self.moves))]


class Validation(Frozen):
    round: int
    reward: float
    on_time: float
    right_on_time: float
    multiplier: float
    """The price of a late answer at that round."""


class Learned(Frozen):
    planner: Matrix
    executor: tuple[Matrix, ...]
    sampled: bool
    """Whether drawing its choices did better in validation than taking the likeliest."""
    embeds_below: float | None
    """The share of the servers' capacity from which it did better by not embedding queries, if any."""
    best: Validation
    history: tuple[Validation, ...]


class FixedArm(Frozen):
    plan: int
    move: int
    margin: float
    """It declines a request whose expected time, times this, is more than is left."""


class ArmResult(Frozen):
    """On the training items, on an idle server."""

    arm: str
    accuracy: float
    seconds: float
    tokens: float


class SavedRouter(Frozen):
    format: Literal[1] = 1
    name: str
    version: int
    created_at: AwareDatetime
    created_by: str
    spec: RouteSpec
    """With the versions of its data and its models' endpoints filled in."""
    spec_text: str
    bundles: dict[str, str]
    """The manifests' digests."""
    models: dict[str, str]
    """The digests by name, the embedder's included."""
    items: dict[str, int]
    """How many were for training, for validation and held out."""
    menu: Menu
    arms: tuple[ArmResult, ...]
    rates: tuple[float, ...]
    chances: Matrix
    router: Learned
    task_only: Learned
    fallbacks: tuple[tuple[float, FixedArm | None], ...] = ()
    """By rate, the arm that serves in the router's place, if any."""
