"""The flow table as Proxmox's rules.

Rules list addresses and name no IP set. The provider changes a rule in place, but it deletes a set to change
it, which would cut the flows of every other member meanwhile.
"""

from collections.abc import Iterable, Iterator
from ipaddress import IPv4Network, collapse_addresses
from typing import NamedTuple

from appliance.cluster.topology.crossings import Passage, Side, crossings, passages
from appliance.cluster.topology.flows import networks
from appliance.cluster.topology.schema import Cluster, Role

_LONGEST_LIST = 512


class Accept(NamedTuple):
    direction: str
    source: str | None
    dest: str | None
    protocol: str | None
    ports: str | None
    comment: str
    side: Side | None = None
    """The router's leg to which it applies."""


def of_role(cluster: Cluster, role: Role) -> Iterator[Accept]:
    """A guest's own end needs no address, since its IP filter lets it use no other."""
    for passage in passages(cluster):
        if passage.target == role:
            yield from _accept(cluster, passage, "in", networks(cluster, passage.source), ())
        if passage.source == role:
            yield from _accept(cluster, passage, "out", (), networks(cluster, passage.target))


def of_router(cluster: Cluster) -> Iterator[Accept]:
    """A forwarded packet comes in on one leg and goes out on another."""
    assert cluster.network.uplink
    outer = (IPv4Network(cluster.network.uplink.address.ip),)
    for passage in passages(cluster):
        source, target = networks(cluster, passage.source), networks(cluster, passage.target)
        if passage.target == "router":
            yield from _accept(cluster, passage, "in", source, target, "outside")
        if passage.source == "router":
            yield from _accept(cluster, passage, "out", source, target, "control")
    for start, end, passage in crossings(cluster):
        source, target = networks(cluster, passage.source), networks(cluster, passage.target)
        yield from _accept(cluster, passage, "in", source, target, start)
        # What leaves for the outside is masqueraded.
        yield from _accept(cluster, passage, "out", outer if end == "outside" else source, target, end)


def of_nodes(cluster: Cluster) -> Iterator[Accept]:
    for passage in passages(cluster):
        if passage.target == "proxmox":
            yield from _accept(cluster, passage, "in", networks(cluster, passage.source), ())
    # Proxmox opens only corosync and migration by itself, and not Ceph or a node's NFS.
    peers = {"the nodes among themselves": networks(cluster, "proxmox"), "trusted": cluster.proxmox.trusted}
    for reason, members in peers.items():
        for source in filter(None, _lists(members)):
            yield Accept("in", source, None, None, None, f"{cluster.name}: {reason}")


def _accept(
    cluster: Cluster,
    passage: Passage,
    direction: str,
    sources: Iterable[IPv4Network],
    targets: Iterable[IPv4Network],
    side: Side | None = None,
) -> Iterator[Accept]:
    ports = ",".join(map(str, passage.ports))
    comment = f"{cluster.name}: {passage.source} to {passage.target}, {' '.join(passage.services)}"
    for source in _lists(sources):
        for dest in _lists(targets):
            yield Accept(direction, source, dest, passage.protocol, ports, comment, side)


def _lists(members: Iterable[IPv4Network]) -> list[str | None]:
    """Lists that are short enough for Proxmox. With no member, the one entry is None."""
    lists: list[str] = []
    for member in collapse_addresses(members):
        text = str(member).removesuffix("/32")
        if lists and len(lists[-1]) + len(text) < _LONGEST_LIST:
            lists[-1] += f",{text}"
        else:
            lists.append(text)
    return [*lists] or [None]
