"""What a feature may add to a plan, and refuse in one."""

from typing import Protocol

from appliance import features
from appliance.schema.errors import BadInput
from appliance.schema.plan import Plan
from appliance.store.store import Store


class Planning(Protocol):
    def amended(self, store: Store, plan: Plan) -> Plan:
        """The plan comes pinned, and must go back pinned."""

    def check(self, store: Store, plan: Plan) -> None:
        """Raise if the pinned plan may not start, or go on, now."""


def amended(store: Store, plan: Plan) -> Plan:
    for feature in _planning():
        plan = feature.amended(store, plan)
    return plan


def check(store: Store, plan: Plan) -> None:
    spec = plan.spec
    wants_agents = (
        spec.planner == "agent" or spec.agents.reporter or spec.agents.vision or spec.search.start_from
    )
    if wants_agents and not plan.original and "agents" in features.ABSENT:
        raise BadInput(
            "This installation has no agents. Take planner, agents and search.start_from out of the spec."
        )
    for feature in _planning():
        feature.check(store, plan)


def _planning() -> list[Planning]:
    return features.hooks("planning")
