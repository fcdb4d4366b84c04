"""Measuring whatever of a router's arms and endpoints has not been measured yet."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product

from appliance.ollama.client import Allowance
from appliance.routing import derived
from appliance.routing.model.queries import Features
from appliance.routing.permit import Permit
from appliance.routing.schema.router import Arm
from appliance.routing.schema.trial import Host, Trial, Trials
from appliance.routing.setup import Setup
from appliance.routing.worker import hosts
from appliance.routing.worker.trials import features_of, trials
from appliance.routing.worker.workload import Move, Workload, no_text
from appliance.schema.base import digest
from appliance.schema.errors import BadInput
from appliance.schema.job import EMBED_BATCH
from appliance.schema.reasoning import TURNS, Expertise
from appliance.schema.run import Progress

Watch = Callable[[Progress | str], None]

_BATCH_ITEMS = 20
"""A kill costs at most so many items of one model and strategy."""


@dataclass(frozen=True, repr=False)
class Measurements:
    """Items are in the order of the blocks that were asked for."""

    trials: dict[Arm, list[Trial]]
    blocks: list[int]
    """Each item's."""
    features: Features
    """Each item's query, embedded. It is as private as the text, and is never stored."""
    hosts: dict[str, Host]
    requests: int


class ArmMeasurer:
    """`known` are endpoints that need no measuring."""

    def __init__(self, setup: Setup, blocks: Sequence[int], known: dict[str, Host] | None = None) -> None:
        self._store, self._setup, self._blocks = setup.store, setup, list(blocks)
        arms = product(setup.spec.topologies, setup.roles, setup.moves)
        self._arms = [Arm(topology, role, *move) for topology, role, move in arms]
        self._trials = {arm: self._stored(arm) for arm in self._arms}
        self._hosts = dict(known or {})
        for endpoint in setup.endpoints:
            key = derived.prefix(setup.manifest) + self._host_file(endpoint)
            if endpoint not in self._hosts and (host := derived.load(setup.store, setup.manifest, Host, key)):
                self._hosts[endpoint] = host

    def most_requests(self) -> int:
        """Retries and a judge's requests aside."""
        setup = self._setup
        unknown = sum(endpoint not in self._hosts for endpoint in setup.endpoints)
        embedding = -(-self._rows(self._blocks) // EMBED_BATCH)
        return unknown * hosts.most_requests(len(setup.models)) + embedding + self._trial_requests()

    def check_cap(self) -> None:
        if (cap := self._setup.spec.max_requests) and (needed := self.most_requests()) > cap:
            raise BadInput(
                f"Measuring needs up to {needed:,} requests, and max_requests is {cap:,}. "
                "Raise it, give the benchmark a limit, or list fewer strategies, topologies or roles."
            )

    def measure(self, permit: Permit, watch: Watch) -> Measurements:
        with no_text():
            return asyncio.run(self._measure(self._setup.workload(), permit, watch))

    async def _measure(self, workload: Workload, permit: Permit, watch: Watch) -> Measurements:
        store, setup, spec = self._store, self._setup, self._setup.spec
        allowance = Allowance(spec.max_requests)
        async with setup.client(allowance) as client:
            for endpoint in (each for each in setup.endpoints if each not in self._hosts):
                watch(Progress(stage=f"timing {endpoint}"))
                with self._confirmed(permit):
                    how = (setup.embedder, spec.strategies[0], setup.roles, spec.slots, self._blocks)
                    self._hosts[endpoint] = await hosts.measure_host(workload, client, endpoint, *how)
                # Else the fix, which is to give Ollama room for all models, would never be seen.
                if self._hosts[endpoint].resident:
                    derived.keep(store, setup.manifest, self._host_file(endpoint), self._hosts[endpoint])
            planned = self._trial_requests()
            for role, move, blocks in list(self._missing()):
                watch(Progress(stage="measuring", done=planned - self._trial_requests(), planned=planned))
                wanted = [t for t in spec.topologies if self._lacks(Arm(t, role, *move), blocks)]
                with self._confirmed(permit):
                    found = await trials(workload, client, move, role, wanted, blocks)
                for topology, by_block in found.items():
                    self._keep(Arm(topology, role, *move), by_block)
            with self._confirmed(permit):
                features = await features_of(workload, client, setup.embedder, self._blocks)
        in_order = {arm: [t for b in self._blocks for t in self._trials[arm][b]] for arm in self._arms}
        blocks = [block for block in self._blocks for _ in range(setup.manifest.blocks.rows(block))]
        return Measurements(in_order, blocks, features, self._hosts, allowance.spent)

    @contextmanager
    def _confirmed(self, permit: Permit) -> Iterator[None]:
        """Before, so that no item goes to another model. After, so that no figure comes from one."""
        permit.check()
        self._setup.confirm_models()
        yield
        self._setup.confirm_models()

    def _missing(self) -> Iterator[tuple[Expertise, Move, list[int]]]:
        """The models take turns, so that a machine's slow hour does not fall on one of them."""
        setup = self._setup
        step = max(1, _BATCH_ITEMS // setup.manifest.blocks.size)
        for role, start, move in product(setup.roles, range(0, len(self._blocks), step), setup.moves):
            arms = [Arm(topology, role, *move) for topology in setup.spec.topologies]
            batch = self._blocks[start : start + step]
            if blocks := [block for block in batch if any(self._lacks(arm, [block]) for arm in arms)]:
                yield role, move, blocks

    def _lacks(self, arm: Arm, blocks: Sequence[int]) -> bool:
        return any(block not in self._trials[arm] for block in blocks)

    def _trial_requests(self) -> int:
        topologies = self._setup.spec.topologies
        return sum(
            1
            + self._rows(blocks)
            * sum(len(TURNS[t]) for t in topologies if self._lacks(Arm(t, role, *move), blocks))
            for role, move, blocks in self._missing()
        )

    def _rows(self, blocks: Sequence[int]) -> int:
        return sum(map(self._setup.manifest.blocks.rows, blocks))

    def _stored(self, arm: Arm) -> dict[int, tuple[Trial, ...]]:
        found: dict[int, tuple[Trial, ...]] = {}
        for key in self._store.objects.listing(derived.prefix(self._setup.manifest) + self._folder(arm)):
            if key.endswith(".json") and (
                kept := derived.load(self._store, self._setup.manifest, Trials, key)
            ):
                found |= kept.blocks
        return found

    def _keep(self, arm: Arm, by_block: dict[int, list[Trial]]) -> None:
        new = {block: tuple(own) for block, own in by_block.items() if block not in self._trials[arm]}
        derived.keep(
            self._store, self._setup.manifest, f"{self._folder(arm)}{min(new)}.json", Trials(blocks=new)
        )
        self._trials[arm] |= new

    def _folder(self, arm: Arm) -> str:
        """Times belong to the endpoint on which they were taken."""
        series = self._setup.series(arm.model, arm.strategy, arm.topology, arm.role)
        return f"trials/{digest([series.key, series.endpoints[0], self._setup.part.metric])[:32]}/"

    def _host_file(self, endpoint: str) -> str:
        setup, spec = self._setup, self._setup.spec
        first = (spec.strategies[0], "chain_of_thought", setup.roles[0])
        probes = [setup.series(model, *first).key for model in setup.models]  # type: ignore[arg-type]
        facts = [endpoint, probes, setup.embedder.digest, spec.slots, len(setup.roles) > 1]
        return f"hosts/{digest(facts)[:32]}.json"
