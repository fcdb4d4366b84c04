"""Putting the guests' images on the nodes: the containers' template, and each node's VM template."""

import io
from collections.abc import Callable
from pathlib import Path
from time import monotonic, sleep
from typing import IO, Any
from urllib.parse import quote

from appliance.cluster.proxmox import images
from appliance.cluster.proxmox.api import Guest, Proxmox
from appliance.cluster.topology.hosts import Host, builder_id, template_ids
from appliance.cluster.topology.schema import Cluster
from appliance.schema.base import Frozen
from appliance.schema.errors import ApplianceError, BadInput
from appliance.system.files import file_digest

_SEAL_SECONDS = 900
_DISK_OPTIONS = "discard=on,iothread=1,backup=0,replicate=0"
"""As infra/ sets them."""

# A clone starts with its template's firewall, and so is shut until Pulumi gives it rules.
_SHUT = {"enable": 1, "policy_in": "DROP", "policy_out": "DROP", "dhcp": 0, "ndp": 0, "ipfilter": 1}


class Template(Frozen):
    node: str
    guest_id: int
    name: str
    built: bool
    """False where this version was there already."""


def build(cluster: Cluster, say: Callable[[str], None], folder: Path | None = None) -> list[Template]:
    """Bring each node to the present version. The nodes download the images, unless `folder` holds them."""
    proxmox, (disk, container) = Proxmox(cluster), images.sources()
    if folder:
        for source in (disk, container):
            _check_file(folder / source.file_name, source)
    ids, name, guests = template_ids(cluster), images.template_name(cluster), proxmox.guests()
    for guest in filter(None, map(guests.get, (builder_id(cluster), *ids.values()))):
        if not is_template_of(cluster, guest):
            raise BadInput(f"The id {guest.id} is that of {guest.name}. Set another proxmox.first_id.")
    if leftover := guests.get(builder_id(cluster)):
        _destroy(proxmox, leftover.path)

    _fetch(proxmox, cluster.proxmox.nodes[0].name, container, folder, say)
    done = []
    for node, guest_id in ids.items():
        old = guests.get(guest_id)
        current = bool(old and old.template and (old.name, old.node) == (name, node))
        if not current:
            _fetch(proxmox, node, disk, folder, say)
            say(f"Preparing {name} on {node}.")
            _publish(proxmox, node, _prepare(proxmox, node, disk), old)
        done.append(Template(node=node, guest_id=guest_id, name=name, built=not current))
    return done


def is_template_of(cluster: Cluster, guest: Guest) -> bool:
    """Of any version, finished or not."""
    return guest.kind == "qemu" and guest.name.startswith(f"{cluster.name}-template-")


def stored(proxmox: Proxmox, node: str, volume: str) -> bool:
    storage, _, name = volume.partition(":")
    listed = proxmox.get(f"nodes/{node}/storage/{storage}/content", content=name.partition("/")[0])
    return any(one["volid"] == volume for one in listed)


def require(cluster: Cluster, guests: dict[int, Guest], node: str) -> Guest:
    found = guests.get(template_ids(cluster).get(node, 0))
    if not (found and found.template and found.node == node and is_template_of(cluster, found)):
        raise BadInput(f"{node} has no template of this cluster. Run `appliance cluster template`.")
    return found


def reimage(proxmox: Proxmox, host: Host, guest: Guest, template: Guest) -> None:
    """Give a VM a fresh copy of the template's disk.

    The VM itself stays, and with it its firewall and Pulumi's record of it.
    """
    cluster = proxmox.cluster
    clean = proxmox.get(f"{template.path}/config")["scsi0"].partition(",")[0]
    proxmox.stop(guest.path)
    if "scsi0" in proxmox.get(f"{guest.path}/config"):
        proxmox.do("post", f"{guest.path}/config", {"delete": "scsi0", "force": 1})
    settings = {
        "scsi0": f"{cluster.proxmox.storage}:0,import-from={clean},{_DISK_OPTIONS}",
        "boot": "order=scsi0",
        "sshkeys": quote("\n".join(cluster.admin.ssh_keys), safe=""),
    }
    proxmox.do("post", f"{guest.path}/config", settings)
    proxmox.do("put", f"{guest.path}/resize", {"disk": "scsi0", "size": f"{host.disk_gb}G"})
    proxmox.do("post", f"{guest.path}/status/start")


