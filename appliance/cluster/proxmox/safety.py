"""Checks that the cluster's firewall shuts out nobody who needs Proxmox today."""

import socket
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from itertools import permutations
from urllib.parse import urlsplit

from appliance.cluster.proxmox.survey import Obstacle, Survey
from appliance.cluster.topology.hosts import GUEST_ZONES
from appliance.cluster.topology.schema import Cluster

_EXAMPLE_KEY = "AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43
_KEEP = "set proxmox.datacenter_firewall to keep, and switch the firewall on yourself"


def ownership(survey: Survey) -> Iterator[Obstacle]:
    """Pulumi can manage the data centre's rules only if nobody else does."""
    if not _managed(survey):
        if not _switched_on(survey):
            fix = "Switch it on, or set proxmox.datacenter_firewall to manage."
            yield Obstacle("The data centre's firewall is off, so no guest would be filtered.", fix)
        if not survey.get("cluster/firewall/options").get("ebtables", 1):
            yield Obstacle(
                "ebtables is off, so a guest could forge ARP.", "Switch it on in the firewall's options."
            )
        return
    mark, rules = f"{survey.cluster.name}:", survey.get("cluster/firewall/rules")
    management = next(
        (one for one in survey.get("cluster/firewall/ipset") if one["name"] == "management"), None
    )
    if any(not rule.get("comment", "").startswith(mark) for rule in rules):
        yield Obstacle("The data centre has firewall rules of its own.", f"Delete them, or {_KEEP}.")
    elif rules and not management:
        fix = "Switch the data centre's firewall off, and then delete its rules."
        yield Obstacle("The data centre still has the rules of a destroyed stack.", fix)
    if management and not management.get("comment", "").startswith(mark):
        yield Obstacle("The data centre has a management IP set of its own.", f"Delete it, or {_KEEP}.")


def admin_access(survey: Survey) -> Iterator[Obstacle]:
    cluster, admin = survey.cluster, survey.cluster.admin.address
    if any(_EXAMPLE_KEY in key for key in cluster.admin.ssh_keys):
        yield Obstacle("admin.ssh_keys holds the example's key.", "Put the line of your own .pub file there.")
    if (here := own_address(cluster)) != admin:
        let_in = any(here in subnet for subnet in cluster.proxmox.trusted) or not _managed(survey)
        yield Obstacle(
            f"This machine reaches Proxmox from {here}, and the firewall lets in {admin}.",
            "Correct admin.address. Behind NAT, add this address to proxmox.trusted.",
            fatal=not let_in,
        )
    for node in survey.online if _managed(survey) and not _switched_on(survey) else ():
        for rule in survey.get(f"nodes/{node}/firewall/rules"):
            if rule.get("enable") and rule["action"] != "ACCEPT":
                problem = (
                    f"Rule {rule['pos']} of {node} would wake up, and comes before those that let you in."
                )
                yield Obstacle(problem, f"Disable it under {node}, Firewall.")
    for node in survey.online:
        for name, address in _addresses(survey, node).items():
            for zone in GUEST_ZONES:
                if address.network.overlaps(cluster.network.segment(zone).subnet):
                    problem = f"{node} has {address} on {name}, which overlaps the {zone} zone."
                    yield Obstacle(problem, f"Choose another network.{zone}.subnet.")
    yield from _uplink(survey)


def _uplink(survey: Survey) -> Iterator[Obstacle]:
    cluster, uplink = survey.cluster, survey.cluster.network.uplink
    node = cluster.proxmox.nodes[0].name
    if not uplink or uplink.vlan or node not in survey.online:
        return
    bridge = uplink.bridge or cluster.proxmox.bridge
    address = _addresses(survey, node).get(bridge)
    management = cluster.network.management
    if address and management and address.ip in management.subnet:
        problem = f"Management is untagged on {bridge}, so the router's uplink would be on it."
        yield Obstacle(problem, "Set network.uplink.vlan or network.uplink.bridge.")
    elif bridge == cluster.proxmox.bridge:
        problem = (
            f"The router's uplink is untagged on {bridge}, where its root could tag frames for any VLAN."
        )
        yield Obstacle(problem, "Set network.uplink.vlan or network.uplink.bridge.", fatal=False)


