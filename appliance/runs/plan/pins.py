"""Pinning each model of a run on the endpoints that hold it."""

from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from appliance.ollama.pinning import NoSuchModel, pin
from appliance.ollama.settings import deployed, left_to_ollama
from appliance.schema.candidate import Candidate, Decoding, ModelRef, Options
from appliance.schema.errors import BadInput, Refused
from appliance.schema.job import Pin
from appliance.schema.plan import Plan
from appliance.search.expanders import usable


def pinned(
    model: ModelRef, spares: Sequence[str], pools: Mapping[str, Sequence[str]], grant: str, notices: list[str]
) -> Pin:
    """A further endpoint serves the model only if it has the same digest and Ollama version as the first.

    An endpoint that the spec names must answer. A pool does without the members that do not.
    """
    assert model.endpoint
    found: list[Pin] = []
    for named in dict.fromkeys((model.endpoint, *spares)):
        faults = []
        for endpoint in pools.get(named, (named,)):
            try:
                found.append(pin(endpoint, model.name, grant))
            except BadInput as fault:
                optional = named in pools or (found and isinstance(fault, NoSuchModel))
                if isinstance(fault, Refused) or not optional:
                    raise
                faults.append(fault)
                cause = "it does not hold the model" if isinstance(fault, NoSuchModel) else "it is not usable"
                notices.append(f"{endpoint} is not used for {model.name}: {cause}.")
        if not found:
            raise faults[0]
    first = found[0]
    endpoints: list[str] = []
    for other in found:
        if (other.digest, other.ollama_version) == (first.digest, first.ollama_version):
            endpoints += other.endpoints
        else:
            notices.append(
                f"{other.endpoints[0]} is not used for {model.name}: its digest or Ollama differs."
            )
    return first.model_copy(update={"endpoints": tuple(dict.fromkeys(endpoints))})


def as_deployed(plan: Plan) -> Plan:
    """The pinned plan, with what its search must know of each model. Refuses a change with no effect."""
    models = {one.model.uri: plan.pins[one.model.uri] for one in plan.entrants}
    if plan.change and _in_effect(plan.change, models) == _in_effect(plan.baseline, models):
        raise BadInput(
            f"The spec's change sends {plan.baseline.model.name} what the baseline sends it: its Modelfile, "
            "or its own entry in the spec, has that value already or overrides it. Give another value."
        )
    if not plan.space:
        return plan
    usual = {uri: _valid(_options(Decoding(), pin)) for uri, pin in models.items()}
    thinking = {uri: pin.think_values or (False, True) for uri, pin in models.items() if pin.can_think}
    known = plan.space.model_copy(update={"deployed": usual, "thinking": thinking})
    space, skipped = usable(known, [part.task for part in plan.exam.parts])
    notices = (*plan.notices, *(skipped if plan.spec.search.expanders else ()))
    return plan.model_copy(update={"space": space, "notices": notices})


def _in_effect(entrant: Candidate, models: Mapping[str, Pin]) -> Candidate:
    candidate = entrant.merged()
    decoding = candidate.decoding.model_copy(update=_options(candidate.decoding, models[candidate.model.uri]))
    return candidate.model_copy(update={"decoding": decoding})


def _options(decoding: Decoding, model: Pin) -> dict[str, object]:
    return left_to_ollama(model) | deployed(decoding, model).given()


def _valid(options: Mapping[str, object]) -> Options:
    """Less any value of a Modelfile that a spec could not give. The model still runs with it."""
    try:
        return Options.model_validate(options)
    except ValidationError as error:
        odd = {problem["loc"][0] for problem in error.errors()}
        return Options.model_validate({name: value for name, value in options.items() if name not in odd})


def check_embeds(pin: Pin) -> None:
    if pin.capabilities and "embedding" not in pin.capabilities:
        raise BadInput(f'"{pin.name}" cannot embed. Set embedding_model to one such as all-minilm.')


def check_abilities(candidate: Candidate, model: Pin) -> None:
    # An old model may report no capabilities at all, and then nothing can be told.
    if model.capabilities and "completion" not in model.capabilities:
        raise BadInput(f'"{model.name}" cannot chat. Choose a model that generates text.')
    think = candidate.merged().decoding.think
    if think and model.capabilities and not model.can_think:
        raise BadInput(
            f'"{model.name}" cannot think. Leave decoding.think out, or give it to the models that can, '
            "as in {name: MODEL, decoding: {think: true}}."
        )
    values = model.think_values or (True, False, "low", "medium", "high", "max")
    if isinstance(think, str) and think not in values:
        listed = ", ".join(str(value).lower() for value in values)
        raise BadInput(
            f'"{model.name}" has no thinking level "{think}". Set decoding.think to one of {listed}.'
        )
