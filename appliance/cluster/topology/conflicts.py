"""Faults of `cluster.yaml` that lie between its keys. Each names the key to change."""

from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address, IPv4Network
from itertools import combinations

from appliance.cluster.topology.flows import PORTS
from appliance.cluster.topology.hosts import (
    GUEST_ZONES,
    Host,
    builder_id,
    gateway_of,
    hosts,
    ollama_entries,
    template_ids,
    worker,
)
from appliance.cluster.topology.schema import MAX_OLLAMA_HOSTS, MAX_WORKERS, Cluster, Zone
from appliance.schema.documents import near_miss
from appliance.schema.grant import full_name

_CONTAINERS = 7
_SMALLEST_VM_DISK_GB = 4
_FLAT = "If the nodes are in your own LAN, leave network.management out, as cluster.small.example.yaml does."


def conflicts(cluster: Cluster) -> list[str]:
    """Empty for a sound cluster."""
    # Hosts have addresses and ids only once these first checks pass.
    first = [*_zones(cluster), *_room(cluster), *_nodes(cluster), *_bridge(cluster), *_ollamas(cluster)]
    return first or [*_uplink(cluster), *_outsiders(cluster), *_ids(cluster), *_guests(cluster)]


def same_gpu(one: str, other: str) -> bool:
    """An address without a function stands for all the functions of its card."""
    return one.startswith(other) or other.startswith(one)


def _repeats(keyed: Iterable[tuple[str, object]], fix: str) -> Iterator[str]:
    seen: dict[object, str] = {}
    for key, value in keyed:
        if value in seen:
            yield f"{key}: {value} is also {seen[value]}. {fix}"
        seen.setdefault(value, key)


def _zones(cluster: Cluster) -> Iterator[str]:
    network = cluster.network
    for one, other in combinations(network.zones, 2):
        first, second = network.segment(one).subnet, network.segment(other).subnet
        if first.overlaps(second):
            yield (
                f"network.{other}.subnet: {second} overlaps network.{one}.subnet, {first}. "
                "Give each zone a subnet of its own."
            )
    vlans = [(f"network.{zone}.vlan", segment.vlan) for zone, segment in network.zones.items()]
    if network.uplink and network.uplink.vlan:
        vlans.append(("network.uplink.vlan", network.uplink.vlan))
    yield from _repeats(vlans, "Give each a VLAN of its own.")


def _room(cluster: Cluster) -> Iterator[str]:
    network, entries = cluster.network, ollama_entries(cluster)
    numbers = [entry.number or place for place, entry in enumerate(entries, 1) if not entry.adopt]
    needs: dict[Zone, int] = {"control": _CONTAINERS, "model": max([1, *numbers])}
    for zone, needed in needs.items():
        if (segment := network.segment(zone)).room < needed:
            yield (
                f"network.{zone}.subnet: {segment.subnet} has room for {segment.room} hosts, "
                f"and the zone needs {needed}. Use a larger subnet, such as a /24."
            )
    for key, count in (("workers", cluster.workers), ("max_workers", cluster.max_workers)):
        if count and count > network.sandbox.room:
            yield (
                f"{key}: network.sandbox.subnet, {network.sandbox.subnet}, has room for "
                f"{network.sandbox.room} workers, not {count}. Ask for fewer, or use a larger subnet."
            )
    if cluster.workers > cluster.worker_limit:
        yield (
            f"workers: {cluster.workers} is more than max_workers, {cluster.max_workers}. "
            "Ask for fewer, or raise max_workers."
        )


def _nodes(cluster: Cluster) -> Iterator[str]:
    nodes = {f"proxmox.nodes[{place}]": node for place, node in enumerate(cluster.proxmox.nodes)}
    yield from _repeats(((f"{key}.name", node.name) for key, node in nodes.items()), "List a node once.")
    yield from _repeats(((f"{key}.address", node.address) for key, node in nodes.items()), "Correct one.")
    management = cluster.network.management
    if cluster.proxmox.add_management_vlan and not management:
        yield "proxmox.add_management_vlan: there is no network.management. Add it, or leave this out."
    for key, node in nodes.items():
        if not management:
            for zone in (
                zone for zone in GUEST_ZONES if node.address in cluster.network.segment(zone).subnet
            ):
                yield f"{key}.address: {node.address} is in network.{zone}.subnet. Give the zone another."
        elif node.address not in management.subnet:
            yield (
                f"{key}.address: {node.address} is outside network.management.subnet, {management.subnet}. "
                f"Give the node's address there. {_FLAT}"
            )
        for one, other in combinations(node.gpus, 2):
            if same_gpu(one, other):
                yield f"{key}.gpus: {other} is listed twice. A GPU belongs to one VM, so list it once."
        if not node.trunk and any(other.trunk for other in nodes.values()):
            yield f"{key}.trunk: another node has a trunk, so each needs one. Name this node's free port."


