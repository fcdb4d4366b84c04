"""`appliance cluster preflight`: whether Proxmox can take the cluster. It changes nothing."""

from collections.abc import Callable, Iterator
from typing import Literal

from appliance.cluster.proxmox import readiness, safety
from appliance.cluster.proxmox.api import Proxmox
from appliance.cluster.proxmox.survey import Obstacle, Survey
from appliance.cluster.topology.schema import Cluster
from appliance.schema.base import Frozen
from appliance.schema.errors import ApplianceError

_CHECKS: dict[str, Callable[[Survey], Iterator[Obstacle]]] = {
    "version": readiness.version,
    "privileges": readiness.privileges,
    "nodes": readiness.nodes,
    "storage": readiness.storage,
    "bridge": readiness.bridge,
    "gpus": readiness.gpus,
    "ids": readiness.ids,
    "capacity": readiness.capacity,
    "images": readiness.templates,
    "firewall": safety.ownership,
    "admin access": safety.admin_access,
    "cluster traffic": safety.cluster_traffic,
    "existing guests": safety.existing_guests,
}


class Check(Frozen):
    name: str
    status: Literal["ok", "warning", "failed"]
    problem: str | None = None
    fix: str | None = None


def preflight(cluster: Cluster) -> list[Check]:
    """An entry for each finding, or one that is `ok` for a check without any."""
    survey = Survey(Proxmox(cluster))
    # Where Proxmox does not answer or refuses the token, one error says it all.
    survey.get("version")
    checks = []
    for name, check in _CHECKS.items():
        try:
            found = list(dict.fromkeys(check(survey)))
        except ApplianceError as error:
            cause = str(error).partition(" `appliance")[0]
            found = [Obstacle(f"This could not be checked. {cause}", "Mend the failures above first.")]
        checks += [
            Check(name=name, status="failed" if one.fatal else "warning", problem=one.problem, fix=one.fix)
            for one in found
        ] or [Check(name=name, status="ok")]
    return checks
