"""The packets that each worker is made to send, and whether the flow table lets each through."""

from collections.abc import Iterator
from ipaddress import IPv4Address
from typing import NamedTuple

from appliance.cluster.topology.flows import OLLAMA_PORT, PORTS, Protocol, flows
from appliance.cluster.topology.hosts import Host, gateway_of, hosts
from appliance.cluster.topology.schema import Cluster


class Probe(NamedTuple):
    target: str
    address: str
    port: int
    protocol: Protocol
    allowed: bool

    def __str__(self) -> str:
        return f"{self.target} {self.port}/{self.protocol}"


def probes(cluster: Cluster, worker: Host, internet: IPv4Address | None) -> list[Probe]:
    """Every port that any flow uses on each other host, and what lies outside the zones.

    `internet` is an address that the mirror reaches, so that a failure to reach it means something.
    """
    table, addresses = flows(cluster), {host.name: host.address for host in hosts(cluster)}
    allowed = {(flow.target, flow.port, flow.protocol) for flow in table if flow.source == worker.name}
    inside: set[tuple[str, int, Protocol]] = {(flow.target, flow.port, flow.protocol) for flow in table}
    inside |= {(host.name, OLLAMA_PORT, "tcp") for host in hosts(cluster) if host.role == "ollama"}
    within = (
        Probe(name, str(addresses[name]), port, protocol, (name, port, protocol) in allowed)
        for name, port, protocol in sorted(inside)
        if name in addresses and name != worker.name
    )
    return [
        *within,
        *(Probe(name, str(at), port, how, False) for name, at, port, how in _outside(cluster, internet)),
    ]


def _outside(
    cluster: Cluster, internet: IPv4Address | None
) -> Iterator[tuple[str, IPv4Address, int, Protocol]]:
    yield "its gateway", gateway_of(cluster, "sandbox"), PORTS["ssh"], "tcp"
    for node in cluster.proxmox.nodes:
        for service in ("proxmox", "ssh"):
            yield f"node {node.name}", node.address, PORTS[service], "tcp"
    for server in cluster.network.dns:
        yield "the site's DNS", server, PORTS["dns"], "udp"
    if uplink := cluster.network.uplink:
        yield "the site's gateway", uplink.gateway, PORTS["http"], "tcp"
    for ollama in filter(None, (entry.server for entry in cluster.ollama)):
        yield "the site's Ollama", ollama.address, ollama.port, "tcp"
    if proxy := cluster.mirror.proxy:
        yield "the site's proxy", proxy.address, proxy.port, "tcp"
    if internet:
        for service in ("http", "https"):
            yield "the internet", internet, PORTS[service], "tcp"
