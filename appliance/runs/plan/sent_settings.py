"""Telling the user what each model is sent, where each value comes from, and what that does to a server."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from appliance.evalsets import names
from appliance.governance.grants import grant
from appliance.ollama.client import Client
from appliance.ollama.pinning import loaded
from appliance.ollama.room import CEILING, Room, prompt_tokens
from appliance.ollama.settings import (
    AGENTS,
    OURS,
    deployed,
    from_modelfile,
    prefixes_for,
    think_by_default,
    with_system,
)
from appliance.schema.candidate import Candidate, ModelRef, Options
from appliance.schema.failure import Failed
from appliance.schema.job import CHARACTERS_PER_TOKEN, Pin
from appliance.schema.plan import Plan
from appliance.schema.sent import Sent, Setting, Source
from appliance.schema.tally import Incident, Tally
from appliance.store.store import Store
from appliance.worker.request import decoding_for, usual_tokens
from appliance.worker.template.experiment import build_messages


def settings_of(plan: Plan, measured: Mapping[Candidate, Tally] | None = None) -> tuple[Sent, ...]:
    """For every model of the plan. `measured` has the sums of a finished run's baseline and winner."""
    measured = measured or {}
    candidates = dict.fromkeys((plan.baseline, *measured, *plan.entrants))
    found, named = [], dict(plan.rivals)
    for candidate in candidates:
        searched = candidate not in plan.entrants or bool(plan.original and plan.spec.mode == "v2")
        role = "finalist" if searched else "change" if plan.change else "rival"
        settings = _of_candidate(plan, candidate, measured.get(candidate), searched)
        role = "baseline" if candidate == plan.baseline else role
        found.append(
            Sent(role=role, model=named.get(candidate, candidate.model.name), settings=tuple(settings))
        )
    helpers = {"judge": plan.judge, "rewriter": plan.space and plan.space.rewriter}
    for role, entry in (helpers | {name: agent.model for name, agent in plan.agents.items()}).items():
        if entry:
            settings = _of_helper(entry, plan.pins[entry.uri], OURS if role == "judge" else AGENTS)
            found.append(Sent(role=role, model=entry.name, settings=tuple(settings)))
    for retrieval in plan.retrievals:
        model = plan.pins[plan.embedder(retrieval).uri]
        prefixes = tuple(
            Setting(name=name, value=text, source="model" if getattr(retrieval, name) is None else "spec")
            for name, text in zip(
                ("query_prefix", "document_prefix"), prefixes_for(retrieval, model), strict=True
            )
        )
        found.append(Sent(role="embedder", model=model.name, settings=prefixes))
    return tuple(dict.fromkeys(found))


def reloads(store: Store, plan: Plan) -> list[str]:
    """A warning for each model that a server holds with another context than the run needs."""
    found, plan = [], names.shown(store.bundles, plan.bundles, plan)
    for candidate in plan.entrants:
        model = plan.pins[candidate.model.uri]
        for endpoint in model.endpoints:
            # An endpoint that is away is reported by the run itself.
            with suppress(Failed), Client(endpoint, 20, grant=grant(store, [model.name])) as client:
                room, now = _room(plan, candidate), loaded(client, model).num_ctx
                room.widen(num_ctx=now)
                if now and min(room.num_ctx, model.context_length or room.num_ctx) != now:
                    found.append(
                        f"{model.name} is in use on {endpoint} with a context of {now:,} tokens, and this "
                        f"run needs {room.num_ctx:,}. Ollama will reload it, which holds up its other users."
                    )
    return list(dict.fromkeys(found))


