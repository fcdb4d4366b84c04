"""The zones' VLANs: on the nodes' bridge, and as each guest's legs in them."""

from typing import NamedTuple

import pulumi
from pulumi_proxmoxve.network import linux

from appliance.cluster.topology.crossings import Side
from appliance.cluster.topology.hosts import GUEST_ZONES, Host, gateway_of
from appliance.cluster.topology.schema import Cluster

# Without an entry, Proxmox would hand a guest the node's own resolvers.
_NO_RESOLVER = "127.0.0.1"


class Leg(NamedTuple):
    side: Side
    bridge: str
    vlan: int | None
    address: str
    """With the length of its subnet."""
    gateway: str | None

    @property
    def mac(self) -> str:
        """It follows from the address, so a rebuilt guest is not shut out by its neighbours' ARP caches."""
        octets = self.address.partition("/")[0].split(".")
        return ":".join(["02", "4D", *(f"{int(octet):02X}" for octet in octets)])


def legs(cluster: Cluster, host: Host) -> list[Leg]:
    """In the order of the guest's devices: net0, net1 and so on."""
    bridge, uplink = cluster.proxmox.bridge, cluster.network.uplink
    found = []
    for zone in GUEST_ZONES if host.role == "router" else (host.zone,):
        segment, gateway = cluster.network.segment(zone), str(gateway_of(cluster, zone))
        address, route = (gateway, None) if host.role == "router" else (str(host.address), gateway)
        found.append(Leg(zone, bridge, segment.vlan, f"{address}/{segment.subnet.prefixlen}", route))
    if host.role == "router" and uplink:
        way_out = str(uplink.gateway)
        found.append(Leg("outside", uplink.bridge or bridge, uplink.vlan, str(uplink.address), way_out))
    return found


def resolvers(cluster: Cluster, host: Host) -> list[str]:
    connected = host.role == "mirror" and not cluster.network.air_gapped
    return [str(address) for address in cluster.network.dns if connected] or [_NO_RESOLVER]


def declare(cluster: Cluster, options: pulumi.ResourceOptions) -> list[pulumi.Resource]:
    """What the nodes lack. A guest's VLAN needs no more than a tag on a bridge that is VLAN aware."""
    bridge, network = cluster.proxmox.bridge, cluster.network
    vlans = {segment.vlan for segment in network.zones.values()}
    if network.uplink and network.uplink.vlan and network.uplink.bridge in (None, bridge):
        vlans.add(network.uplink.vlan)
    made: list[pulumi.Resource] = []
    for node in cluster.proxmox.nodes:
        # Deleting these could cut off the very API through which it is done.
        guarded = options.merge(pulumi.ResourceOptions(protect=cluster.proxmox.add_management_vlan))
        if node.trunk or cluster.proxmox.private_bridge:
            trunk = linux.BridgeArgs(
                node_name=node.name,
                name=bridge,
                ports=[node.trunk] if node.trunk else None,
                vlan_aware=True,
                vids=" ".join(map(str, sorted(vlans))),
                comment=f"{cluster.name}: zones",
            )
            made.append(linux.Bridge(f"bridge-{node.name}", trunk, guarded))
            guarded = guarded.merge(pulumi.ResourceOptions(depends_on=made[-1:]))
        if network.management and cluster.proxmox.add_management_vlan:
            management = linux.VlanArgs(
                node_name=node.name,
                name=f"{bridge}.{network.management.vlan}",
                address=f"{node.address}/{network.management.subnet.prefixlen}",
                comment=f"{cluster.name}: management",
            )
            made.append(linux.Vlan(f"management-{node.name}", management, guarded))
    return made
