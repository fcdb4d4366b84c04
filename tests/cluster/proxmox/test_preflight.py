import json
import re
from ipaddress import IPv4Address

import pytest
from typer.testing import CliRunner

from appliance.cli.cluster import app
from appliance.cluster.packaging.versions import versions
from appliance.cluster.proxmox import api, images, passthrough, safety
from appliance.cluster.proxmox.preflight import preflight
from appliance.cluster.proxmox.readiness import PRIVILEGES
from appliance.schema.errors import ApplianceError, BadInput
from appliance.system.assets import asset
from support.clusters import EXAMPLE, SMALL, cluster, nodes, written
from support.fake_proxmox import add_node, add_template, card, connected, install_small_node, port, reaching
from support.proxmox_server import GIB

NETWORK, PCI = ("/nodes/{node}/network", "pve1"), ("/nodes/{node}/hardware/pci", "pve1")
OWN_ADDRESS = safety.own_address


@pytest.fixture
def host(pve, monkeypatch):
    """A node that is ready, seen from the admin host."""
    monkeypatch.setattr(safety, "own_address", lambda _: IPv4Address("192.168.1.10"))
    add_template(pve)
    pve.store_file("local", images.sources()[1].stored_name, 1, "vztmpl")
    return pve


def findings(host, proxmox=None, network=None, **changes):
    network = {"uplink": {"vlan": 5}} | (network or {})
    checks = preflight(cluster(proxmox=reaching(host, **proxmox or {}), network=network, **changes))
    return "\n".join(f"{c.status} {c.name}: {c.problem} {c.fix}" for c in checks if c.status != "ok")


def only(pattern, found):
    assert re.fullmatch(pattern + ".*", found), found


def test_a_ready_host_passes_and_is_only_read(host):
    assert findings(host) == ""
    assert {method for method, _, _ in host.requests} == {"GET"}


def test_a_host_that_already_runs_the_cluster_passes(host):
    host.size["mem"] = 150 * GIB
    for number in (1, 2, 3):
        config = {
            "tags": "mas;ollama",
            "hostpci0": "0000:01:00",
            "net0": "virtio,bridge=vmbr0,tag=30,firewall=1",
        }
        host.add_vm(4020 + number, f"ollama-0{number}", status="running", config=config)
    proxmox = connected(host)
    proxmox.do("post", "cluster/firewall/rules", {"type": "in", "action": "ACCEPT", "comment": "mas: admin"})
    only("failed firewall: .* destroyed stack", findings(host))
    proxmox.do("post", "cluster/firewall/ipset", {"name": "management", "comment": "mas: the admin host"})
    proxmox.do("put", "cluster/firewall/options", {"enable": 1})

    assert findings(host) == ""


def _stranger(host, vmid=100, **config):
    host.add_vm(vmid, "files", config=config)


def _mapped(host):
    entry = "node=pve1,path=0000:41:00.0,id=10de:2684"
    host.answers["/cluster/mapping/pci", None] = [{"id": "gpu", "map": [entry]}]
    _stranger(host, hostpci0="mapping=gpu")


def _dormant_guest_firewall(host):
    _stranger(host, net0="virtio,bridge=vmbr0,tag=7,firewall=1")
    connected(host).do("put", "nodes/pve1/qemu/100/firewall/options", {"enable": 1})


def _guest_behind_its_node(host):
    host.answers[NETWORK].append(port("vmbr9", cidr="172.30.0.1/24"))
    _stranger(host, net0="virtio,bridge=vmbr9")


def _beside_the_gpu(pci_class, name):
    neighbour = card("0000:02:00.0", 0, device_name=name) | {"class": pci_class}
    return lambda host: host.answers[PCI].append(neighbour)


def _first_gpu(vendor, device, name=""):
    return lambda host: host.answers[PCI][0].update(vendor=vendor, device=device, device_name=name)


