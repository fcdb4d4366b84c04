"""The inventory, from `cluster.yaml`."""

from pathlib import Path
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin

from appliance.cluster.operations.inventory import group_of, host_variables, shared_variables
from appliance.cluster.site import Site
from appliance.cluster.topology import description
from appliance.cluster.topology.flows import ROLES
from appliance.cluster.topology.hosts import hosts
from appliance.schema.errors import ApplianceError

DOCUMENTATION = """
name: appliance
short_description: The hosts of cluster.yaml
description: Each role is a group, such as worker_hosts.
"""


class InventoryModule(BaseInventoryPlugin):
    NAME = "appliance"

    def verify_file(self, path: str) -> bool:
        return Path(path).name == "hosts.yml"

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        try:
            site = Site(description.locate())
        except ApplianceError as error:
            raise AnsibleParserError(str(error)) from None
        for role in ROLES:
            inventory.add_group(group_of(role))
        for key, value in shared_variables(site).items():
            inventory.set_variable("all", key, value)
        for host in hosts(site.cluster):
            inventory.add_host(host.name, group_of(host.role))
            for key, value in host_variables(site.cluster, host).items():
                inventory.set_variable(host.name, key, value)