def cluster_traffic(survey: Survey) -> Iterator[Obstacle]:
    """Two nodes that share a network may use it for Ceph, migration or replication."""
    if not _managed(survey):
        return
    for one, other in permutations(survey.online, 2):
        theirs = {address.network for address in _addresses(survey, other).values()}
        for address in _addresses(survey, one).values():
            if address.network in theirs and not _let_in(survey.cluster, IPv4Network(address.ip)):
                problem = f"The nodes' traffic in {address.network} would be cut."
                yield Obstacle(
                    problem, "Add that network, or the nodes' addresses in it, to proxmox.trusted."
                )


def existing_guests(survey: Survey) -> Iterator[Obstacle]:
    cluster, managed = survey.cluster, _managed(survey)
    zones = {str(cluster.network.segment(zone).vlan): zone for zone in GUEST_ZONES}
    for guest in survey.strangers:
        name, nics = f"{guest.name} ({guest.id})", survey.devices(guest, "net")
        waking = managed and not _switched_on(survey) and any(nic.get("firewall") == "1" for nic in nics)
        if waking and survey.get(f"{guest.path}/firewall/options").get("enable"):
            problem = f"The firewall of {name} would wake up, and could cut it off."
            yield Obstacle(problem, "Switch it off in that guest's options. You can switch it on afterwards.")
        for nic in nics:
            bridge = nic.get("bridge", "")
            if bridge == cluster.proxmox.bridge and (zone := zones.get(nic.get("tag", ""))):
                maybe_adopted = zone == "model" and any(entry.adopt for entry in cluster.ollama)
                fix = f"Choose another network.{zone}.vlan, unless it is an adopted Ollama host."
                yield Obstacle(f"{name} is on the VLAN of the {zone} zone.", fix, fatal=not maybe_adopted)
            elif bridge == cluster.proxmox.bridge and not {"tag", "trunks"} & nic.keys():
                problem = f"Untagged guests on {bridge} can tag frames for the zones."
                yield Obstacle(problem, "Tag them, or give the zones a bridge of their own.", fatal=False)
            # On a bridge without a port, the node is the guest's only neighbour, and often its DNS or DHCP.
            ports = survey.interfaces(guest.node).get(bridge, {}).get("bridge_ports", "").strip()
            served = None if ports else _addresses(survey, guest.node).get(bridge)
            if managed and served and not _let_in(cluster, served.network):
                problem = f"{name} could no longer reach its node over {bridge}."
                yield Obstacle(problem, f"Add {served.network} to proxmox.trusted.")


def own_address(cluster: Cluster) -> IPv4Address:
    """The address from which this machine reaches the API. No packet is sent."""
    url = urlsplit(cluster.proxmox.api_url)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((url.hostname, url.port or 443))
        return IPv4Address(probe.getsockname()[0])


def _managed(survey: Survey) -> bool:
    return survey.cluster.proxmox.datacenter_firewall == "manage"


def _switched_on(survey: Survey) -> bool:
    return bool(survey.get("cluster/firewall/options").get("enable"))


def _addresses(survey: Survey, node: str) -> dict[str, IPv4Interface]:
    return {
        name: IPv4Interface(one["cidr"]) for name, one in survey.interfaces(node).items() if "cidr" in one
    }


def _let_in(cluster: Cluster, subnet: IPv4Network) -> bool:
    allowed = (*cluster.proxmox.trusted, *(IPv4Network(node.address) for node in cluster.proxmox.nodes))
    return any(subnet.subnet_of(one) for one in allowed)
