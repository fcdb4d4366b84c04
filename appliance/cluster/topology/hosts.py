"""A cluster's hosts. A host's name, address and id follow from its role and number, and so never move."""

from collections.abc import Iterator
from ipaddress import IPv4Address
from typing import Literal

from appliance.cluster.topology.schema import FIRST_ADDRESS, Cluster, OllamaHost, Remote, Role, Size, Zone
from appliance.schema.base import Frozen

DOMAIN = "internal"
FLOWISE = f"flowise.{DOMAIN}"
"""A second name of `ui-gateway`. On a shared one, browsers would send Flowise their Open WebUI sessions."""
VM_USER = "deploy"
"""Containers are entered as root, since Proxmox gives only root their keys."""

GUEST_ZONES: tuple[Zone, ...] = ("control", "model", "sandbox")

_OLLAMA_IDS, _WORKER_IDS, _TEMPLATE_IDS = 20, 100, 200

# Cores, memory and disk in GiB, in the order in which the hosts start.
_DEFAULTS: dict[Role, tuple[int, float, int]] = {
    "router": (1, 0.5, 4),
    "mirror": (2, 2, 60),
    "registry": (2, 4, 200),
    "queue": (2, 2, 10),
    "vector": (2, 2, 20),
    "papers": (2, 4, 20),
    "ollama": (4, 32, 200),
    "orchestrator": (2, 4, 40),
    "ui-gateway": (2, 4, 30),
    "worker": (2, 4, 16),
}
_GATEWAY_ALONE = {"cores": 1, "memory_gb": 1, "disk_gb": 8}
_CONTAINERS: tuple[Role, ...] = (
    "mirror",
    "registry",
    "queue",
    "vector",
    "papers",
    "orchestrator",
    "ui-gateway",
)


class Host(Frozen):
    name: str
    role: Role
    kind: Literal["lxc", "vm"]
    zone: Zone
    address: IPv4Address
    """The router has this one in the control zone, and is the gateway of the other zones too."""
    node: str | None
    guest_id: int | None
    cores: int
    memory_gb: float
    disk_gb: int
    start_order: int
    ssh_user: str
    gpus: tuple[str, ...] = ()
    slots: int = 1
    adopted: bool = False
    """An existing machine: Proxmox does not know it, and its sizes are 0."""
    server: Remote | None = None
    """The site's own Ollama, for which this guest is the gateway."""
    needs_gpu: bool = False

    @property
    def fqdn(self) -> str:
        return f"{self.name}.{DOMAIN}"


def gateway_of(cluster: Cluster, zone: Zone) -> IPv4Address:
    return cluster.network.segment(zone).subnet.network_address + 1


def ssh_address(cluster: Cluster, host: Host) -> IPv4Address:
    """The router is entered from outside, since nothing reaches the zones before it is set up."""
    uplink = cluster.network.uplink
    return uplink.address.ip if host.role == "router" and uplink else host.address


def hosts(cluster: Cluster) -> tuple[Host, ...]:
    """Every host, in the order in which they start."""
    workers = (worker(cluster, number) for number in range(1, cluster.workers + 1))
    every = (*_containers(cluster), *_ollamas(cluster), *workers)
    return tuple(sorted(every, key=lambda host: host.start_order))


def hosts_of(cluster: Cluster, role: Role) -> tuple[Host, ...]:
    return tuple(host for host in hosts(cluster) if host.role == role)


def worker(cluster: Cluster, number: int) -> Host:
    """The worker with that number, whether or not the cluster has as many."""
    nodes = cluster.proxmox.nodes
    node = nodes[(number - 1) % len(nodes)].name
    return _guest(cluster, f"worker-{number:02}", "worker", "sandbox", number, _WORKER_IDS + number, node)


def template_ids(cluster: Cluster) -> dict[str, int]:
    """By node. Each has its own template, so that no clone crosses the network."""
    return {node.name: builder_id(cluster) + place for place, node in enumerate(cluster.proxmox.nodes, 1)}


def builder_id(cluster: Cluster) -> int:
    """Of the VM in which a template is prepared."""
    return cluster.proxmox.first_id + _TEMPLATE_IDS


def ollama_entries(cluster: Cluster) -> tuple[OllamaHost, ...]:
    """The file's Ollama hosts, or else one for each GPU."""
    return cluster.ollama or tuple(
        OllamaHost(node=node.name, gpus=(gpu,)) for node in cluster.proxmox.nodes for gpu in node.gpus
    )


def _containers(cluster: Cluster) -> Iterator[Host]:
    node = cluster.proxmox.nodes[0].name
    if cluster.network.router == "guest":
        router = _guest(cluster, "router", "router", "control", 0, 0, node)
        yield router.model_copy(update={"address": gateway_of(cluster, "control")})
    for number, role in enumerate(_CONTAINERS, 1):
        yield _guest(cluster, role, role, "control", number, number, node)


def _ollamas(cluster: Cluster) -> Iterator[Host]:
    for place, entry in enumerate(ollama_entries(cluster), 1):
        number, node = entry.number or place, entry.node or cluster.proxmox.nodes[0].name
        name = f"ollama-{number:02}"
        host = _guest(cluster, name, "ollama", "model", number, _OLLAMA_IDS + number, node, entry.size)
        needs_gpu = bool(entry.gpus or ((entry.adopt or entry.server) and not entry.cpu))
        host = host.model_copy(update={"gpus": entry.gpus, "slots": entry.slots, "needs_gpu": needs_gpu})
        if entry.server:
            size = _GATEWAY_ALONE | entry.size.model_dump(exclude_none=True)
            host = host.model_copy(update=size | {"server": entry.server})
        if entry.adopt:
            unknown = {"node": None, "guest_id": None, "cores": 0, "memory_gb": 0, "disk_gb": 0}
            given = {"address": entry.adopt, "ssh_user": entry.ssh_user or "root", "adopted": True}
            host = host.model_copy(update=unknown | given)
        yield host


def _guest(
    cluster: Cluster,
    name: str,
    role: Role,
    zone: Zone,
    number: int,
    id_offset: int,
    node: str,
    own: Size | None = None,
) -> Host:
    cores, memory_gb, disk_gb = _DEFAULTS[role]
    for size in filter(None, (cluster.sizes.get(role), own)):
        cores, memory_gb, disk_gb = size.cores or cores, size.memory_gb or memory_gb, size.disk_gb or disk_gb
    is_vm = role in ("ollama", "worker")
    return Host(
        name=name,
        role=role,
        kind="vm" if is_vm else "lxc",
        zone=zone,
        address=cluster.network.segment(zone).subnet.network_address + FIRST_ADDRESS + number,
        node=node,
        guest_id=cluster.proxmox.ids.get(name, cluster.proxmox.first_id + id_offset),
        cores=cores,
        memory_gb=memory_gb,
        disk_gb=disk_gb,
        start_order=list(_DEFAULTS).index(role) + 1,
        ssh_user=VM_USER if is_vm else "root",
    )
