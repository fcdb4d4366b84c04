"""Which endpoints the server may contact for a remote user: the policy's, even for public data.

Else anyone with a token could have the server send requests to any address that it reaches.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from pydantic import BaseModel

from appliance.governance import audit
from appliance.governance.grants import grant
from appliance.governance.policy import require_role, site_policy
from appliance.ollama.library import HeldModel, held_models
from appliance.ollama.server import local_endpoint
from appliance.schema.base import Frozen
from appliance.schema.candidate import Endpoint, ModelRef
from appliance.schema.errors import ApplianceError, Refused
from appliance.schema.person import Person
from appliance.schema.plan import Plan
from appliance.schema.spec import Spec
from appliance.store.store import Store

_PAGE_SECONDS = 3
"""A page waits for the list of endpoints."""


class EndpointStatus(Frozen):
    url: str
    named: str
    """What a spec calls it: its pool's URL, or its own."""
    slots: int
    models: tuple[HeldModel, ...] = ()
    problem: str | None = None


def check_spec(store: Store, person: Person, spec: Spec) -> None:
    named = (model.endpoint for model in _models_in(spec) if model.endpoint)
    _check_endpoints(store, person, (spec.model.endpoint or local_endpoint(), *spec.endpoints, *named))


def check_plan(store: Store, person: Person, plan: Plan) -> None:
    named = (model.endpoint for model in _models_in(plan) if model.endpoint)
    _check_endpoints(store, person, (*plan.spec.endpoints, *named))


def _check_endpoints(store: Store, person: Person, endpoints: Iterable[str]) -> None:
    policy = site_policy(store)
    for endpoint in endpoints if person.remote else ():
        if not policy.allows_endpoint(endpoint):
            raise Refused(
                "allowed_endpoints",
                f"the site policy does not list {endpoint}, and the server contacts no other address. "
                f"Use one that it lists ({', '.join(policy.allowed_endpoints) or 'none'}), "
                "or have an admin add it to allowed_endpoints with `appliance policy set FILE`.",
            )


def models(store: Store, person: Person, endpoint: Endpoint | None = None) -> list[HeldModel]:
    """The models of an endpoint or a pool. Default: those of every pool, or else of the server's Ollama."""
    pools = site_policy(store).pools
    named = [endpoint] if endpoint else list(pools) or [local_endpoint()]
    with audit.refusals(store, person):
        require_role(person, "viewer", "list models")
        _check_endpoints(store, person, named)
    members = dict.fromkeys(member for name in named for member in pools.get(name, (name,)))
    found: set[HeldModel] = set()
    faults = []
    for member in members:
        try:
            found.update(held_models(member, grant(store)))
        except ApplianceError as fault:
            faults.append(fault)
    if len(faults) == len(members):
        raise faults[0]
    return sorted(found, key=lambda model: (model.name, model.digest))


def endpoints(store: Store, person: Person) -> list[EndpointStatus]:
    """The members of every pool, or else the server's Ollama, each with its models or why it has none."""
    require_role(person, "viewer", "list endpoints")
    policy, granted = site_policy(store), grant(store)
    pools, slots = policy.pools or {local_endpoint(): (local_endpoint(),)}, policy.slots_by_endpoint()

    def asked(named: str, url: str) -> EndpointStatus:
        status = EndpointStatus(url=url, named=named, slots=slots.get(url, 1))
        try:
            _check_endpoints(store, person, [named])
            return status.model_copy(update={"models": tuple(held_models(url, granted, _PAGE_SECONDS))})
        except ApplianceError as fault:
            return status.model_copy(update={"problem": str(fault)})

    with ThreadPoolExecutor(16) as threads:
        answers = [threads.submit(asked, named, url) for named, members in pools.items() for url in members]
    return [answer.result() for answer in answers]


def _models_in(value: object) -> Iterator[ModelRef]:
    """Found by type, so that a new key of the spec cannot be missed."""
    if isinstance(value, ModelRef):
        yield value
    elif isinstance(value, BaseModel | tuple):
        for part in vars(value).values() if isinstance(value, BaseModel) else value:
            yield from _models_in(part)
