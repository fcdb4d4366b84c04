"""What the preflight checks read from Proxmox, each thing once, and what they report."""

import re
from functools import cached_property
from typing import Any, NamedTuple

from appliance.cluster.proxmox.api import Guest, Proxmox
from appliance.cluster.topology.hosts import Host, hosts
from appliance.cluster.topology.schema import Node


class Obstacle(NamedTuple):
    problem: str
    fix: str
    fatal: bool = True


class Survey:
    def __init__(self, proxmox: Proxmox) -> None:
        self.proxmox, self.cluster = proxmox, proxmox.cluster
        self._answers: dict[str, Any] = {}

    def get(self, path: str) -> Any:
        if path not in self._answers:
            self._answers[path] = self.proxmox.get(path)
        return self._answers[path]

    @cached_property
    def guests(self) -> dict[int, Guest]:
        return self.proxmox.guests()

    @cached_property
    def online(self) -> dict[str, dict[str, Any]]:
        """All the members of Proxmox's cluster that answer, whether or not the file lists them."""
        return {one["node"]: one for one in self.get("nodes") if one["status"] == "online"}

    @property
    def nodes(self) -> list[Node]:
        """Those of the file that answer."""
        return [node for node in self.cluster.proxmox.nodes if node.name in self.online]

    @property
    def strangers(self) -> list[Guest]:
        """The guests that are not this cluster's."""
        found = self.guests.values()
        return [
            guest for guest in found if not guest.ours and not guest.template and guest.node in self.online
        ]

    def hosts_on(self, node: Node) -> list[Host]:
        return [host for host in hosts(self.cluster) if host.node == node.name]

    def guest_of(self, host: Host) -> Guest | None:
        guest = self.guests.get(host.guest_id or 0)
        return guest if guest and guest.stands_for(host) else None

    def interfaces(self, node: str) -> dict[str, dict[str, Any]]:
        return {one["iface"]: one for one in self.get(f"nodes/{node}/network")}

    def devices(self, guest: Guest, kind: str) -> list[dict[str, str]]:
        """The settings of each `net` or `hostpci` device. A value without a name is under ""."""
        config = self.get(f"{guest.path}/config")
        return [settings(value) for key, value in config.items() if re.fullmatch(rf"{kind}\d+", key)]


def settings(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (part.rpartition("=") for part in text.split(","))}
