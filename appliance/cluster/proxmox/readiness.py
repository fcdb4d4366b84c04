"""Checks that Proxmox has what the cluster needs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from appliance.cluster.proxmox import images, passthrough, template
from appliance.cluster.proxmox.survey import Obstacle, Survey, settings
from appliance.cluster.topology.conflicts import same_gpu
from appliance.cluster.topology.hosts import GUEST_ZONES, builder_id, hosts, template_ids
from appliance.cluster.topology.schema import Node

OLDEST = (8, 4)
"""The first release that downloads a disk image for import."""

PRIVILEGES = (
    *("Datastore.AllocateSpace", "Datastore.AllocateTemplate", "Datastore.Audit"),
    *("Mapping.Audit", "Mapping.Modify", "Mapping.Use", "Pool.Allocate", "Pool.Audit"),
    *("SDN.Audit", "SDN.Use", "Sys.Audit", "Sys.Modify"),
    *("VM.Allocate", "VM.Audit", "VM.Clone", "VM.PowerMgmt"),
    *("VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Cloudinit", "VM.Config.Disk", "VM.Config.HWType"),
    *("VM.Config.Memory", "VM.Config.Network", "VM.Config.Options"),
)

_GIB = 1024**3
_THIN = ("lvmthin", "zfspool", "rbd", "dir", "nfs", "cifs", "btrfs")


def version(survey: Survey) -> Iterator[Obstacle]:
    found = survey.get("version")["version"]
    if tuple(map(int, re.findall(r"\d+", found)[:2])) < OLDEST:
        yield Obstacle(f"Proxmox is {found}.", f"Upgrade to {OLDEST[0]}.{OLDEST[1]} or later.")


def privileges(survey: Survey) -> Iterator[Obstacle]:
    held = survey.proxmox.get("access/permissions", path="/").get("/", {})
    if missing := [name for name in PRIVILEGES if not held.get(name)]:
        yield Obstacle(
            f"The token lacks {', '.join(missing)} on / and below.",
            f'On a node: pveum role add Appliance --privs "{" ".join(PRIVILEGES)}"; '
            f"pveum acl modify / --users {survey.proxmox.user} --roles Appliance. "
            "The token must have been made with --privsep 0.",
        )


def nodes(survey: Survey) -> Iterator[Obstacle]:
    if any(one["type"] == "cluster" and not one.get("quorate") for one in survey.get("cluster/status")):
        yield Obstacle("Proxmox's cluster has no quorum.", "Bring its missing nodes back.")
    known = [one["node"] for one in survey.get("nodes")]
    for place, node in enumerate(survey.cluster.proxmox.nodes):
        if node.name not in known:
            fix = f"Set proxmox.nodes[{place}].name to one of {', '.join(known)}."
            yield Obstacle(f"Proxmox has no node {node.name}.", fix)
        elif node.name not in survey.online:
            yield Obstacle(f"{node.name} is offline.", "Start it.")
        elif not survey.cluster.proxmox.add_management_vlan and not any(
            one.get("address") == str(node.address) for one in survey.interfaces(node.name).values()
        ):
            other = ", or set proxmox.add_management_vlan" if survey.cluster.network.management else ""
            fix = f"Correct proxmox.nodes[{place}].address{other}."
            yield Obstacle(f"{node.name} does not have the address {node.address}.", fix)


def storage(survey: Survey) -> Iterator[Obstacle]:
    proxmox = survey.cluster.proxmox
    for node in survey.nodes:
        found, first = _storages(survey, node), node == proxmox.nodes[0]
        for key, name, needed in (
            ("storage", proxmox.storage, ["images", *["rootdir"] * first]),
            ("image_storage", proxmox.image_storage, ["import", "iso", *["vztmpl"] * first]),
        ):
            held = found[name]["content"].split(",") if name in found else None
            if held is None:
                fix = f"Set proxmox.{key} to one of {', '.join(found)}."
                yield Obstacle(f"{node.name} has no active storage {name}.", fix)
            elif missing := [content for content in needed if content not in held]:
                fix = f"On a node: pvesm set {name} --content {','.join(held + missing)}"
                yield Obstacle(f"The storage {name} does not take {' or '.join(missing)}.", fix)


def bridge(survey: Survey) -> Iterator[Obstacle]:
    cluster, uplink = survey.cluster, survey.cluster.network.uplink
    name = cluster.proxmox.bridge
    for node in survey.nodes:
        interfaces = survey.interfaces(node.name)
        if node.trunk or cluster.proxmox.private_bridge:
            yield from _new_bridge(survey, node, interfaces)
        elif name not in interfaces:
            yield Obstacle(f"{node.name} has no bridge {name}.", "Correct proxmox.bridge, or name a trunk.")
        elif interfaces[name]["type"] == "bridge" and not interfaces[name].get("bridge_vlan_aware"):
            fix = f"Tick VLAN aware under {node.name}, Network, {name}, and apply it."
            yield Obstacle(f"{name} on {node.name} is not VLAN aware.", fix)
        else:
            allowed = re.findall(r"(\d+)(?:-(\d+))?", interfaces[name].get("bridge_vids", "2-4094"))
            for vlan in (cluster.network.segment(zone).vlan for zone in GUEST_ZONES):
                if not any(int(low) <= vlan <= int(high or low) for low, high in allowed):
                    fix = "Add it to the bridge's VLAN IDs."
                    yield Obstacle(f"{name} on {node.name} does not carry VLAN {vlan}.", fix)
        if uplink and node == cluster.proxmox.nodes[0] and uplink.bridge not in (None, name, *interfaces):
            yield Obstacle(f"{node.name} has no bridge {uplink.bridge}.", "Correct network.uplink.bridge.")


def _new_bridge(survey: Survey, node: Node, interfaces: dict[str, dict[str, Any]]) -> Iterator[Obstacle]:
    name = survey.cluster.proxmox.bridge
    if name in interfaces:
        if not interfaces[name].get("comments", "").startswith(f"{survey.cluster.name}:"):
            fix = "Give proxmox.bridge a new name. To use that bridge, leave trunk and private_bridge out."
            yield Obstacle(f"{node.name} already has a bridge {name}.", fix)
    elif not node.trunk:
        return
    elif node.trunk not in interfaces:
        yield Obstacle(f"{node.name} has no port {node.trunk}.", f"Its ports are {', '.join(interfaces)}.")
    elif interfaces[node.trunk].get("address") or any(
        node.trunk in f"{one.get('bridge_ports', '')} {one.get('slaves', '')}".split()
        for one in interfaces.values()
    ):
        yield Obstacle(f"{node.trunk} on {node.name} is in use.", "Name a free port as the node's trunk.")


def gpus(survey: Survey) -> Iterator[Obstacle]:
    for node in survey.nodes:
        wanted = {gpu: host.name for host in survey.hosts_on(node) for gpu in host.gpus}
        if wanted:
            # By default Proxmox leaves some classes out, though it takes them from the node too.
            listed = survey.proxmox.get(f"nodes/{node.name}/hardware/pci", **{"pci-class-blacklist": ""})
            yield from passthrough.obstacles(node.name, wanted, [_device(one) for one in listed])
        for name, address in _passed_through(survey, node) if wanted else ():
            for gpu in (gpu for gpu in wanted if same_gpu(gpu, address)):
                yield Obstacle(f"{gpu} on {node.name} belongs to {name}.", "Take it from that VM.")


def _device(listed: dict[str, Any]) -> passthrough.Device:
    fields = (listed[key] for key in ("id", "class", "vendor", "device", "iommugroup"))
    return passthrough.Device._make((*fields, listed.get("device_name", "")))


def _passed_through(survey: Survey, node: Node) -> Iterator[tuple[str, str]]:
    mapped: dict[str | None, list[str]] = defaultdict(list)
    for mapping in survey.get("cluster/mapping/pci"):
        for entry in map(settings, mapping["map"]):
            if entry.get("node") == node.name:
                mapped[mapping["id"]] += entry["path"].split(";")
    for guest in (guest for guest in survey.strangers if guest.node == node.name):
        for device in survey.devices(guest, "hostpci"):
            direct = device.get("") or device.get("host")
            for address in direct.split(";") if direct else mapped[device.get("mapping")]:
                yield guest.name, address if address.count(":") == 2 else f"0000:{address}"


def ids(survey: Survey) -> Iterator[Obstacle]:
    cluster = survey.cluster
    for host in hosts(cluster):
        if (guest := survey.guests.get(host.guest_id or 0)) and not guest.stands_for(host):
            fix = f"Set another proxmox.first_id, or proxmox.ids.{host.name}."
            yield Obstacle(f"The id of {host.name}, {guest.id}, is that of {guest.name}.", fix)
    for guest in filter(None, map(survey.guests.get, (builder_id(cluster), *template_ids(cluster).values()))):
        if not template.is_template_of(cluster, guest):
            fix = "Set another proxmox.first_id."
            yield Obstacle(f"A template's id, {guest.id}, is that of {guest.name}.", fix)


def capacity(survey: Survey) -> Iterator[Obstacle]:
    name, shared_need = survey.cluster.proxmox.storage, 0
    for node in survey.nodes:
        own, facts = survey.hosts_on(node), survey.online[node.name]
        for host in (host for host in own if host.cores > facts["maxcpu"]):
            fix = f"Lower the cores of {host.role} under sizes."
            yield Obstacle(
                f"{host.name} wants {host.cores} cores, and {node.name} has {facts['maxcpu']}.", fix
            )
        memory = sum(
            host.memory_gb for host in own if not ((guest := survey.guest_of(host)) and guest.running)
        )
        if memory > (free := (facts["maxmem"] - facts["mem"]) / _GIB):
            problem = f"{node.name} has {free:.0f} GiB of memory free, and needs {memory:g} more."
            yield Obstacle(problem, "Lower memory_gb under sizes, or ask for fewer workers.")
        if store := _storages(survey, node).get(name):
            disk = sum(host.disk_gb for host in own if not survey.guest_of(host))
            if store.get("shared"):
                disk = shared_need = shared_need + disk
            if disk > (free := store.get("avail", 0) / _GIB):
                thin = store["type"] in _THIN
                problem = f"{name} on {node.name} has {free:.0f} GiB free, and the disks can grow to {disk}."
                yield Obstacle(problem, "Lower disk_gb under sizes, or add space.", fatal=not thin)


def templates(survey: Survey) -> Iterator[Obstacle]:
    cluster = survey.cluster
    for node in survey.nodes:
        guest = survey.guests.get(template_ids(cluster)[node.name])
        ready = (
            guest
            and guest.template
            and (guest.name, guest.node) == (images.template_name(cluster), node.name)
        )
        if ready and node == cluster.proxmox.nodes[0]:
            ready = template.stored(survey.proxmox, node.name, images.sources()[1].volume(cluster))
        if not ready:
            fix = "Run `appliance cluster template` before `pulumi up`."
            yield Obstacle(f"{node.name} lacks the present images.", fix, fatal=False)


def _storages(survey: Survey, node: Node) -> dict[str, dict[str, Any]]:
    return {one["storage"]: one for one in survey.get(f"nodes/{node.name}/storage") if one.get("active")}
