"""`route sweep`: a router and its baselines on held-out items, from idle to overload."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

from pydantic import Field

from appliance.routing import checkpoints, derived
from appliance.routing.live_sweep import LiveSweep
from appliance.routing.measuring import ArmMeasurer, Watch
from appliance.routing.model import baselines
from appliance.routing.model.figures import Resampler, Runs, agreement, right_on_time
from appliance.routing.model.router import Router
from appliance.routing.model.scheduler import Policy, Request
from appliance.routing.model.simulator import simulate
from appliance.routing.model.table import Table, traffic
from appliance.routing.permit import permitted
from appliance.routing.schema.router import SavedRouter
from appliance.routing.schema.spec import MOST_RATES, Rate
from appliance.routing.schema.sweep import TITLES, Point, PolicyName, Sweep
from appliance.routing.setup import Setup
from appliance.schema.base import Frozen, Name
from appliance.schema.errors import BadInput
from appliance.schema.person import Person
from appliance.schema.run import Progress
from appliance.store.store import Store

_SWEEPING, _TUNING_REQUESTS, _FINALISTS = 2, 400, 3
_MOST_REQUESTS = 50_000


class Load(Frozen):
    """None and empty stand for the defaults."""

    rates: tuple[Rate, ...] = Field(default=(), max_length=MOST_RATES)
    policies: tuple[PolicyName, ...] = ()
    live: bool = False
    seeds: Annotated[int, Field(ge=1, le=100)] | None = None
    requests: int = Field(default=400, ge=1)
    seconds: Annotated[float, Field(gt=0)] | None = None
    mixed: int = Field(default=20, ge=0, le=10_000)
    evalset: Name | None = None
    version: Name | None = None


def sweep(store: Store, person: Person, router: str, load: Load, watch: Watch) -> Sweep:
    seeds = load.seeds or (1 if load.live else 5)
    if seeds * load.requests > _MOST_REQUESTS:
        raise BadInput(f"--seeds times --requests may be {_MOST_REQUESTS:,} at most. Lower one.")
    checkpoint = checkpoints.find(store, router)
    setup, blocks = _setup(store, person, checkpoint, load)
    menu, measurer = checkpoint.menu, ArmMeasurer(setup, blocks, checkpoint.menu.hosts)
    measurer.check_cap()
    action = "sweep_live" if load.live else "sweep"
    with permitted(store, person, setup.plan, checkpoint.name, action, "evaluation") as permit:
        found = measurer.measure(permit, watch)
        table = Table.of(menu, found.trials, found.blocks, found.features, setup.spec.benchmark.right_from)
        simulations, live = (
            _Simulations(checkpoint, table, load, seeds),
            LiveSweep(setup, checkpoint, permit, blocks),
        )
        points, telemetry = list[Point](), dict[tuple[float, PolicyName], Runs]()
        for rate in sorted(set(load.rates)) or checkpoint.rates:
            watch(Progress(stage=f"simulating {rate:g} requests a second"))
            chosen = {
                name: simulations.best(name, rate) for name in TITLES if name in (load.policies or TITLES)
            }
            simulated = runs = {name: simulations.runs(policy, rate) for name, policy in chosen.items()}
            if load.live:
                runs = {name: [] for name in chosen}
                for seed in range(seeds):
                    for name, policy in chosen.items():
                        watch(Progress(stage=f"live at {rate:g} requests a second: {TITLES[name]}"))
                        asked = simulations.traffic(rate, seed)
                        runs[name].append(
                            live.run(simulations.seeded(policy, seed), f"{name} {policy.name}", asked)
                        )
            points += _points(rate, chosen, runs, simulated if load.live else None, table)
            telemetry |= {(rate, name): own for name, own in runs.items()}
        mixed = live.mixed_paths(table, load.mixed, watch) if load.live else None
        folder = (
            f"sweeps/{checkpoint.name}/{checkpoint.version}/{datetime.now(UTC):%Y%m%d-%H%M%S}-{permit.token}/"
        )
        result = Sweep(
            router=checkpoint.name,
            version=checkpoint.version,
            evalset=setup.manifest.ref,
            items=len(table),
            live=load.live,
            seeds=seeds,
            points=tuple(points),
            agreement=agreement(points) if load.live else None,
            mixed_paths=mixed,
            files=store.objects.address(derived.prefix(setup.manifest) + folder),
            notices=(*setup.plan.notices, *live.notices),
        )
        from appliance.routing.sweep_files import sweep_files

        permit.check()
        for file, content in sweep_files(result, menu, telemetry).items():
            derived.keep(store, setup.manifest, folder + file, content)
    return result


def _setup(store: Store, person: Person, checkpoint: SavedRouter, load: Load) -> tuple[Setup, list[int]]:
    """The router's own set gives its held-out blocks, and another set gives all."""
    spec = checkpoint.spec
    if load.version and not load.evalset:
        raise BadInput("--version is that of another set. Name it with --evalset.")
    if load.evalset:
        own = load.evalset == spec.benchmark.id
        if own and load.version != spec.benchmark.dataset_version:
            raise BadInput(
                f"{checkpoint.name} was trained on {load.evalset}. Leave --evalset out, or name another."
            )
        whole = {"id": load.evalset, "dataset_version": load.version} | ({} if own else {"limit": None})
        other = spec.benchmark.model_copy(update=whole)
        spec = spec.model_copy(
            update={"benchmark": other, "roles": tuple(dict.fromkeys(r for _, r in checkpoint.menu.plans))}
        )
    setup = checkpoints.reopened(store, person, checkpoint, spec)
    unseen = spec.benchmark.id != checkpoint.spec.benchmark.id
    return setup, [*(setup.part.open_blocks if unseen else ()), *setup.part.sealed_blocks]


