"""fakepve, which checks each call against Proxmox's API schema, as a node fit for the example."""

import pytest
from fakepve import FakePve
from fakepve.server import ok

from appliance.cluster.proxmox import api, images, template
from appliance.cluster.proxmox.readiness import PRIVILEGES
from support.clusters import cluster

GIB = 1024**3
TOKEN = "appliance@pve!admin"


def card(address, group):
    return {"id": address, "class": "0x030000", "vendor": "0x10de", "device": "0x2684", "iommugroup": group}


def port(name, kind="bridge", cidr=None, **more):
    addressed = {"cidr": cidr, "address": cidr.partition("/")[0]} if cidr else {}
    return {"iface": name, "type": kind, **addressed, **more}


def add_node(pve, number):
    name = f"pve{number}"
    pve.add_node(name)
    pve.answers["/nodes/{node}/hardware/pci", name] = [card(f"0000:{n}1:00.0", n) for n in (0, 4, 8)]
    pve.answers["/nodes/{node}/network", name] = [
        port("eno1", "eth"),
        port("eno2", "eth"),
        port("vmbr0", bridge_ports="eno1", bridge_vlan_aware=1, bridge_vids="2-4094"),
        port("vmbr0.10", "vlan", f"10.10.0.{10 + number}/24"),
    ]


def add_template(pve, number=1, name=None):
    disk = {"scsi0": f"local-lvm:base-{4200 + number}-disk-0,backup=0,size=3G"}
    name = name or images.template_name(cluster())
    return pve.add_vm(4200 + number, name, node=f"pve{number}", template=True, config=disk)


def reaching(pve, **proxmox):
    """The `proxmox` section for a cluster on this server."""
    return {"endpoint": pve.url, **proxmox}


def connected(pve):
    return api.Proxmox(cluster(proxmox=reaching(pve)))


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


@pytest.fixture
def pve(request, monkeypatch, fakepve_cafile):
    """Its token has just the documented privileges. `answers` replace the made-up ones, by path and node."""
    monkeypatch.setattr(FakePve, "_upload", _upload)
    monkeypatch.setattr(FakePve, "_read_body", _unless_upload(FakePve._read_body))
    server = request.getfixturevalue("fakepve")
    server.answers, server.uploads, made_up = {("/cluster/mapping/pci", None): []}, {}, server.synthesise

    async def answer(match, method, info, user, values):
        known = server.answers.get((match.template, values.get("node")))
        return await made_up(match, method, info, user, values) if known is None else known

    server.synthesise = answer
    server.size = {"maxcpu": 32, "mem": 4 * GIB, "maxmem": 256 * GIB}
    server._node_stats = lambda online: server.size if online else {}
    server.storages["local"]["content"] += ",import"
    server.storages["local-lvm"]["avail"] = 2000 * GIB
    add_node(server, 1)
    server.apitokens[TOKEN] = "secret"
    server.grant("appliance@pve", "/", *PRIVILEGES)
    monkeypatch.setenv(api.TOKEN_VARIABLE, f"{TOKEN}=secret")
    monkeypatch.setenv("SSL_CERT_FILE", fakepve_cafile)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return server


def _unless_upload(read_body):
    async def read(self, request):
        return b"" if request.content_type == "multipart/form-data" else await read_body(self, request)

    return read


@pytest.fixture
def sealing(pve, monkeypatch):
    """Each VM that prepares an image powers off while the builder waits."""

    def power_off(seconds):
        pve.vm(4200).status = "stopped"

    monkeypatch.setattr(template, "sleep", power_off)
