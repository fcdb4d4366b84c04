"""`route train`: measure what is not yet measured, train in the simulator, and save a checkpoint."""

from datetime import UTC, datetime
from functools import partial
from itertools import product
from pathlib import Path
from typing import Literal

from appliance.governance import audit
from appliance.governance.policy import approval_reasons, site_policy
from appliance.routing import checkpoints
from appliance.routing.measuring import ArmMeasurer, Measurements, Watch
from appliance.routing.model.fallback import fallbacks
from appliance.routing.model.router import Router
from appliance.routing.model.table import Table, usual_costs, usual_rates
from appliance.routing.model.training import Trainer
from appliance.routing.permit import permitted
from appliance.routing.schema.router import Arm, ArmResult, Menu, SavedRouter, Validation
from appliance.routing.schema.spec import RouteSpec
from appliance.routing.setup import Setup, set_up
from appliance.schema import documents
from appliance.schema.base import Frozen
from appliance.schema.errors import BadInput
from appliance.schema.person import Person
from appliance.schema.run import Progress
from appliance.store.store import Store
from appliance.system.files import read_limited

LEAST_TRAINING_ITEMS = 20
"""So that every stored weight is a blend of many items."""
_LEAST_TRAINING_BLOCKS = 4
_VALIDATION_EVERY = 4


class Preview(Frozen):
    dry_run: Literal[True] = True
    name: str
    arms: int
    items: dict[str, int]
    requests: int
    """At most, with what is already measured left out."""
    needs_approval: tuple[str, ...]


class Trained(Frozen):
    status: Literal["completed"] = "completed"
    name: str
    version: int
    checkpoint: str
    requests: int
    items: dict[str, int]
    arms: tuple[ArmResult, ...]
    rates: tuple[float, ...]
    rounds: int
    validation: Validation
    notices: tuple[str, ...]


def preview(store: Store, person: Person, path: Path) -> Preview:
    setup, split = _read(store, person, path)
    measurer, plan = ArmMeasurer(setup, setup.part.open_blocks), setup.plan
    measurer.check_cap()
    return Preview(
        name=setup.spec.name,
        arms=len(setup.spec.topologies) * len(setup.roles) * len(setup.moves),
        items=_counts(setup, split),
        requests=measurer.most_requests(),
        needs_approval=approval_reasons(site_policy(store), plan.spec, plan.bundles, False),
    )


def train(store: Store, person: Person, path: Path, watch: Watch) -> Trained:
    """The held-out items are not read."""
    setup, split = _read(store, person, path)
    spec, measurer = setup.spec, ArmMeasurer(setup, setup.part.open_blocks)
    measurer.check_cap()
    with permitted(store, person, setup.plan, spec.name, "train", "training") as permit:
        measured = measurer.measure(permit, watch)
        menu = _menu(setup, measured)
        table = Table.of(menu, measured.trials, measured.blocks, measured.features, spec.benchmark.right_from)
        learning = table.within(split["training"])
        rates = tuple(sorted(set(spec.rates))) or usual_rates(menu, learning)
        trainer = Trainer(
            menu, learning, table.within(split["validation"]), rates, spec.training, spec.on_time
        )

        def told(whom: str, number: int) -> None:
            watch(
                Progress(
                    stage=f"training {whom}: round {(number - 1) // 10 * 10 + 1} of {spec.training.rounds}"
                )
            )

        checkpoint = SavedRouter(
            name=spec.name,
            version=checkpoints.next_version(store, spec.name),
            created_at=datetime.now(UTC),
            created_by=person.name,
            spec=_resolved(setup),
            spec_text=setup.plan.spec_text,
            bundles={manifest.ref: manifest.identity for manifest in setup.plan.bundles},
            models=checkpoints.model_digests(setup),
            items=_counts(setup, split),
            menu=menu,
            arms=tuple(table.results(menu)),
            rates=rates,
            chances=trainer.chances.tolist(),
            router=trainer.train(False, partial(told, "the router")),
            task_only=trainer.train(True, partial(told, "the task-only baseline")),
        )
        watch(Progress(stage="setting it against the fixed arms"))
        router, tables = partial(Router.of, checkpoint, False), (learning, trainer.validation)
        levels = fallbacks(menu, tables, router, rates, spec.training.requests, spec.on_time is not None)
        checkpoint = checkpoint.model_copy(update={"fallbacks": levels})
        permit.check()
        entry = checkpoints.save(store, setup.manifest, checkpoint)
        facts = {"router": spec.name, "version": entry.version, "sha256": entry.digest}
        audit.record(store, person, "route.checkpoint", sets=setup.plan.refs, **facts)
    return Trained(
        **checkpoint.model_dump(include={"name", "version", "items", "arms", "rates"}),
        checkpoint=store.objects.address(entry.key),
        requests=measured.requests,
        rounds=checkpoint.router.history[-1].round,
        validation=checkpoint.router.best,
        notices=(*setup.plan.notices, *_notices(checkpoint)),
    )


