"""The flow table: all the traffic that a cluster allows. Every firewall and probe is derived from it."""

from collections.abc import Iterator
from ipaddress import IPv4Network, collapse_addresses
from typing import Literal, NamedTuple, get_args
from urllib.parse import urlsplit

from appliance.cluster.topology.hosts import hosts, hosts_of, ssh_address
from appliance.cluster.topology.schema import Cluster, Role
from appliance.schema.base import Frozen

Outsider = Literal[
    "admin",
    "operators",
    "proxmox",
    "site-dns",
    "site-time",
    "site-ollama",
    "site-proxy",
    "webhook",
    "internet",
]
Party = Role | Outsider
Protocol = Literal["tcp", "udp"]

ROLES: tuple[Role, ...] = get_args(Role)

PORTS = {
    "ssh": 22,
    "dns": 53,
    "http": 80,
    "time": 123,
    "https": 443,
    "pypi": 3141,
    "apt": 3142,
    "mlflow": 5000,
    "postgres": 5432,
    "amqp": 5671,
    "qdrant": 6333,
    "logs": 6514,
    "proxmox": 8006,
    "grobid": 8070,
    "api": 8470,
    "s3": 9000,
    "gateway": 11434,
    "winner": 11436,
}
OLLAMA_PORT = 11435
"""Where Ollama itself listens, on loopback. No flow leads there."""


class Rule(NamedTuple):
    """One row of the table: each member of `source` may connect to each member of `target`."""

    source: Party
    target: Party
    service: str
    port: int
    protocol: Protocol = "tcp"


class Flow(Frozen):
    """A rule for one pair. An end is a host's name, or an `Outsider`."""

    source: str
    target: str
    service: str
    port: int
    protocol: Protocol


def rules(cluster: Cluster) -> tuple[Rule, ...]:
    """The rows that apply to this cluster. They do not depend on the number of workers."""
    every = (*_table(cluster), *_way_out(cluster))
    parties = {party for rule in every for party in (rule.source, rule.target)}
    present = {party for party in parties if networks(cluster, party)}
    return tuple(
        rule
        for rule in dict.fromkeys(every)
        if rule.source != rule.target and {rule.source, rule.target} <= present
    )


def flows(cluster: Cluster) -> tuple[Flow, ...]:
    every = hosts(cluster)

    def names(party: Party) -> list[str]:
        return [host.name for host in every if host.role == party] if party in ROLES else [party]

    return tuple(
        Flow(source=source, target=target, service=rule.service, port=rule.port, protocol=rule.protocol)
        for rule in rules(cluster)
        for source in names(rule.source)
        for target in names(rule.target)
    )


def networks(cluster: Cluster, party: Party) -> tuple[IPv4Network, ...]:
    """The addresses that stand for a party in a firewall.

    Workers are their whole zone but for its gateway, so that a new worker changes no other host's rules.
    The internet is all that lies outside the zones, but for the nodes and the router itself.
    """
    network = cluster.network
    match party:
        case "operators":
            return tuple(collapse_addresses(cluster.operators))
        case "internet":
            ours = [*networks(cluster, "proxmox"), *networks(cluster, "router")]
            return _without(
                IPv4Network("0.0.0.0/0"), [*(one.subnet for one in network.zones.values()), *ours]
            )
        case "worker":
            subnet = network.sandbox.subnet
            return _without(subnet, [IPv4Network((subnet.network_address, 31))])
        case "admin":
            addresses = [cluster.admin.address]
        case "proxmox":
            addresses = [node.address for node in cluster.proxmox.nodes]
        case "site-dns":
            addresses = list(network.dns)
        case "site-time":
            addresses = list(network.time)
        case "site-ollama":
            addresses = [entry.server.address for entry in cluster.ollama if entry.server]
        case "site-proxy":
            addresses = [cluster.mirror.proxy.address] if cluster.mirror.proxy else []
        case "webhook":
            addresses = [cluster.webhook.address] if cluster.webhook else []
        case _:
            members = hosts_of(cluster, party)
            addresses = [one for host in members for one in (host.address, ssh_address(cluster, host))]
    return tuple(IPv4Network(address) for address in dict.fromkeys(addresses))


def _without(whole: IPv4Network, holes: list[IPv4Network]) -> tuple[IPv4Network, ...]:
    parts = [whole]
    for hole in holes:
        parts = [
            rest
            for part in parts
            for rest in (part.address_exclude(hole) if hole.subnet_of(part) else [part])
        ]
    return tuple(sorted(parts))


def _allow(source: Party, target: Party, *services: str) -> Iterator[Rule]:
    for service in services:
        yield Rule(source, target, service, PORTS[service], "udp" if service == "time" else "tcp")


def _table(cluster: Cluster) -> Iterator[Rule]:
    yield from _allow("admin", "proxmox", "proxmox", "ssh")
    for role in ROLES:
        yield from _allow("admin", role, "ssh")
        yield from _allow(role, "mirror", "apt", "pypi", "time")
        yield from _allow(role, "registry", "logs")

    people: tuple[Party, ...] = ("admin", "operators")
    for party in people:
        yield from _allow(party, "ui-gateway", "https")
        yield from _allow(party, "orchestrator", "api")
        yield from _allow(party, "registry", "s3", "mlflow")
    yield from _allow("ui-gateway", "orchestrator", "api", *["winner"] * bool(cluster.serve))

    yield from _allow("orchestrator", "queue", "amqp")
    yield from _allow("orchestrator", "registry", "postgres", "s3", "mlflow")
    yield from _allow("orchestrator", "ollama", "gateway")
    yield from _allow("orchestrator", "vector", "qdrant")
    yield from _allow("orchestrator", "papers", "grobid")
    if cluster.webhook:
        yield Rule("orchestrator", "webhook", "webhook", cluster.webhook.port)

    for server in filter(None, (entry.server for entry in cluster.ollama)):
        yield Rule("ollama", "site-ollama", "ollama", server.port)

    yield from _allow("worker", "queue", "amqp")
    yield from _allow("worker", "registry", "s3")
    yield from _allow("worker", "ollama", "gateway")

    if cluster.allow.workers_to_vector:
        yield from _allow("worker", "vector", "qdrant")
    if cluster.allow.workers_to_papers:
        yield from _allow("worker", "papers", "grobid")
    if cluster.allow.operators_to_models:
        yield from _allow("operators", "ollama", "gateway")


def _way_out(cluster: Cluster) -> Iterator[Rule]:
    if cluster.network.air_gapped:
        return
    mirror = cluster.mirror
    if mirror.proxy:
        yield Rule("mirror", "site-proxy", "proxy", mirror.proxy.port)
    else:
        yield from _allow("mirror", "internet", "http", "https")
        for url in filter(None, (mirror.apt_upstream, mirror.apt_security_upstream, mirror.pypi_upstream)):
            if (port := urlsplit(url).port) and port not in (PORTS["http"], PORTS["https"]):
                yield Rule("mirror", "internet", "upstream", port)
    yield from _allow("mirror", "site-dns", "dns")
    yield Rule("mirror", "site-dns", "dns", PORTS["dns"], "udp")
    yield from _allow("mirror", "site-time", "time")
