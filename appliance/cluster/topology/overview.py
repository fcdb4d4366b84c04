"""`appliance cluster plan`: what a `cluster.yaml` comes to."""

from ipaddress import IPv4Address, IPv4Network

from appliance.cluster.topology.crossings import Side, crossings
from appliance.cluster.topology.flows import Flow, Party, Protocol, flows, networks
from appliance.cluster.topology.hosts import GUEST_ZONES, Host, gateway_of, hosts
from appliance.cluster.topology.schema import Cluster, Zone
from appliance.schema.base import Frozen


class Total(Frozen):
    cores: int
    memory_gb: float
    disk_gb: int
    gpus: int


class Route(Frozen):
    zone: Zone
    vlan: int
    subnet: IPv4Network
    gateway: IPv4Address
    """The router's address in the zone."""
    via: IPv4Address | None
    """The next hop from the site's network, where the router is a guest."""


class Forward(Frozen):
    """A rule for the user's own router, which must drop all else but the replies."""

    source: Party
    target: Party
    source_zone: Side
    target_zone: Side
    source_networks: tuple[IPv4Network, ...]
    target_networks: tuple[IPv4Network, ...]
    protocol: Protocol
    ports: tuple[int, ...]


class Overview(Frozen):
    hosts: tuple[Host, ...]
    flows: tuple[Flow, ...]
    total: Total
    nodes: dict[str, Total]
    routes: tuple[Route, ...]
    router_rules: tuple[Forward, ...]
    """Empty where the router is a guest."""


def overview(cluster: Cluster) -> Overview:
    every, network = hosts(cluster), cluster.network
    return Overview(
        hosts=every,
        flows=flows(cluster),
        total=_total(*every),
        nodes={
            node.name: _total(*(host for host in every if host.node == node.name))
            for node in cluster.proxmox.nodes
        },
        routes=tuple(
            Route(
                zone=zone,
                vlan=network.segment(zone).vlan,
                subnet=network.segment(zone).subnet,
                gateway=gateway_of(cluster, zone),
                via=network.uplink.address.ip if network.uplink else None,
            )
            for zone in GUEST_ZONES
        ),
        router_rules=tuple(
            Forward(
                source=passage.source,
                target=passage.target,
                source_zone=start,
                target_zone=end,
                source_networks=networks(cluster, passage.source),
                target_networks=networks(cluster, passage.target),
                protocol=passage.protocol,
                ports=passage.ports,
            )
            for start, end, passage in crossings(cluster)
            if network.router == "own"
        ),
    )


def _total(*members: Host) -> Total:
    return Total(
        cores=sum(host.cores for host in members),
        memory_gb=sum(host.memory_gb for host in members),
        disk_gb=sum(host.disk_gb for host in members),
        gpus=sum(len(host.gpus) for host in members),
    )