def _post(path, **values):
    return lambda host: connected(host).do("post", path, values)


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda h: setattr(h, "version", "8.2.7"), "failed version: Proxmox is 8.2.7. Upgrade to 8.4"),
        (lambda h: setattr(h, "quorate", False), "failed nodes: .* no quorum"),
        (lambda h: h.nodes["pve1"].update(online=False), "failed nodes: pve1 is offline"),
        (lambda h: h.answers[NETWORK].pop(), "failed nodes: .* 10.10.0.11. .* proxmox.add_management_vlan"),
        (
            lambda h: h.acl["appliance@pve"][0][1].remove("SDN.Use"),
            "failed privileges: The token lacks SDN.Use on .* pveum role add",
        ),
        (
            lambda h: h.storages["local"].update(content="iso,vztmpl"),
            "failed storage: .* pvesm set local --content iso,vztmpl,import",
        ),
        (lambda h: h.storages.pop("local-lvm"), "failed storage: .* Set proxmox.storage to one of local"),
        (lambda h: h.answers[NETWORK][2].pop("bridge_vlan_aware"), "failed bridge: .* not VLAN aware"),
        (lambda h: h.answers[NETWORK][2].update(bridge_vids="10 20-30"), "failed bridge: .* VLAN 40"),
        (lambda h: h.answers[NETWORK].pop(2), "failed bridge: pve1 has no bridge vmbr0"),
        (lambda h: h.answers[PCI].pop(), "failed gpus: .* 0000:81:00. .* It has 0000:01:00.0, 0000:41:00.0"),
        (
            lambda h: [one.update(iommugroup=-1) for one in h.answers[PCI]],
            "failed gpus: The IOMMU of pve1 is off",
        ),
        (lambda h: h.answers[PCI][1].update(iommugroup=0), "failed gpus: .* ollama-01 and ollama-02 share"),
        (lambda h: _stranger(h, hostpci0="01:00,pcie=1"), "failed gpus: 0000:01:00 on pve1 belongs to files"),
        (
            _beside_the_gpu("0x020000", "I225-V"),
            r"failed gpus: pve1 would lose the network card .* \(I225-V\)",
        ),
        (_beside_the_gpu("0x010802", "PM9A1"), r"failed gpus: .* disk controller 0000:02:00.0 \(PM9A1\)"),
        (_beside_the_gpu("0x050000", "Shared SRAM"), "failed gpus: .* lose the device .*Shared SRAM"),
        (_first_gpu("0x1002", "0x744c", "Radeon RX 7900"), "failed gpus: .*Radeon RX 7900. is not NVIDIA's"),
        (_first_gpu("0x10de", "0x102d", "Tesla K80"), "failed gpus: .*Tesla K80. is too old"),
        (_first_gpu("0x10de", "0x3f00"), "failed gpus: .*10de:3f00. is too new"),
        (_mapped, "failed gpus: 0000:41:00 on pve1 belongs to files"),
        (lambda h: _stranger(h, 4102), "failed ids: The id of worker-02, 4102, .* proxmox.ids.worker-02"),
        (lambda h: _stranger(h, 4200), "failed ids: A template's id"),
        (lambda h: h.size.update(maxmem=64 * GIB), "failed capacity: pve1 has 60 GiB .* needs 130.5"),
        (lambda h: h.storages["local-lvm"].update(avail=500 * GIB), "warning capacity: .* can grow to 1032"),
        (lambda h: h.storages["local-lvm"].update(avail=GIB, type="lvm"), "failed capacity: local-lvm"),
        (lambda h: h.vms.clear(), "warning images: .* `appliance cluster template`"),
        (_post("cluster/firewall/rules", type="in", action="ACCEPT"), "failed firewall: .* rules of its own"),
        (_post("cluster/firewall/ipset", name="management"), "failed firewall: .* IP set of its own"),
        (
            _post("nodes/pve1/firewall/rules", type="in", action="DROP", enable=1),
            "failed admin access: Rule 0 of pve1 would wake up",
        ),
        (
            lambda h: h.answers[NETWORK].append(port("vmbr9", cidr="10.40.0.1/16")),
            "failed admin access: .* overlaps the sandbox zone",
        ),
        (_dormant_guest_firewall, r"failed existing guests: The firewall of files \(100\) would wake up"),
        (_guest_behind_its_node, "failed existing guests: .* Add 172.30.0.0/24 to proxmox.trusted"),
        (
            lambda h: _stranger(h, net0="virtio,bridge=vmbr0,tag=40"),
            "failed existing guests: .* sandbox zone",
        ),
        (lambda h: _stranger(h, net0="virtio,bridge=vmbr0"), "warning existing guests: Untagged"),
    ],
)
def test_each_fault_of_the_host_is_found_alone_with_its_fix(host, spoil, expected):
    spoil(host)
    only(expected, findings(host))


@pytest.mark.parametrize("model", ["0x17fd", "0x1b38", "0x2b85"], ids=["Tesla M40", "Tesla P40", "RTX 5090"])
def test_a_card_passes_with_its_sound_and_its_bridge_in_its_group(host, model):
    host.answers[PCI][0]["device"] = model
    host.answers[PCI] += [card("0000:01:00.1", 0) | {"class": "0x040300"}]
    host.answers[PCI] += [card("0000:00:01.0", 0) | {"class": "0x060400"}]
    assert findings(host) == ""


def test_the_cards_are_checked_against_the_driver_that_is_pinned():
    (installer,) = versions().programs["nvidia_driver"]
    assert f"-{passthrough.DRIVER_SERIES}." in installer.name


def test_the_small_example_passes_on_a_node_as_its_installer_left_it(host):
    install_small_node(host)
    host.vm(4201).node = "pve"
    small = cluster(base=SMALL, proxmox=reaching(host), workers=3)

    assert [check for check in preflight(small) if check.status != "ok"] == []