def _check_file(path: Path, source: images.Source) -> None:
    if not path.is_file():
        raise BadInput(f"{path} is missing. Fetch it from {source.url}.")
    if file_digest(path, "sha512") != source.sha512:
        raise BadInput(f"{path} fails its checksum. Fetch it again from {source.url}.")


def _fetch(
    proxmox: Proxmox, node: str, source: images.Source, folder: Path | None, say: Callable[[str], None]
) -> None:
    if stored(proxmox, node, source.volume(proxmox.cluster)):
        return
    say(f"Putting {source.file_name} on {node}.")
    checked = {"content": source.content, "checksum-algorithm": "sha512", "checksum": source.sha512}
    if folder:
        with io.FileIO(folder / source.file_name) as file:
            _upload(proxmox, node, source.stored_name, file, checked)
    else:
        path = f"nodes/{node}/storage/{proxmox.cluster.proxmox.image_storage}/download-url"
        proxmox.do("post", path, checked | {"url": source.url, "filename": source.stored_name})


def _upload(proxmox: Proxmox, node: str, name: str, file: IO[bytes], values: dict[str, Any]) -> None:
    # proxmoxer sends a file under the name of its object, and Proxmox wants the file last.
    setattr(file, "name", name)  # noqa: B010
    path = f"nodes/{node}/storage/{proxmox.cluster.proxmox.image_storage}/upload"
    proxmox.do("post", path, values | {"filename": file})


def _prepare(proxmox: Proxmox, node: str, disk: images.Source) -> str:
    """Boot Debian's image once, with no network. Returns the path of the stopped VM."""
    cluster, name = proxmox.cluster, images.template_name(proxmox.cluster)
    disc, guest_id = f"{cluster.proxmox.image_storage}:iso/{name}.iso", builder_id(cluster)
    if not stored(proxmox, node, disc):
        _upload(proxmox, node, f"{name}.iso", io.BytesIO(images.build_disc()), {"content": "iso"})
    machine = {
        "vmid": guest_id,
        "name": f"{name}-build",
        "tags": cluster.name,
        "ostype": "l26",
        "machine": "q35",
        "cpu": "host",
        "memory": 1024,
        "serial0": "socket",
        "vga": "serial0",
        "scsihw": "virtio-scsi-single",
        "scsi0": f"{cluster.proxmox.storage}:0,import-from={disk.volume(cluster)},backup=0",
        "scsi2": f"{disc},media=cdrom",
        "boot": "order=scsi0",
    }
    path, deadline = f"nodes/{node}/qemu/{guest_id}", monotonic() + _SEAL_SECONDS
    proxmox.do("post", f"nodes/{node}/qemu", machine)
    proxmox.do("post", f"{path}/status/start")
    while proxmox.running(path):
        if monotonic() > deadline:
            raise ApplianceError(
                f"The image has not prepared itself in {_SEAL_SECONDS // 60} minutes. "
                f"`qm terminal {guest_id}` on {node} shows its console. Running this again starts afresh."
            )
        sleep(2)
    proxmox.do("post", f"{path}/config", {"delete": "scsi2"})
    return path


def _publish(proxmox: Proxmox, node: str, builder: str, old: Guest | None) -> None:
    """The old template goes only now. Its clones are full copies, and do not need it."""
    cluster = proxmox.cluster
    guest_id = template_ids(cluster)[node]
    if old:
        _destroy(proxmox, old.path)
    proxmox.do(
        "post", f"{builder}/clone", {"newid": guest_id, "name": images.template_name(cluster), "full": 1}
    )
    proxmox.do("put", f"nodes/{node}/qemu/{guest_id}/firewall/options", _SHUT)
    proxmox.do("post", f"nodes/{node}/qemu/{guest_id}/template")
    _destroy(proxmox, builder)


def _destroy(proxmox: Proxmox, path: str) -> None:
    proxmox.stop(path)
    proxmox.do("delete", path, {"purge": 1})