def _bridge(cluster: Cluster) -> Iterator[str]:
    proxmox, uplink = cluster.proxmox, cluster.network.uplink
    shared = uplink and uplink.bridge in (None, proxmox.bridge)
    if proxmox.private_bridge:
        if len(proxmox.nodes) > 1 or proxmox.nodes[0].trunk or proxmox.add_management_vlan or not uplink:
            yield (
                "proxmox.private_bridge: nothing outside the node can reach such a bridge. It is for one "
                "node with the router guest, and with no trunk and no add_management_vlan."
            )
        elif shared:
            yield (
                f"network.uplink.bridge: {proxmox.bridge} is to have no port. Name the bridge of your LAN "
                "here, such as vmbr0, and give proxmox.bridge a new name."
            )
    elif uplink and shared and not uplink.vlan and not cluster.network.management:
        yield (
            f"proxmox.bridge: {proxmox.bridge} also carries your LAN, where any machine could tag frames for "
            "the zones. Give the zones a bridge of their own, as cluster.small.example.yaml does."
        )


def _ollamas(cluster: Cluster) -> Iterator[str]:
    count = len(ollama_entries(cluster))
    if not count:
        yield "ollama: there is no Ollama host. List a node's gpus, or write `ollama: [{}]` for one without."
    if count > MAX_OLLAMA_HOSTS:
        yield f"ollama: {count} GPUs would give over {MAX_OLLAMA_HOSTS} hosts. List hosts with several each."
    entries = {f"ollama[{place}]": entry for place, entry in enumerate(cluster.ollama)}
    numbers = ((f"{key}.number", entry.number or at) for at, (key, entry) in enumerate(entries.items(), 1))
    yield from _repeats(numbers, "Give each host a number of its own.")
    nodes = {node.name: node for node in cluster.proxmox.nodes}
    taken: list[tuple[str, str, str]] = []
    for key, entry in entries.items():
        name = entry.node or cluster.proxmox.nodes[0].name
        if entry.cpu and not (entry.adopt or entry.server):
            yield f"{key}.cpu: a guest that has no gpus runs on its CPU already. Leave cpu out."
        if entry.server and (entry.gpus or entry.adopt):
            yield f"{key}.server: that Ollama runs on a machine of your own. Leave gpus and adopt out."
        elif entry.adopt:
            for unused in sorted(entry.model_fields_set & {"node", "gpus", "size"}):
                yield f"{key}.{unused}: an adopted machine is not Proxmox's to build. Leave {unused} out."
        elif entry.ssh_user:
            yield f"{key}.ssh_user: only an adopted machine has a user of its own. Leave it out."
        elif name not in nodes:
            yield f'{key}.node: proxmox.nodes has no "{name}".{near_miss(name, nodes) or " Add it there."}'
        else:
            for gpu in entry.gpus:
                if not any(same_gpu(gpu, own) for own in nodes[name].gpus):
                    yield f"{key}.gpus: {gpu} is not among the gpus of {name}. List it under that node."
                for user in (user for user, node, used in taken if node == name and same_gpu(gpu, used)):
                    yield f"{key}.gpus: {gpu} is also in {user}.gpus. A GPU belongs to one VM."
                taken.append((key, name, gpu))


def _uplink(cluster: Cluster) -> Iterator[str]:
    network, uplink = cluster.network, cluster.network.uplink
    if not uplink:
        if network.router == "guest":
            yield "network.uplink: the router guest needs one. Add it, or set network.router to own."
    elif network.router == "own":
        yield "network.uplink: only the router guest has one. Leave it out, or set network.router to guest."
    else:
        subnet, address = uplink.address.network, uplink.address.ip
        yield from _outside(cluster, "network.uplink.address", subnet, network.zones)
        if uplink.gateway not in subnet or uplink.gateway == address:
            yield f"network.uplink.gateway: give the site's router, which is another address in {subnet}."
        if subnet.prefixlen < 31 and address in (subnet.network_address, subnet.broadcast_address):
            yield f"network.uplink.address: {address} is not a host's. Give a free address in {subnet}."
        nodes = (node.address for node in cluster.proxmox.nodes)
        if address in (cluster.admin.address, *nodes, *network.dns, *network.time):
            yield f"network.uplink.address: another host of this file has {address}. Give a free address."