def test_faults_of_the_file_are_found(host):
    trunked = {"nodes": [nodes(1)[0] | {"trunk": "eno1"}], "bridge": "vmbr1"}
    only("failed bridge: eno1 on pve1 is in use", findings(host, trunked))
    trunked["nodes"][0]["trunk"] = "eno2"
    assert findings(host, trunked) == ""
    only("failed bridge: pve1 already has a bridge vmbr0", findings(host, trunked | {"bridge": "vmbr0"}))
    only("failed nodes: .* no node pve2", findings(host, {"nodes": nodes(2)}))
    only("failed capacity: registry wants 64 cores", findings(host, sizes={"registry": {"cores": 64}}))
    example_key = re.search("ssh-ed25519 .*", EXAMPLE.read_text())[0]
    only("failed admin access: .* example's key", findings(host, admin={"ssh_keys": [example_key]}))


def test_rules_that_would_lock_this_machine_out_are_refused(host):
    elsewhere = {"address": "192.168.1.11"}
    only(
        "failed admin access: .* from 192.168.1.10, .* lets in 192.168.1.11", findings(host, admin=elsewhere)
    )
    only("warning admin access", findings(host, {"trusted": ["192.168.1.10"]}, admin=elsewhere))
    assert OWN_ADDRESS(cluster(proxmox=reaching(host))) == IPv4Address("127.0.0.1")


def test_an_untagged_uplink_may_not_share_managements_segment(host):
    only("warning admin access: .* untagged", findings(host, network={"uplink": {}}))
    host.answers[NETWORK][2:] = [port("vmbr0", cidr="10.10.0.11/24", bridge_vlan_aware=1)]
    only("failed admin access: Management is untagged", findings(host, network={"uplink": {}}))


def test_rules_that_would_cut_the_nodes_off_from_each_other_are_refused(host):
    add_node(host, 2)
    only("failed cluster traffic: .* 10.10.0.0/24", findings(host))
    add_template(host, 2)
    for number in (1, 2):
        host.answers[NETWORK[0], f"pve{number}"].append(port("ceph", "eth", f"10.99.0.{number}/24"))
    only("failed cluster traffic: .* 10.99.0.0/24 .* proxmox.trusted", findings(host, {"nodes": nodes(2)}))
    assert findings(host, {"nodes": nodes(2), "trusted": ["10.99.0.0/24"]}) == ""


def test_a_firewall_that_is_someone_elses_need_only_be_on(host):
    proxmox, keep = connected(host), {"datacenter_firewall": "keep"}
    proxmox.do("post", "cluster/firewall/rules", {"type": "in", "action": "ACCEPT"})
    only("failed firewall: .* is off", findings(host, keep))
    proxmox.do("put", "cluster/firewall/options", {"enable": 1})
    assert findings(host, keep) == ""


def test_a_token_that_may_read_nothing_still_gets_the_list_of_privileges(host):
    host.acl["appliance@pve"].clear()
    found = findings(host)
    assert " ".join(PRIVILEGES) in found
    assert "failed firewall: This could not be checked. Proxmox refuses" in found


def test_the_manual_lists_the_same_privileges():
    manual = (asset("infra").parent / "docs" / "proxmox.md").read_text()
    assert re.search(r'--privs "([^"]+)"', manual)[1].replace("\\", " ").split() == list(PRIVILEGES)


def test_a_bad_token_certificate_or_address_is_explained(host, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(ApplianceError, match=r"is not trusted.*pve-root-ca"):
        findings(host)
    assert findings(host, {"verify_tls": False}) == ""
    host.apitokens.clear()
    with pytest.raises(ApplianceError, match="refuses the token"):
        findings(host, {"verify_tls": False})
    with pytest.raises(ApplianceError, match=r"does not answer at https://127.0.0.1:1"):
        findings(host, {"endpoint": "https://127.0.0.1:1"})
    monkeypatch.setenv(api.TOKEN_VARIABLE, "hunter2")
    with pytest.raises(BadInput, match="Set PROXMOX_VE_API_TOKEN") as refused:
        findings(host)
    assert "hunter2" not in str(refused.value)


def test_the_command_fails_on_a_failure_and_not_on_a_warning(host, tmp_path):
    path = str(written(tmp_path, proxmox=reaching(host)))
    warned = CliRunner().invoke(app, ["preflight", path, "--json"])
    assert (warned.exit_code, json.loads(warned.stdout)["passed"]) == (0, True)
    host.version = "7.4.1"
    failed = CliRunner().invoke(app, ["preflight", path])
    assert failed.exit_code == 1
    assert failed.stdout.startswith("failed   version: Proxmox is 7.4.1.\n         Upgrade")
