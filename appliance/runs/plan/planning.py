"""From a spec to a plan. All that can be checked is checked here, before any item is read or sent."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from appliance.evalsets import catalog, names
from appliance.governance import audit, learnt
from appliance.governance.grants import grant
from appliance.governance.policy import check_run, require_role, site_policy
from appliance.runs.plan import hooks
from appliance.runs.plan.budget import budgeted
from appliance.runs.plan.candidates import Resolver, check_placeholders, most_turns
from appliance.runs.plan.exams import exam_for
from appliance.runs.plan.naming import without_names
from appliance.runs.plan.pins import as_deployed, check_abilities, check_embeds, pinned
from appliance.runs.plan.quoting import refuse_quotations, without_quotations
from appliance.runs.plan.unseen import without_shown
from appliance.schema.candidate import Candidate, ModelRef
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.schema.patch import Patch
from appliance.schema.person import Person
from appliance.schema.plan import Plan
from appliance.schema.spec import Benchmark, Spec
from appliance.store import bundle_files
from appliance.store.store import Store
from appliance.tasks import task_named


def plan(
    store: Store, person: Person, spec: Spec, text: str, patch: Patch | None = None, fresh: bool = False
) -> Plan:
    sets: list[str] = [f"{b.id}/{b.dataset_version}" if b.dataset_version else b.id for b in spec.benchmarks]
    with audit.refusals(store, person, sets):
        require_role(person, "operator", "start a run")
        evalsets = {b.id: _evalset(store, b) for b in spec.benchmarks}
        sets[:] = (manifest.ref for manifest in evalsets.values())
        notices: list[str] = []
        resolver = Resolver(store, spec, patch, notices)
        baseline = resolver.baseline(evalsets)
        change = resolver.change(baseline, evalsets) if spec.mode == "v1" else None
        space = resolver.space(baseline, evalsets) if spec.mode == "v2" else None
        rivals = resolver.rivals(baseline) if spec.mode == "compare" else {}
        written = [*filter(None, (baseline, change)), *rivals.values()]
        check_placeholders(written, evalsets.values())
        sets += (corpus.ref for corpus in resolver.corpora.values())
        named_spec, named_sets = names.shown(store.bundles, evalsets.values(), (spec, evalsets))
        spec, text = without_names(store, spec, text, evalsets)
        draft = Plan(
            spec=spec,
            spec_text=text,
            patch=patch,
            baseline=baseline,
            change=change,
            rivals=tuple((rival, name) for name, rival in rivals.items()),
            space=space,
            exam=exam_for(named_spec, named_sets, most_turns(written, space), notices, len(rivals) or 1),
            evalsets=evalsets,
            corpora=resolver.corpora,
            judge=_judge(spec, evalsets, resolver),
            pins={},
            fresh=fresh,
            requests=0,
            notices=tuple(notices),
        )
        draft = hooks.amended(store, as_deployed(with_pins(store, draft)))
        refuse_quotations(store, draft)
        return budgeted(without_shown(store, without_quotations(store, draft)))


def checked(store: Store, plan: Plan) -> Plan:
    """The plan with its models pinned as they are now, once the policy and the bundles allow it."""
    return without_quotations(store, with_pins(store, plan))


def with_pins(store: Store, plan: Plan) -> Plan:
    """`checked`, less the search for quoted items."""
    spec, models, notices = plan.spec, _models(plan), list(plan.notices)
    # Before any endpoint is contacted, since the policy may not allow it.
    endpoints = [*(model.endpoint or "" for model in models), *spec.endpoints]
    corpora = list(plan.corpora.values())
    policy = site_policy(store)
    check_run(policy, spec, plan.evalsets, corpora, endpoints, datetime.now(UTC))
    for manifest in plan.bundles:
        if catalog.find(store.bundles, manifest.name, manifest.version) != manifest:
            raise BadInput(f"{manifest.ref} has changed since the run was planned. Run the spec again.")
        bundle_files.verify(store, manifest)
    for candidate in plan.entrants:
        learnt.as_sent(store, candidate)
    if both := plan.evalsets.keys() & plan.corpora.keys():
        raise BadInput(f"{min(both)} is both a benchmark and a corpus, and its items cannot be its examples.")
    # Workers that fetch from an object store are on other hosts, and report a broken sandbox themselves.
    sandboxed = plan.patch or any(task_named(one.task).needs_sandbox for one in plan.evalsets.values())
    if sandboxed and store.objects.folder:
        from appliance.sandbox.box import require_sandbox

        require_sandbox()

    pins = {
        m.uri: pinned(m, spec.endpoints, policy.pools, grant(store), notices) for m in dict.fromkeys(models)
    }
    for candidate in (*plan.entrants, *([Candidate(model=plan.judge)] if plan.judge else [])):
        check_abilities(candidate, pins[candidate.model.uri])
    hooks.check(store, plan.model_copy(update={"pins": pins}))
    for embedder in map(plan.embedder, plan.retrievals):
        check_embeds(pins[embedder.uri])
    if plan.timed and len({endpoint for pin in pins.values() for endpoint in pin.endpoints}) > 1:
        notices.append("Timings come from several endpoints, and compare only if their GPUs are alike.")
    update = {"pins": pins, "slots": policy.slots_by_endpoint(), "notices": tuple(dict.fromkeys(notices))}
    return plan.model_copy(update=update)


def _evalset(store: Store, benchmark: Benchmark) -> Manifest:
    manifest = catalog.find(store.bundles, benchmark.id, benchmark.dataset_version)
    if manifest.kind != "evalset":
        raise BadInput(f"{manifest.ref} is a corpus. A benchmark comes from `appliance evalset import`.")
    if benchmark.source == "public" and not manifest.public:
        raise BadInput(f"{manifest.ref} is {manifest.data_classification}. Write source: internal for it.")
    return manifest


def _judge(spec: Spec, evalsets: Mapping[str, Manifest], resolver: Resolver) -> ModelRef | None:
    judged = [manifest.ref for manifest in evalsets.values() if task_named(manifest.task).needs_judge]
    if judged and not spec.judge:
        raise BadInput(f"{judged[0]} is graded by a model. Name it in the spec, as judge: MODEL.")
    compared = not all(manifest.labelled for manifest in evalsets.values())
    return resolver.model(spec.judge) if (judged or compared) and spec.judge else None


def _models(plan: Plan) -> Sequence[ModelRef]:
    helpers = (
        plan.judge,
        plan.space and plan.space.rewriter,
        *(agent.model for agent in plan.agents.values()),
    )
    named = (*(one.model for one in plan.entrants), *helpers, *map(plan.embedder, plan.retrievals))
    return [model for model in named if model]
