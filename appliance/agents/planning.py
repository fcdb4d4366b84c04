"""The hook on planning: which agents take part, and what the search inherits from earlier runs."""

from appliance.agents.planners import check_approved, with_tuned
from appliance.agents.priors import with_priors
from appliance.agents.roles import ROLES
from appliance.agents.starts import with_starts
from appliance.runs.plan.pins import check_abilities
from appliance.runs.plan.planning import with_pins
from appliance.schema.candidate import Candidate, ModelRef
from appliance.schema.errors import BadInput
from appliance.schema.plan import AgentSettings, Plan
from appliance.schema.tree import AgentName
from appliance.store.store import Store


def amended(store: Store, plan: Plan) -> Plan:
    if agents := _agents(plan):
        plan = with_pins(store, plan.model_copy(update={"seats": agents}))
        if (tuned := with_tuned(store, plan)) != plan:
            plan = with_pins(store, tuned)
    return with_priors(store, with_starts(store, plan))


def check(store: Store, plan: Plan) -> None:
    check_approved(store, plan)
    for name, agent in plan.agents.items():
        check_abilities(Candidate(model=agent.model), pin := plan.pins[agent.model.uri])
        if name == "critic" and pin.capabilities and "vision" not in pin.capabilities:
            raise BadInput(f'"{pin.name}" cannot see images. Set agents.vision to a model that can.')


def _agents(plan: Plan) -> dict[AgentName, AgentSettings]:
    spec, calls = plan.spec, dict[AgentName, int]()
    if spec.planner == "agent":
        if not (plan.space and plan.space.expanders):
            raise BadInput(
                "planner: agent has nothing to propose, as no expander applies. Name one that does."
            )
        # Under a cap, the two take about a fiftieth of it together.
        cap = spec.resources.max_requests or 10**6
        calls |= {"planner": min(12, 3 + cap // 100), "screener": min(6, 1 + cap // 200)}
    if spec.agents.reporter:
        calls["reporter"] = 6
    if spec.agents.vision:
        calls["critic"] = 8

    def model(name: AgentName) -> ModelRef:
        """By default the baseline's, without the settings that it has as a candidate."""
        named = getattr(spec.agents, ROLES[name].tier) or ModelRef(name=spec.model.name)
        return named.model_copy(update={"endpoint": named.endpoint or plan.baseline.model.endpoint})

    return {name: AgentSettings(model=model(name), calls=most) for name, most in calls.items()}
