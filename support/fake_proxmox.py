"""A Proxmox server as a node that is fit for the example."""

import pytest
from fakepve.certs import make_cert

from appliance.cluster.proxmox import api, images, template
from appliance.cluster.proxmox.readiness import PRIVILEGES
from support.clusters import cluster
from support.proxmox_server import GIB, NETWORK, PCI, serving

TOKEN = "appliance@pve!admin"


def card(address, group, **changes):
    """An RTX 4090, unless changed."""
    ids = {"vendor": "0x10de", "device": "0x2684", "subsystem_vendor": "0x1043", "subsystem_device": "0x889d"}
    return {"id": address, "class": "0x030000", **ids, "iommugroup": group} | changes


def port(name, kind="bridge", cidr=None, **more):
    addressed = {"cidr": cidr, "address": cidr.partition("/")[0]} if cidr else {}
    return {"iface": name, "type": kind, **addressed, **more}


def add_node(pve, number):
    name = f"pve{number}"
    pve.add_node(name)
    pve.answers[PCI, name] = [card(f"0000:{n}1:00.0", n) for n in (0, 4, 8)]
    pve.answers[NETWORK, name] = [
        port("eno1", "eth"),
        port("eno2", "eth"),
        port("vmbr0", bridge_ports="eno1", bridge_vlan_aware=1, bridge_vids="2-4094"),
        port("vmbr0.10", "vlan", f"10.10.0.{10 + number}/24"),
    ]


def install_small_node(pve):
    """In place of the others: one GPU, 48 GiB, and what the installer makes of one port and a 500 GB disk."""
    pve.nodes = {"pve": {"online": True}}
    pve.size = {"maxcpu": 8, "mem": 3 * GIB, "maxmem": 47 * GIB}
    pve.storages["local-lvm"]["avail"] = 337 * GIB
    pve.answers[PCI, "pve"] = [card("0000:01:00.0", 14)]
    pve.answers[NETWORK, "pve"] = [
        port("eno1", "eth"),
        port("vmbr0", cidr="192.168.1.5/24", bridge_ports="eno1"),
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


def admit(server, certificate):
    """Gives a token just the documented privileges, and returns the variables with which to use it."""
    server.storages["local"]["content"] += ",import"
    server.storages["local-lvm"]["avail"] = 2000 * GIB
    server.apitokens[TOKEN] = "secret"
    server.grant("appliance@pve", "/", *PRIVILEGES)
    return {api.TOKEN_VARIABLE: f"{TOKEN}=secret", "SSL_CERT_FILE": certificate, "no_proxy": "127.0.0.1"}


@pytest.fixture(scope="session")
def pve_certificate(tmp_path_factory):
    """Its file and its key's."""
    return make_cert(str(tmp_path_factory.mktemp("pve")))[:2]


@pytest.fixture
def pve(monkeypatch, pve_certificate):
    with serving(*pve_certificate) as server:
        add_node(server, 1)
        for name, value in admit(server, pve_certificate[0]).items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def sealing(pve, monkeypatch):
    """Each VM that prepares an image powers off while the builder waits."""

    def power_off(seconds):
        pve.vm(4200).status = "stopped"

    monkeypatch.setattr(template, "sleep", power_off)
