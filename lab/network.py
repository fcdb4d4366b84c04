"""The lab's wiring: a bridge for each zone and one for the site, all inside a namespace of their own.

This machine is the admin host, with one leg on the site's bridge. Nothing is routed through it.
"""

import json
from ipaddress import IPv4Network

from appliance.cluster.topology.hosts import GUEST_ZONES, Host, gateway_of
from appliance.cluster.topology.schema import Cluster, Uplink
from appliance.schema.errors import BadInput
from lab.place import INTERNET, run

PREFIX = "maslab-"
OUTSIDE = f"{PREFIX}outside"
"""The site's gateway and DNS, the Proxmox nodes and the internet, in one host."""

_SWITCH = f"{PREFIX}switch"
_ADMIN_LEG = "maslab0"


def namespaces() -> list[str]:
    return [line.split()[0] for line in run("ip", "netns", "list").splitlines() if line.startswith(PREFIX)]


def build(cluster: Cluster) -> None:
    uplink, subnets = uplink_of(cluster), [cluster.network.segment(zone).subnet for zone in GUEST_ZONES]
    if _SWITCH in namespaces():
        return
    for route in json.loads(run("ip", "-j", "-4", "route")):
        taken = route["dst"] != "default" and IPv4Network(route["dst"])
        if taken and any(taken.overlaps(subnet) for subnet in (uplink.address.network, *subnets)):
            raise BadInput(
                f"This machine has a route to {taken}. Give the lab a cluster.yaml with other subnets."
            )
    run("ip", "netns", "add", _SWITCH)
    _ip(_SWITCH, *(f"link add {name} up type bridge" for name in ("site", *GUEST_ZONES)))

    length, back = (
        uplink.address.network.prefixlen,
        [f"route add {net} via {uplink.address.ip}" for net in subnets],
    )
    _ip(None, *_leg(_ADMIN_LEG, "admin", f"{cluster.admin.address}/{length}"), *back)
    _ip(_SWITCH, "link set admin master site up")

    # It has a way back to every zone, so a packet that a firewall let through would be answered.
    others = {
        INTERNET,
        *(str(node.address) for node in cluster.proxmox.nodes),
        *map(str, cluster.network.dns),
    }
    _plug(
        OUTSIDE,
        "out",
        [("site", f"{uplink.gateway}/{length}")],
        [*back, *(f"addr add {a} dev lo" for a in others)],
    )


def attach(cluster: Cluster, host: Host) -> None:
    if PREFIX + host.name in namespaces():
        return

    def within(zone: str, address: object) -> tuple[str, str]:
        return zone, f"{address}/{getattr(cluster.network, zone).subnet.prefixlen}"

    legs, gateway = [within(host.zone, host.address)], gateway_of(cluster, host.zone)
    if host.role == "router":
        legs = [
            *(within(zone, gateway_of(cluster, zone)) for zone in GUEST_ZONES),
            ("site", str(uplink_of(cluster).address)),
        ]
        gateway = uplink_of(cluster).gateway
    _plug(PREFIX + host.name, host.name, legs, [f"route add default via {gateway}"])


def detach(name: str) -> None:
    """Deleting a namespace frees its legs only later, so they go first."""
    for link in json.loads(
        run("ip", "-j", "-n", PREFIX + name, "link", "show", "type", "veth", check=False) or "[]"
    ):
        _ip(PREFIX + name, f"link delete {link['ifname']}")
    run("ip", "netns", "delete", PREFIX + name, check=False)


def remove() -> None:
    run("ip", "link", "delete", _ADMIN_LEG, check=False)
    for name in namespaces():
        run("ip", "netns", "delete", name)


def uplink_of(cluster: Cluster) -> Uplink:
    if cluster.network.router != "guest" or not (uplink := cluster.network.uplink):
        raise BadInput("The lab has no router of its own. Set network.router to guest, with an uplink.")
    site, admin = uplink.address.network, cluster.admin.address
    if admin not in site:
        raise BadInput(f"The lab puts this machine beside the router. Set admin.address to one in {site}.")
    if not any(admin in subnet for subnet in cluster.operators):
        raise BadInput(f"In the lab this machine is an operator's too. Add {site} to operators.")
    return uplink


def _plug(namespace: str, port: str, legs: list[tuple[str, str]], more: list[str]) -> None:
    run("ip", "netns", "add", namespace)
    made = (line for n, (_, address) in enumerate(legs) for line in _leg(f"eth{n}", f"{port}.{n}", address))
    _ip(namespace, "link set lo up", *made, *more)
    _ip(_SWITCH, *(f"link set {port}.{n} master {bridge} up" for n, (bridge, _) in enumerate(legs)))


def _leg(name: str, port: str, address: str) -> list[str]:
    return [
        f"link add {name} up type veth peer name {port} netns {_SWITCH}",
        f"addr add {address} dev {name}",
    ]


def _ip(namespace: str | None, *lines: str) -> None:
    run("ip", *(["-n", namespace] if namespace else []), "-batch", "-", feed="\n".join(lines) + "\n")
