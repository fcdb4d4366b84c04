"""The emitted rules against the flow table, for every pair of hosts and every port."""

from ipaddress import IPv4Address
from itertools import permutations
from typing import NamedTuple

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from appliance.cluster.topology.flows import flows
from appliance.cluster.topology.hosts import GUEST_ZONES, hosts
from appliance.cluster.topology.overview import overview
from support.clusters import SMALL, cluster, nodes
from support.fake_proxmox import connected
from support.proxmox_firewall import ANY, MANAGEMENT, Firewall, both
from support.pulumi_mocks import resources


class End(NamedTuple):
    name: str
    address: IPv4Address
    parties: frozenset[str]
    """What the flow table calls it."""


class Network:
    """The cluster's hosts, and a sample of the world around them."""

    def __init__(self, described):
        self.cluster, self.firewall = described, Firewall(resources(described))
        network = described.network
        self.ends = [End(host.name, host.address, frozenset({host.name})) for host in hosts(described)]
        self.ends += [
            End(node.name, node.address, self._parties(node.address) - {"internet"} | {"proxmox"})
            for node in described.proxmox.nodes
        ]
        outsiders = {described.admin.address, *network.dns, *network.time}
        outsiders |= {described.webhook.address} if described.webhook else set()
        outsiders |= {subnet[-1] for subnet in described.operators}
        outsiders |= {IPv4Address(one) for one in ("203.0.113.7", "169.254.0.7", "10.10.0.99", "10.50.0.1")}
        self.ends += [End(str(address), address, self._parties(address)) for address in sorted(outsiders)]
        self._table, self._printed = flows(described), overview(described).router_rules

    def _parties(self, address):
        described = self.cluster
        belongs = {
            "admin": address == described.admin.address,
            "operators": any(address in subnet for subnet in described.operators),
            "site-dns": address in described.network.dns,
            "site-time": address in described.network.time,
            "webhook": described.webhook and address == described.webhook.address,
            "internet": not any(address in one.subnet for one in described.network.zones.values()),
        }
        return frozenset(party for party, member in belongs.items() if member)

    def zone(self, address):
        return next((z for z in GUEST_ZONES if address in self.cluster.network.segment(z).subnet), None)

    def leg(self, address):
        """The router's leg towards an address."""
        *inner, uplink = self.firewall.nics["router"]
        return next((nic for nic in inner if address in nic.address.network), uplink)

    def table(self, source, target):
        return {
            (flow.protocol, flow.port)
            for flow in self._table
            if flow.source in source.parties and flow.target in target.parties
        }

    def open_ports(self, source, target, claimed=None):
        """Follows a packet through each filter on its way. `claimed` is a forged source address."""
        firewall, start, dest = self.firewall, source.address, target.address
        passed, seen = {ANY}, claimed or start
        if source.name == "router":
            seen = self.leg(dest).address.ip
            passed = firewall.through(self.leg(dest), "out", seen, dest)
        elif source.name in firewall.nics:
            passed = firewall.through(firewall.nics[source.name][0], "out", seen, dest)
        if "router" not in (source.name, target.name) and self.zone(start) != self.zone(dest):
            if "router" in firewall.nics:
                passed = both(passed, firewall.through(self.leg(start), "in", seen, dest))
                seen = seen if self.zone(dest) else self.leg(dest).address.ip
                passed = both(passed, firewall.through(self.leg(dest), "out", seen, dest))
            else:
                passed = both(passed, self._forwarded(seen, dest))
        if target.name == "router":
            return both(passed, firewall.through(self.leg(start), "in", seen, dest))
        if target.name in firewall.nics:
            return both(passed, firewall.through(firewall.nics[target.name][0], "in", seen, dest))
        return both(passed, firewall.into_node(seen, dest)) if "proxmox" in target.parties else passed

    def _forwarded(self, source, dest):
        return {
            (rule.protocol, port)
            for rule in self._printed
            if any(source in one for one in rule.source_networks)
            and any(dest in one for one in rule.target_networks)
            for port in rule.ports
        }


