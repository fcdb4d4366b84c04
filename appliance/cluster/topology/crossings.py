"""The flow table as a router sees it: which rows cross from one leg to another."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from appliance.cluster.topology.flows import Party, Protocol, rules
from appliance.cluster.topology.hosts import hosts
from appliance.cluster.topology.schema import Cluster, Zone

Side = Zone | Literal["outside"]


class Passage(NamedTuple):
    """All the rows of one protocol between two parties."""

    source: Party
    target: Party
    protocol: Protocol
    ports: tuple[int, ...]
    services: tuple[str, ...]


def passages(cluster: Cluster) -> tuple[Passage, ...]:
    merged: dict[tuple[Party, Party, Protocol], dict[int, str]] = {}
    for rule in rules(cluster):
        merged.setdefault((rule.source, rule.target, rule.protocol), {})[rule.port] = rule.service
    return tuple(Passage(*ends, tuple(ports), tuple(ports.values())) for ends, ports in merged.items())


def sides(cluster: Cluster) -> dict[Party, Side]:
    """Where each party lives. One that is missing is outside."""
    nodes: Side = "management" if cluster.network.management else "outside"
    return {"proxmox": nodes, **{host.role: host.zone for host in hosts(cluster)}}


def crossings(cluster: Cluster) -> Iterator[tuple[Side, Side, Passage]]:
    """What a router between the guests' zones must forward, each with the sides that it joins."""
    side = sides(cluster)
    for passage in passages(cluster):
        start, end = side.get(passage.source, "outside"), side.get(passage.target, "outside")
        if start != end and not {"router", "proxmox"} & {passage.source, passage.target}:
            yield start, end, passage