@dataclass(frozen=True)
class _Learned:
    blind: bool
    name: str = ""


_Unseeded = _Learned | baselines.LeastQueue | baselines.Oracle


@dataclass(frozen=True)
class _Simulations:
    """Every policy meets the same arrivals, items and budgets."""

    checkpoint: SavedRouter
    table: Table
    load: Load
    seeds: int

    def traffic(self, rate: float, seed: int, tuning: bool = False) -> list[Request]:
        count, seconds = self.load.requests, self.load.seconds or (60 if self.load.live else None)
        if tuning and self.load.live:
            count, seconds = _TUNING_REQUESTS, None
        asked = traffic(
            len(self.table), rate, count, self.checkpoint.menu.budget, (_SWEEPING, seed, round(rate * 1e6))
        )
        return [request for request in asked if not seconds or request.arrival <= seconds] or asked[:1]

    def seeded(self, policy: _Unseeded, seed: int) -> Policy:
        return Router.of(self.checkpoint, policy.blind, seed) if isinstance(policy, _Learned) else policy

    def runs(
        self, policy: _Unseeded, rate: float, seeds: int = 0, tuning: bool = False
    ) -> list[Sequence[Request]]:
        play = partial(simulate, self.checkpoint.menu, self.table)
        return [
            play(self.seeded(policy, s), self.traffic(rate, s, tuning)) for s in range(seeds or self.seeds)
        ]

    def best(self, name: PolicyName, rate: float) -> _Unseeded:
        """A rule gets the setting that does best at this very rate, on these very items."""
        if name in ("router", "task_only"):
            return _Learned(blind=name == "task_only")
        menu = self.checkpoint.menu
        rules: Iterable[_Unseeded] = (
            baselines.oracles(menu, self.table)
            if name == "oracle"
            else (baselines.fixed_arms if name == "fixed" else baselines.least_queues)(menu)
        )
        ranked = sorted(rules, key=lambda rule: -right_on_time(self.runs(rule, rate, 1, tuning=True)))
        return max(ranked[:_FINALISTS], key=lambda rule: right_on_time(self.runs(rule, rate, tuning=True)))


def _points(
    rate: float,
    chosen: dict[PolicyName, _Unseeded],
    runs: dict[PolicyName, list[Sequence[Request]]],
    simulated: dict[PolicyName, list[Sequence[Request]]] | None,
    table: Table,
) -> list[Point]:
    resampler = Resampler(next(iter(runs.values())), table.blocks)
    return [
        Point(
            rate=rate,
            policy=name,
            setting=chosen[name].name,
            figures=resampler.figures(own),
            router_lead=resampler.lead(runs["router"], own)
            if "router" in runs and name != "router"
            else None,
            simulated=resampler.figures(simulated[name]) if simulated else None,
        )
        for name, own in runs.items()
    ]