def _read(store: Store, person: Person, path: Path) -> tuple[Setup, dict[str, list[int]]]:
    raw = read_limited(path, documents.MAX_BYTES)
    spec = documents.parse(RouteSpec, raw, str(path))
    setup = set_up(store, person, spec, documents.decode(raw, str(path)), "training")
    part = setup.part
    validation = list(part.open_blocks[_VALIDATION_EVERY - 1 :: _VALIDATION_EVERY])
    training = sorted(set(part.open_blocks) - set(validation))
    split = {"training": training, "validation": validation, "held_out": list(part.sealed_blocks)}
    distinct = len(training) * part.blocks.size
    if distinct < LEAST_TRAINING_ITEMS or len(training) < _LEAST_TRAINING_BLOCKS:
        raise BadInput(
            f"{setup.manifest.ref} leaves {distinct} distinct items in {len(training)} training blocks, "
            f"and a router needs {LEAST_TRAINING_ITEMS} in {_LEAST_TRAINING_BLOCKS} or more. "
            "Use a larger set or limit, or a smaller holdout."
        )
    return setup, split


def _counts(setup: Setup, split: dict[str, list[int]]) -> dict[str, int]:
    return {use: sum(map(setup.manifest.blocks.rows, blocks)) for use, blocks in split.items()}


def _menu(setup: Setup, measured: Measurements) -> Menu:
    spec, plans = setup.spec, tuple(product(setup.spec.topologies, setup.roles))
    work, inter_token = usual_costs(
        measured.trials, [[Arm(*p, *move) for move in setup.moves] for p in plans]
    )
    return Menu(
        plans=plans,
        moves=setup.moves,
        work=work,
        inter_token=inter_token,
        endpoints={name: pin.endpoints for name, pin in setup.pins.items()},
        embeds_at=setup.embedder.endpoints[0],
        hosts=measured.hosts,
        slots=spec.slots,
        budget=spec.budget,
        grace=spec.grace,
    )


def _resolved(setup: Setup) -> RouteSpec:
    """Else a later import, or another OLLAMA_HOST, would change what the router's spec means."""
    spec, plan = setup.spec, setup.plan
    benchmark = spec.benchmark.model_copy(update={"dataset_version": setup.manifest.version})
    fixed = {
        "models": tuple(setup.models.values()),
        "examples": plan.baseline.examples,
        "judge": plan.judge,
    }
    return spec.model_copy(update={"benchmark": benchmark, **fixed})


def _notices(checkpoint: SavedRouter) -> list[str]:
    notices = [
        f"{endpoint} does not keep all the models in memory, and the simulator does not count reloading. "
        "Raise OLLAMA_MAX_LOADED_MODELS there, or list fewer models, and train again."
        for endpoint, host in checkpoint.menu.hosts.items()
        if not host.resident
    ]
    target, reached = checkpoint.spec.on_time, checkpoint.router.best.on_time
    if target and reached < target:
        notices.append(
            f"In validation {reached:.1%} of answers were on time, which misses the target of {target:.1%}. "
            "Lower the highest rates, raise the budgets, or add a quicker model or an endpoint."
        )
    return notices
