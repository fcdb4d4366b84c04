"""From a route spec to all that a router works with. It is planned as a run is, under the same checks."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import product

from appliance.evalsets import catalog
from appliance.governance import audit
from appliance.governance.grants import grant
from appliance.governance.policy import Use, check_use, require_role, site_policy
from appliance.ollama.client import Allowance, Client
from appliance.ollama.pinning import confirm
from appliance.routing.schema.spec import RouteSpec
from appliance.routing.worker.async_client import AsyncClient
from appliance.routing.worker.workload import Move, Workload
from appliance.runs.execute.jobs import Series
from appliance.runs.plan.pins import check_embeds, pinned
from appliance.runs.plan.planning import plan
from appliance.schema.candidate import ModelRef
from appliance.schema.errors import BadInput, Refused
from appliance.schema.exam import Part
from appliance.schema.job import Pin
from appliance.schema.manifest import Manifest
from appliance.schema.person import Person
from appliance.schema.plan import Plan
from appliance.schema.reasoning import Expertise, Reasoning, Strategy, Topology
from appliance.schema.spec import Benchmark, Resources, Search, Spec
from appliance.store.store import Store
from appliance.tasks import task_named


@dataclass(frozen=True)
class Setup:
    store: Store
    spec: RouteSpec
    plan: Plan
    models: dict[str, ModelRef]
    embedder: Pin

    @property
    def manifest(self) -> Manifest:
        return self.plan.evalsets[self.spec.benchmark.id]

    @property
    def part(self) -> Part:
        return self.plan.exam.parts[0]

    @property
    def pins(self) -> dict[str, Pin]:
        return {name: self.plan.pins[model.uri] for name, model in self.models.items()}

    @property
    def endpoints(self) -> tuple[str, ...]:
        """Those that a routed request may reach."""
        chatting = (endpoint for pin in self.pins.values() for endpoint in pin.endpoints)
        return tuple(dict.fromkeys((*chatting, self.embedder.endpoints[0])))

    @property
    def roles(self) -> tuple[Expertise, ...]:
        return self.spec.roles or (task_named(self.manifest.task).expertise,)

    @property
    def moves(self) -> tuple[Move, ...]:
        return tuple(product(self.models, self.spec.strategies))

    def series(self, model: str, strategy: Strategy, topology: Topology, role: Expertise) -> Series:
        reasoning = Reasoning(strategy=strategy, topology=topology, role=role)
        candidate = self.plan.baseline.model_copy(
            update={"model": self.models[model], "reasoning": reasoning}
        )
        return Series(self.plan, "", candidate, self.spec.benchmark.id, 0, False)

    def client(self, allowance: Allowance | None = None) -> AsyncClient:
        granted = partial(grant, self.store, [*self.models, self.embedder.name])
        return AsyncClient(self.spec.request_timeout_seconds, granted, allowance)

    def confirm_models(self) -> None:
        for pin in (*self.pins.values(), self.embedder):
            for endpoint in pin.endpoints:
                with Client(endpoint, 60, grant=grant(self.store)) as client:
                    confirm(client, pin)

    def workload(self) -> Workload:
        series = {move: self.series(*move, "chain_of_thought", self.roles[0]) for move in self.moves}
        jobs = {move: one.job(self.store, (), one.endpoints[0], None) for move, one in series.items()}
        judging = partial(grant, self.store, [self.plan.judge.name] if self.plan.judge else [])
        return Workload(jobs, self.manifest.metrics.index(self.part.metric), judging)


def set_up(store: Store, person: Person, spec: RouteSpec, text: str, use: Use) -> Setup:
    """Reads no item and sends no inference request."""
    if store.objects.folder is None:
        raise BadInput(
            "A router reads items in this process, which a cluster's server must not do. "
            "Use a standalone installation: unset APPLIANCE_S3_URL."
        )
    wanted = spec.benchmark
    with audit.refusals(store, person, [wanted.id]):
        require_role(person, "operator", "work with a router")
    manifest = catalog.find(store.bundles, wanted.id, wanted.dataset_version)
    with audit.refusals(store, person, [manifest.ref]):
        policy = site_policy(store)
        check_use(policy, manifest, use, datetime.now(UTC))
        if not manifest.allowed_outputs.per_sample:
            raise Refused(
                "allowed_outputs",
                f"a router replays each item's scores, and {manifest.ref} does not let them be stored. "
                "A data steward can import a new version with store_per_sample_scores: true.",
            )
        planned = plan(store, person, _as_run(spec, manifest), text)
        if planned.exam.parts[0].metric not in manifest.metrics:
            raise BadInput(f"A router needs a score for each item. Set metric: {manifest.metrics[0]}.")
        # It lives beside the first model, so the policy has allowed its endpoint already.
        embedding = ModelRef(name=spec.embedding_model, endpoint=planned.baseline.model.endpoint)
        embedder = pinned(embedding, (), policy.pools, grant(store), [])
    check_embeds(embedder)
    assert planned.space
    models = {model.name: model for model in (planned.baseline.model, *planned.space.rivals)}
    planned = planned.model_copy(update={"pins": planned.pins | {embedding.uri: embedder}})
    return Setup(store, spec, planned, models, embedder)


def _as_run(spec: RouteSpec, manifest: Manifest) -> Spec:
    """A race between the models, which holds out the same blocks as any search of the set."""
    wanted = spec.benchmark
    return Spec(
        mode="v2",
        model=spec.models[0],
        models=spec.models[1:],
        endpoints=spec.endpoints,
        prompt=spec.prompt,
        decoding=spec.decoding,
        examples=spec.examples,
        judge=spec.judge,
        benchmarks=(
            Benchmark(
                id=wanted.id, dataset_version=manifest.version, limit=wanted.limit, metric=wanted.metric
            ),
        ),
        search=Search(expanders=(), holdout=spec.holdout),
        resources=Resources(request_timeout_seconds=spec.request_timeout_seconds),
    )