def _of_candidate(plan: Plan, entrant: Candidate, tally: Tally | None, searched: bool) -> Iterator[Setting]:
    model, candidate = plan.pins[entrant.model.uri], entrant.merged()
    written = plan.baseline.model_copy(update={"model": entrant.model}).merged()

    def given(part: str, name: str) -> Setting:
        value = getattr(getattr(candidate, part), name)
        edited = searched and value != getattr(getattr(written, part), name)
        return Setting(name=name, value=value, source="search" if edited else "spec")

    prompt, decoding = candidate.prompt, candidate.decoding
    yield from [given("prompt", "system")] if prompt.system is not None else _system(model)
    if prompt.system is None and prompt.task is not None:
        yield given("prompt", "task")
    elif prompt.system is None:
        for text in dict.fromkeys(manifest.prompt.system for manifest in plan.evalsets.values()):
            yield Setting(name="task", value=text, source="benchmark")
    yield from (given("prompt", name) for name in ("instruction", "template") if getattr(prompt, name))
    yield from (given("decoding", name) for name in decoding.given())

    sent = decoding_for(candidate, model, next(iter(plan.evalsets.values())))
    yield from _defaults(decoding.given(), model, OURS, sent.think)
    room, grows = _room(plan, candidate), "the largest sent" if tally else "at first"
    if not sent.num_ctx:
        context = (tally and tally.num_ctx) or room.num_ctx
        yield Setting(
            name="num_ctx", value=context, source="appliance", note=f"{grows}; grows with the prompts"
        )
    if not sent.max_tokens:
        note = f"{grows}; a cut reply gets up to {CEILING:,}"
        cap = (tally and tally.max_tokens) or room.max_tokens
        yield Setting(name="max_tokens", value=cap, source="appliance", note=note)
    yield from [given("decoding", "stop")] if decoding.stop else ()
    if decoding.constrained:
        ignored = {"value": False, "note": "asked for, and ignored by Ollama"}
        unconstrained = tally and Incident.UNCONSTRAINED in dict(tally.incidents)
        yield given("decoding", "constrained").model_copy(update=ignored if unconstrained else {})


def _of_helper(entry: ModelRef, model: Pin, ours: Options) -> Iterator[Setting]:
    given = (entry.decoding or Options()).given()
    yield from (
        _system(model)
        if entry.system is None
        else [Setting(name="system", value=entry.system, source="spec")]
    )
    yield from (Setting(name=name, value=value, source="spec") for name, value in given.items())
    yield from _defaults(given, model, ours, None)


def _system(model: Pin) -> list[Setting]:
    return [Setting(name="system", value=model.system, source="Modelfile")] if model.system else []


def _defaults(
    given: Mapping[str, Any], model: Pin, ours: Options, think: bool | str | None
) -> Iterator[Setting]:
    """All that applies because the spec is silent, less our limits."""
    own = from_modelfile(model)
    own |= {"stop": model.stop} if model.stop else {}
    own |= {"messages": len(model.messages)} if model.messages else {}
    for name, value in (ours.given() | own).items():
        source: Source = "Modelfile" if name in own else "appliance"
        if name not in given:
            yield Setting(name=name, value=value, source=source)
    if model.can_think and "think" not in given:
        yield Setting(
            name="think", value=think or think_by_default(model), source="spec" if think else "model"
        )


def _room(plan: Plan, entrant: Candidate) -> Room:
    """As far as the manifests tell. A worker knows the longest item, and may take more."""
    model, candidate = plan.pins[entrant.model.uri], entrant.merged()
    room = Room(model, deployed(candidate.decoding, model))
    for manifest in plan.evalsets.values():
        mean = " " * (manifest.characters // manifest.rows)
        passages = []
        if retrieval := candidate.retrieval:
            corpus = plan.corpora[retrieval.corpus]
            each = min(corpus.characters // corpus.rows, retrieval.chunk_size * CHARACTERS_PER_TOKEN)
            passages = [" " * each] * retrieval.top_k
        built = build_messages(
            candidate.prompt.texts(manifest) | {"input": mean, "examples": [], "passages": passages}
        )
        messages = with_system(built, model, replaced=candidate.prompt.system is not None)
        room.expect(usual_tokens(candidate, manifest)).fit(prompt_tokens(messages, model), candidate.turns)
    return room