def _outsiders(cluster: Cluster) -> Iterator[str]:
    admin = cluster.admin.address
    if any(node.address == admin for node in cluster.proxmox.nodes):
        yield f"admin.address: {admin} is a Proxmox node. Give the machine on which you run these commands."
    else:
        yield from _outside(cluster, "admin.address", admin, GUEST_ZONES)
    for place, subnet in enumerate(cluster.proxmox.trusted):
        yield from _outside(cluster, f"proxmox.trusted[{place}]", subnet, GUEST_ZONES)
    network = cluster.network
    lists: dict[str, Iterable[IPv4Address | IPv4Network]] = {
        "operators": cluster.operators,
        "network.dns": network.dns,
        "network.time": network.time,
    }
    remotes = {"webhook": cluster.webhook, "mirror.proxy": cluster.mirror.proxy}
    remotes |= {f"ollama[{place}].server": entry.server for place, entry in enumerate(cluster.ollama)}
    for key, remote in remotes.items():
        if remote:
            yield from _outside(cluster, f"{key}.address", remote.address, network.zones)
    if (proxy := cluster.mirror.proxy) and network.air_gapped:
        yield "mirror.proxy: an air-gapped mirror has no way out. Leave the proxy out."
    elif proxy and not proxy.url.startswith("http:"):
        yield "mirror.proxy.url: the mirror reaches a proxy by plain HTTP, also for https. Write http://HOST:PORT."
    for key, members in lists.items():
        for place, member in enumerate(members):
            yield from _outside(cluster, f"{key}[{place}]", member, network.zones)


def _outside(
    cluster: Cluster, key: str, value: IPv4Address | IPv4Network, zones: Iterable[Zone]
) -> Iterator[str]:
    inside = [zone for zone in zones if IPv4Network(value).overlaps(cluster.network.segment(zone).subnet)]
    if inside == ["management"]:
        yield (
            f"{key}: {value} overlaps network.management.subnet, which is for Proxmox alone. "
            f"Give one outside it. {_FLAT}"
        )
    elif inside:
        zone = next(zone for zone in inside if zone != "management")
        yield (
            f"{key}: {value} overlaps network.{zone}.subnet, which is for the cluster's guests alone. "
            "Give one outside the zones, or move the zone."
        )
    elif isinstance(value, IPv4Address) and any(value == node.address for node in cluster.proxmox.nodes):
        yield f"{key}: {value} is a Proxmox node, which no guest may reach. Give another machine."


def _with_future_workers(cluster: Cluster) -> list[Host]:
    later = range(cluster.workers + 1, min(MAX_WORKERS, cluster.network.sandbox.room) + 1)
    return [*hosts(cluster), *(worker(cluster, number) for number in later)]


def _ids(cluster: Cluster) -> Iterator[str]:
    ids = {host.name: host.guest_id for host in _with_future_workers(cluster) if host.guest_id}
    templates = dict.fromkeys([builder_id(cluster), *template_ids(cluster).values()], "a template")
    for name, guest_id in cluster.proxmox.ids.items():
        if name not in ids:
            yield f"proxmox.ids.{name}: there is no such guest.{near_miss(name, ids) or ' Leave it out.'}"
        elif other := ({own: host for host, own in ids.items() if host != name} | templates).get(guest_id):
            yield f"proxmox.ids.{name}: {guest_id} is also the id of {other}. Give each guest its own."


def _guests(cluster: Cluster) -> Iterator[str]:
    every, subnet = hosts(cluster), cluster.network.model.subnet
    taken = {host.address: host.name for host in every if not host.adopted}
    taken |= {gateway_of(cluster, "model"): "the gateway", subnet[0]: "the subnet", subnet[-1]: "broadcast"}
    for place, entry in enumerate(cluster.ollama):
        key = f"ollama[{place}]"
        if entry.adopt and entry.adopt not in subnet:
            yield f"{key}.adopt: {entry.adopt} is outside network.model.subnet, {subnet}. Move it there."
        elif entry.adopt in taken:
            yield f"{key}.adopt: {entry.adopt} is the address of {taken[entry.adopt]}. Give it another."
        elif entry.adopt:
            taken[entry.adopt] = key
    sizes = [(f"sizes.{role}", size) for role, size in cluster.sizes.items() if role in ("ollama", "worker")]
    sizes += [(f"ollama[{place}].size", entry.size) for place, entry in enumerate(cluster.ollama)]
    for key, size in sizes:
        if size.disk_gb and size.disk_gb < _SMALLEST_VM_DISK_GB:
            yield f"{key}.disk_gb: the image does not fit. Give a VM at least {_SMALLEST_VM_DISK_GB}."
    if cluster.grobid_port == PORTS["grobid"]:
        yield f"grobid_port: the TLS proxy takes {cluster.grobid_port}. Move GROBID to another, such as 8072."
    names = (full_name(model.name) for model in cluster.models)
    yield from _repeats(((f"models[{at}].name", name) for at, name in enumerate(names)), "List it once.")
