"""What Proxmox's firewall lets through, worked out from the program's resources alone.

It follows pve-firewall: a NIC is filtered only with all three switches on, DHCP passes unless it is switched
off, a container's own addresses are always in its IP filter, and the management set opens a node's own ports.
"""

from functools import cache
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import NamedTuple

ANY = ("any", 0)
"""Stands for every port."""
MANAGEMENT = {("tcp", port) for port in (22, 3128, 8006, *range(5900, 6000), *range(60000, 60051))}


class Nic(NamedTuple):
    guest: str
    device: str
    address: IPv4Interface
    vlan: int | None
    filtered: bool


def both(one, other):
    return other if ANY in one else one if ANY in other else one & other


class Firewall:
    def __init__(self, made):
        self._made, self.nics, self._ids = made, {}, {}
        for name, one in made.items():
            if one.kind in ("VmLegacy", "ContainerLegacy"):
                devices = one.inputs.get("networkDevices") or one.inputs["networkInterfaces"]
                configs = one.inputs["initialization"]["ipConfigs"]
                self._ids[name] = ("vmId" if one.kind == "VmLegacy" else "containerId", one.inputs["vmId"])
                self.nics[name] = [
                    Nic(
                        name,
                        f"net{n}",
                        IPv4Interface(ip["ipv4"]["address"]),
                        nic.get("vlanId"),
                        nic["firewall"],
                    )
                    for n, (nic, ip) in enumerate(zip(devices, configs, strict=True))
                ]
        (self._datacenter,) = (one.inputs for one in made.values() if one.kind == "FirewallLegacy")
        self._owned = cache(self._find)

    def through(self, nic, direction, source, dest):
        """The (protocol, port) pairs on which a new connection passes a NIC."""
        (options,) = self._owned("OptionsLegacy", nic.guest)
        if not (self._datacenter["enabled"] and options["enabled"] and nic.filtered):
            return {ANY}
        dhcp = {("udp", 67 if direction == "out" else 68)} if options["dhcp"] else set()
        sets = [
            one for one in self._owned("IpsetLegacy", nic.guest) if one["name"] == f"ipfilter-{nic.device}"
        ]
        if direction == "out" and (sets or options["ipfilter"]):
            own = [cidr["name"] for one in sets for cidr in one["cidrs"]]
            own += [str(nic.address.ip)] * (self._ids[nic.guest][0] == "containerId")
            if not own or not _matches(",".join(own), source):
                return dhcp
        (rules,) = self._owned("RulesLegacy", nic.guest)
        policy = options["inputPolicy" if direction == "in" else "outputPolicy"]
        return dhcp | self._accepted(rules["rules"], policy, nic.device, direction, source, dest)

    def into_node(self, source, dest):
        (rules,), (management,) = self._owned("RulesLegacy", None), self._owned("IpsetLegacy", None)
        assert management["name"] == "management"
        member = _matches(",".join(cidr["name"] for cidr in management["cidrs"]), source)
        accepted = self._accepted(rules["rules"], self._datacenter["inputPolicy"], None, "in", source, dest)
        return accepted | (MANAGEMENT if member else set())

    def _find(self, kind, guest):
        listed = [one.inputs for one in self._made.values() if one.kind == kind]
        if guest is None:
            return [one for one in listed if "nodeName" not in one]
        key, guest_id = self._ids[guest]
        node = self._made[guest].inputs["nodeName"]
        return [one for one in listed if one.get(key) == guest_id and one["nodeName"] == node]

    def _accepted(self, rules, policy, device, direction, source, dest):
        accepted = {ANY} if policy == "ACCEPT" else set()
        for rule in rules:
            if rule.get("iface", device) != device:
                continue
            if name := rule.get("securityGroup"):
                (group,) = (one for one in self._owned("GroupLegacy", None) if one["name"] == name)
                accepted |= self._accepted(group["rules"], "DROP", device, direction, source, dest)
                continue
            # With nothing but ACCEPT rules, their order does not matter.
            assert rule["action"] == "ACCEPT"
            assert rule.keys() <= {"type", "action", "iface", "source", "dest", "proto", "dport", "comment"}
            if (
                rule["type"] == direction
                and _matches(rule.get("source"), source)
                and _matches(rule.get("dest"), dest)
            ):
                ports = rule["dport"].split(",") if "dport" in rule else ()
                accepted |= {(rule["proto"], int(port)) for port in ports} or {ANY}
        return accepted


@cache
def _matches(listed: str | None, address: IPv4Address):
    return listed is None or any(address in IPv4Network(one) for one in listed.split(","))
