"""fakepve, which checks each call against Proxmox's API schema, with the state that it does not keep itself.

That is a node's interfaces, the PCI mappings, and the disks that a change to a VM allocates.
"""

import asyncio
import copy
from contextlib import contextmanager

from fakepve import FakePve
from fakepve.lxc import format_size, parse_size
from fakepve.model import PveError
from fakepve.pytest_plugin import _Serving
from fakepve.qemu import DRIVE_KEY, join_drive, split_drive, with_mac
from fakepve.server import ok

GIB = 1024**3
NETWORK, PCI, MAPPINGS = "/nodes/{node}/network", "/nodes/{node}/hardware/pci", "/cluster/mapping/pci"

_VM = "/nodes/{node}/qemu/{vmid}"
_IMAGE_BYTES = 3 * GIB


@contextmanager
def serving(certificate, key):
    """On loopback, in a thread of its own."""
    running = _Serving(ProxmoxServer(), certificate, key)
    try:
        yield running.pve
    finally:
        running.stop()


class ProxmoxServer(FakePve):
    def __init__(self):
        super().__init__(host="127.0.0.1", port=0)
        self.answers = {(MAPPINGS, None): []}
        """By path and node. They replace the answers that fakepve would make up."""
        self.uploads = {}
        self.size = {"maxcpu": 32, "mem": 4 * GIB, "maxmem": 256 * GIB}
        self.after_change = lambda: None
        """Called after each request that is not a GET, one at a time, and before its reply."""
        self.max_requests = 100_000
        self._changing = asyncio.Lock()

    async def _answer(self, request, *rest):
        if request.method == "GET":
            return await super()._answer(request, *rest)
        async with self._changing:
            reply = await super()._answer(request, *rest)
            await asyncio.to_thread(self.after_change)
        return reply

    async def synthesise(self, match, method, info, user, values):
        if method != "GET" and (method, match.template) != ("PUT", NETWORK):
            raise PveError(501, f"this server would not keep {method} {match.template}")
        known = self.answers.get((match.template, values.get("node"))) if method == "GET" else None
        if known is not None and match.template == PCI:
            hidden = tuple(filter(None, values.get("pci-class-blacklist", "05;06;0b").split(";")))
            return [one for one in known if not one["class"].removeprefix("0x").startswith(hidden)]
        return await super().synthesise(match, method, info, user, values) if known is None else known

    def _node_stats(self, online):
        return self.size if online else {}

    async def _read_body(self, request):
        return b"" if request.content_type == "multipart/form-data" else await super()._read_body(request)

    async def _upload(self, request):
        """fakepve's own takes no disk image, though the schema does."""
        form = dict(await request.post())
        *fields, last = form
        assert last == "filename"
        self._verify(request, {key: form[key] for key in fields} | {"filename": form[last].filename})
        content = form[last].file.read()
        form[last].file.close()
        self.uploads[form[last].filename] = content
        self.store_file(request.match_info["storage"], form[last].filename, len(content), form["content"])
        return ok(None)

    def _register_stateful(self, router, prefixes):
        """The provider ends this path with a slash, which Proxmox ignores."""
        super()._register_stateful(router, prefixes)
        router.add_delete(f"{prefixes[0]}{_VM}/", self._stateful_handler(_VM, self._qm_destroy))

    def _routes_ours(self):
        return [
            ("POST", NETWORK, self._add_interface),
            ("DELETE", NETWORK + "/{iface}", self._drop_interface),
            ("POST", MAPPINGS, self._add_mapping),
            ("GET", MAPPINGS + "/{id}", self._mapping),
            ("DELETE", MAPPINGS + "/{id}", self._drop_mapping),
            ("PUT", _VM + "/resize", self._resize),
        ]

    async def _add_interface(self, values, user):
        listed = self.answers[NETWORK, values.pop("node")]
        if any(one["iface"] == values["iface"] for one in listed):
            raise PveError(400, "Parameter verification failed.", {"iface": "interface already exists"})
        if "cidr" in values:
            values["address"] = values["cidr"].partition("/")[0]
        listed.append(_stored(values))

    async def _drop_interface(self, values, user):
        listed = self.answers[NETWORK, values["node"]]
        listed[:] = [one for one in listed if one["iface"] != values["iface"]]

    async def _add_mapping(self, values, user):
        self.answers[MAPPINGS, None].append(_stored(values) | {"type": "pci"})

    async def _mapping(self, values, user):
        for one in self.answers[MAPPINGS, None]:
            if one["id"] == values["id"]:
                return one
        raise PveError(500, f"mapping '{values['id']}' does not exist")

    async def _drop_mapping(self, values, user):
        self.answers[MAPPINGS, None].remove(await self._mapping(values, user))

    async def _resize(self, values, user):
        vm = self.find(values["node"], values["vmid"])
        volume, options = split_drive(vm.config[values["disk"]])
        size = int(values["size"]) if values["size"].isdigit() else parse_size(values["size"])
        if size < parse_size(options["size"]):
            raise PveError(500, "shrinking disks is not supported")
        self._qm_volume(volume)["size"] = size
        vm.config[values["disk"]] = join_drive(volume, options | {"size": format_size(size)})
        return await self.task(vm.node, "resize", vm.vmid, user, lambda: asyncio.sleep(0))

    async def _fw_rule_get(self, scope, values, user):
        """Proxmox gives the position back as text, against its schema, and the provider relies on that."""
        return await super()._fw_rule_get(scope, values, user) | {"pos": str(values["pos"])}

    async def _lxc_create(self, user, values):
        """fakepve guesses the system from the template's name, even where it is given."""
        task = await super()._lxc_create(user, values)
        if container := self.ct(values["vmid"]):
            container.config["ostype"] = values["ostype"]
        return task

    async def _qm_clone(self, values, user):
        task = await super()._qm_clone(values, user)
        guests = self._fw()["guests"]
        if values["vmid"] in guests:
            guests[values["newid"]] = copy.deepcopy(guests[values["vmid"]])
        return task

    def _qm_new_drive(self, vmid, key, value, default):
        volume, options = split_drive(value)
        if volume.endswith(":cloudinit"):
            return f"{volume.partition(':')[0]}:vm-{vmid}-cloudinit,media=cdrom", []
        if options.pop("import-from", None):
            volume, _ = self._qm_alloc(volume.partition(":")[0], vmid, None, _IMAGE_BYTES)
            return join_drive(volume, options | {"size": format_size(_IMAGE_BYTES)}), [volume]
        return super()._qm_new_drive(vmid, key, value, default)

    async def _apply_config(self, vm, user, given):
        changes = {key: value for key, value in given.items() if key != "force"}
        if given.get("force"):
            self._qm_free(split_drive(vm.config[given["delete"]])[0])
        for key, value in changes.items():
            if DRIVE_KEY.match(key) and split_drive(value)[0] == "cdrom":
                # The node's own drive. Proxmox's schema does not mention this check.
                self.require(user, "/", "Sys.Console")
            elif DRIVE_KEY.match(key) and "-cloudinit" not in value:
                changes[key], _ = self._qm_new_drive(vm.vmid, key, value, None)
            elif key.startswith("net"):
                changes[key] = with_mac(value)
            elif key != "digest" and value.isdigit():
                changes[key] = int(value)
        await super()._apply_config(vm, user, changes)


def _stored(values):
    """Proxmox has no booleans."""
    return {key: int(value) if isinstance(value, bool) else value for key, value in values.items()}