@st.composite
def descriptions(draw):
    prefix = draw(st.sampled_from([22, 24, 27]))
    bases = draw(st.permutations(["10.20.0.0", "172.16.4.0", "192.168.8.0"]))
    own = draw(st.booleans())
    return {
        "name": draw(st.sampled_from(["mas", "eightlet"])),
        "workers": draw(st.integers(1, 4)),
        "proxmox": {"nodes": nodes(draw(st.integers(1, 3)))},
        "ollama": draw(st.sampled_from([None, [{}, {"adopt": f"{bases[1][:-1]}5"}]])),
        "admin": {"address": draw(st.sampled_from(["192.168.1.10", "10.10.0.5", "198.51.100.4"]))},
        "operators": draw(st.sampled_from([["192.168.1.0/24"], ["10.60.0.0/16", "192.168.1.77"]])),
        "mirror": draw(st.sampled_from([None, {"pypi_upstream": "http://nexus.example:8081/simple"}])),
        "allow": {
            switch: draw(st.booleans())
            for switch in ("workers_to_vector", "workers_to_papers", "operators_to_models")
        },
        "network": {
            **{zone: {"subnet": f"{base}/{prefix}"} for zone, base in zip(GUEST_ZONES, bases, strict=True)},
            **({"router": "own", "uplink": None} if own else {}),
            "air_gapped": draw(st.booleans()),
            "time": draw(st.sampled_from([[], ["192.168.1.1", "198.51.100.123"]])),
        },
    }


@settings(max_examples=8)
@given(descriptions())
@example({})
@example({"base": SMALL})
@example({"webhook": {"url": "https://hook:8443/x", "address": "192.168.7.7"}})
def test_the_rules_allow_exactly_the_flow_table(changes):
    network = Network(cluster(**changes))
    filtered = {*network.firewall.nics, *(node.name for node in network.cluster.proxmox.nodes)}
    mirror, orchestrator = (end for end in network.ends if end.name in ("mirror", "orchestrator"))

    for source, target in permutations(network.ends, 2):
        inside = network.zone(source.address), network.zone(target.address)
        if (
            inside[0] == inside[1]
            and source.name not in network.firewall.nics
            and target.name not in filtered
        ):
            continue  # Neither Proxmox nor the router stands between them.
        expected = network.table(source, target)
        if "proxmox" in source.parties and "proxmox" in target.parties:
            expected = {ANY} | MANAGEMENT
        elif "admin" in source.parties and "proxmox" in target.parties:
            expected |= MANAGEMENT
        elif source.name == "router" and not inside[1]:
            # Once masqueraded, the mirror's packets are the router's. Its own nftables tell them apart.
            expected = network.table(mirror, target) | network.table(orchestrator, target)
        assert network.open_ports(source, target) == expected, (source.name, target.name)


@pytest.fixture(scope="module")
def default():
    return Network(cluster())


def reached_from(network, name):
    (source,) = (end for end in network.ends if end.name == name)
    found = {end.name: network.open_ports(source, end) for end in network.ends if end != source}
    return {target: sorted(port for _, port in ports) for target, ports in found.items() if ports}


def test_a_worker_reaches_four_services_and_nothing_else(default):
    assert reached_from(default, "worker-02") == {
        "queue": [5671],
        "registry": [6514, 9000],
        "mirror": [123, 3141, 3142],
        **{f"ollama-0{n}": [11434] for n in (1, 2, 3)},
    }


def test_only_the_mirror_has_a_way_out_and_an_air_gap_closes_it(default):
    def leaving(network):
        return {
            name
            for name in network.firewall.nics
            if any(to[0].isdigit() for to in reached_from(network, name))
        }

    assert leaving(default) == {"mirror", "router"}
    assert leaving(Network(cluster(workers=1, network={"air_gapped": True}))) == set()


def test_no_guest_can_use_anothers_address(default):
    guests = [end for end in default.ends if end.name in default.firewall.nics and end.name != "router"]
    for source, target in permutations(guests, 2):
        for claimed in (end.address for end in default.ends if end != source):
            assert default.open_ports(source, target, claimed) == set()


def test_nobody_outside_can_pass_for_a_guest(default):
    (stranger,) = (end for end in default.ends if end.name == "203.0.113.7")
    inside = [end for end in default.ends if default.zone(end.address)]
    for claimed, target in permutations(inside, 2):
        assert default.open_ports(stranger, target, claimed.address) == set()


def test_proxmoxs_schema_takes_every_rule_and_set(pve):
    operators = [f"198.51.{n}.0/25" for n in range(64)]
    made = resources(
        cluster(name="eightlet", workers=1, operators=operators, proxmox={"trusted": ["10.99.0.0/24"]})
    )
    proxmox = connected(pve)
    pve.add_ct(4000, "router")
    sent = 0

    for name, one in made.items():
        if one.kind == "GroupLegacy":
            proxmox.do("post", "cluster/firewall/groups", {"group": one.inputs["name"]})
            path = f"cluster/firewall/groups/{one.inputs['name']}"
        else:
            path = {"router-rules": "nodes/pve1/lxc/4000", "datacenter-rules": "cluster"}.get(name)
            path = path and f"{path}/firewall/rules"
        for rule in one.inputs["rules"] if path else ():
            proxmox.do("post", path, rule)
            sent += 1
    assert sent > 100
    assert len(proxmox.get("nodes/pve1/lxc/4000/firewall/rules")) == len(made["router-rules"].inputs["rules"])
