import codecs
import json
import re

import pytest

from appliance.cluster.topology import description
from appliance.cluster.topology.hosts import hosts, hosts_of
from appliance.schema.errors import BadInput
from support.clusters import EXAMPLE, KEY, SMALL, cluster, described, nodes, written

GPU = "0000:01:00"


def test_the_example_is_valid_with_about_ten_lines_to_change():
    example = description.load(EXAMPLE)

    assert [host.name for host in hosts(example)] == [
        *("router", "mirror", "registry", "queue", "vector", "papers"),
        *("ollama-01", "ollama-02", "ollama-03", "orchestrator", "ui-gateway"),
        *("worker-01", "worker-02", "worker-03"),
    ]
    assert EXAMPLE.read_text().count("# CHANGE") == 10


def test_the_examples_commented_keys_are_valid_too():
    text = re.sub(r"(?m)^( *)# (?= *(- |[a-z_]+:( |$)))", r"\1", EXAMPLE.read_text())
    whole = description.parse(text.encode(), "cluster.yaml")

    assert whole.proxmox.nodes[0].trunk == "eno2"
    assert [(len(host.gpus), host.adopted) for host in hosts_of(whole, "ollama")] == [
        (2, False),
        (0, False),
        (0, True),
        (0, False),
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"network": {"model": {"subnet": "10.20.0.128/25"}}},
            "network.model.subnet: .* overlaps network.control",
        ),
        ({"network": {"sandbox": {"vlan": 20}}}, "network.sandbox.vlan: 20 is also network.control.vlan"),
        ({"network": {"uplink": {"vlan": 10}}}, "network.uplink.vlan: 10 is also network.management.vlan"),
        ({"network": {"control": {"subnet": "10.20.0.0/28"}}}, "network.control.subnet: .* room for 4 hosts"),
        ({"network": {"model": {"subnet": "10.30.0.0/32"}}}, "network.model.subnet: .* room for 0 hosts"),
        (
            {"network": {"control": {"subnet": "10.20.0.1/24"}}},
            "network.control.subnet: .* write 10.20.0.0/24",
        ),
        ({"workers": 5, "network": {"sandbox": {"subnet": "10.40.0.0/28"}}}, "workers: .* 4 workers, not 5"),
        ({"max_workers": 5, "network": {"sandbox": {"subnet": "10.40.0.0/28"}}}, "max_workers: .* not 5"),
        ({"max_workers": 2}, "workers: 3 is more than max_workers"),
        ({"workers": 100}, "workers: .* 99"),
        ({"proxmox": {"nodes": nodes(1) * 2}}, r"proxmox.nodes\[1\].name: pve1 is also"),
        (
            {"proxmox": {"nodes": nodes(1, [GPU, "01:00.0"])}},
            r"nodes\[0\].gpus: 0000:01:00.0 is listed twice",
        ),
        ({"proxmox": {"nodes": nodes(1, ["gpu0"])}}, r"nodes\[0\].gpus\[0\]: write a PCI address"),
        ({"proxmox": {"nodes": nodes(1, [])}}, "ollama: there is no Ollama host"),
        ({"proxmox": {"nodes": [nodes(2)[0] | {"trunk": "eno2"}, nodes(2)[1]]}}, r"nodes\[1\].trunk"),
        ({"network": {"management": {"subnet": "10.11.0.0/24"}}}, r"nodes\[0\].address: .* outside"),
        ({"proxmox": {"ids": {"queue": 4002}}}, "proxmox.ids.queue: 4002 is also the id of registry"),
        ({"proxmox": {"ids": {"queue": 4150}}}, "proxmox.ids.queue: .* worker-50"),
        ({"proxmox": {"ids": {"queue": 4201}}}, "proxmox.ids.queue: .* a template"),
        ({"proxmox": {"ids": {"queue": 900, "mirror": 900}}}, "proxmox.ids.mirror: .* queue"),
        ({"proxmox": {"ids": {"qeue": 900}}}, 'proxmox.ids.qeue: .* Did you mean "queue"'),
        ({"proxmox": {"trusted": ["10.0.0.0/8"]}}, r"proxmox.trusted\[0\]: .* overlaps network.control"),
        ({"proxmox": {"endpoint": "pve1:8006"}}, "proxmox.endpoint: write https://HOST:8006"),
        ({"proxmox": {"bridge": "vmbr0; reboot"}}, "proxmox.bridge: use up to 63 letters"),
        ({"proxmox": {"bridge": "vmbr0\n"}}, "proxmox.bridge: use up to 63 letters"),
        ({"ollama": [{"gpus": [GPU]}, {"gpus": [f"{GPU}.0"]}]}, r"ollama\[1\].gpus: .* also in ollama\[0\]"),
        ({"ollama": [{"gpus": [GPU, GPU]}]}, r"ollama\[0\].gpus: .* also in ollama\[0\]"),
        ({"ollama": [{"gpus": ["0000:02:00"]}]}, r"ollama\[0\].gpus: .* not among the gpus of pve1"),
        ({"ollama": [{"node": "pve"}]}, r'ollama\[0\].node: .* Did you mean "pve1"'),
        ({"ollama": [{"number": 2}, {}]}, r"ollama\[1\].number: 2 is also"),
        ({"ollama": [{"ssh_user": "ops"}]}, r"ollama\[0\].ssh_user"),
        ({"ollama": [{"adopt": "10.30.0.9", "gpus": [GPU]}]}, r"ollama\[0\].gpus: an adopted"),
        ({"ollama": [{"adopt": "192.168.1.9"}]}, r"ollama\[0\].adopt: .* outside network.model"),
        ({"ollama": [{}, {"adopt": "10.30.0.11"}]}, r"ollama\[1\].adopt: .* ollama-01"),
        ({"ollama": [{"adopt": "10.30.0.1"}]}, r"ollama\[0\].adopt: .* the gateway"),
        ({"ollama": [{"adopt": "10.30.0.9"}] * 2}, r"ollama\[1\].adopt: .* ollama\[0\]"),
        ({"network": {"uplink": None}}, "network.uplink: the router guest needs one"),
        ({"network": {"router": "own"}}, "network.uplink: only the router guest"),
        ({"network": {"uplink": {"address": "192.168.1.2"}}}, "network.uplink.address: .* 192.168.1.2/24"),
        ({"network": {"uplink": {"address": "192.168.1.0/24"}}}, "network.uplink.address: .* not a host's"),
        ({"network": {"uplink": {"address": "192.168.1.10/24"}}}, "network.uplink.address: another host"),
        ({"network": {"uplink": {"address": "10.10.0.2/24"}}}, "network.uplink.address: .* Proxmox alone"),
        ({"network": {"uplink": {"gateway": "192.168.2.1"}}}, "network.uplink.gateway"),
        ({"network": {"dns": ["10.40.0.11"]}}, r"network.dns\[0\]: .* network.sandbox"),
        ({"network": {"time": ["10.10.0.1"]}}, r"network.time\[0\]: .* network.management"),
        ({"admin": {"address": "10.40.0.50"}}, "admin.address: .* network.sandbox"),
        ({"admin": {"address": "10.10.0.11"}}, "admin.address: .* is a Proxmox node"),
        ({"admin": {"address": "127.0.0.1"}}, "admin.address: no other machine"),
        ({"admin": {"address": "laptop"}}, "admin.address: write an IPv4 address"),
        ({"admin": {"address": "192.168.1.10/24"}}, "admin.address: .* write 192.168.1.10"),
        ({"admin": {"ssh_keys": ["~/.ssh/id.pub"]}}, r"^cluster.yaml: admin.ssh_keys\[0\]: paste"),
        ({"admin": {"ssh_keys": [KEY[:60]]}}, r"admin.ssh_keys\[0\]: this key is cut short"),
        ({"operators": ["0.0.0.0/0"]}, r"operators\[0\]: .* overlaps"),
        ({"sizes": {"worker": {"disk_gb": 2}}}, "sizes.worker.disk_gb"),
        ({"models": ["qwen3", "qwen3:latest"]}, r"models\[1\].name: .* also"),
        ({"models": ["{{ lookup }}"]}, r"models\[0\].name: write the name as Ollama does"),
        ({"mirror": {"pypi_upstream": "http://host:99999/"}}, "mirror.pypi_upstream: write"),
        (
            {"webhook": {"url": "http://hook/x", "address": "10.40.0.11"}},
            "webhook.address: .* network.sandbox",
        ),
        ({"webhook": {"url": "http://10.1.1.1", "address": "10.1.1.2"}}, "webhook: the url is at 10.1.1.1"),
        ({"grobid_port": 8070}, "grobid_port: the TLS proxy takes 8070"),
        ({"ui": {"flowise_user": "{{ x }}"}}, "ui.flowise_user: give a name"),
        ({"operators": []}, "operators: this list must have at least 1 item, not 0"),
        ({"wokers": 4}, 'Did you mean "workers"'),
        ({"network": {"management": {"subnet": "192.168.1.0/24"}}}, "leave network.management out"),
        ({"network": {"management": None}}, "proxmox.bridge: vmbr0 also carries your LAN"),
        ({"base": SMALL, "proxmox": {"bridge": "vmbr0"}}, "network.uplink.bridge: vmbr0 is to have no port"),
        ({"base": SMALL, "proxmox": {"nodes": nodes(2)}}, "proxmox.private_bridge: .* one node"),
        ({"base": SMALL, "proxmox": {"add_management_vlan": True}}, "there is no network.management"),
        (
            {"base": SMALL, "network": {"model": {"subnet": "192.168.1.0/24"}}},
            "192.168.1.5 is in network.model",
        ),
        ({"base": SMALL, "network": {"dns": ["192.168.1.5"]}}, r"network.dns\[0\]: .* is a Proxmox node"),
        (
            {"base": SMALL, "network": {"uplink": {"address": "192.168.1.5/24"}}},
            "uplink.address: another host",
        ),
        ({"format": 2}, "reads format 1"),
    ],
)
def test_a_fault_is_refused_by_its_key(changes, message):
    with pytest.raises(BadInput, match=message):
        cluster(**changes)


@pytest.mark.parametrize(
    ("lines", "key"),
    [
        ("api_token: hunter2", "api_token"),
        ("# password: hunter2", "password"),
        ("mirror: {password: hunter2}", "password"),
        ("mirror:\n  pypi_upstream: https://ann:hunter2@host/simple", "pypi_upstream"),
        ("# root@pam!hunter2=01234567-89ab-cdef-0123-456789abcdef", "line"),
        ("keys:\n  - |\n    -----BEGIN OPENSSH PRIVATE KEY-----\n    hunter2", "keys"),
    ],
)
def test_a_secret_is_refused_and_not_repeated(lines, key):
    with pytest.raises(BadInput, match=f"{key}.*looks like a secret") as refused:
        description.parse(f"{EXAMPLE.read_text()}{lines}\n".encode(), "cluster.yaml")
    assert "hunter2" not in str(refused.value)


def test_values_are_taken_as_other_tools_print_them():
    bare = KEY.rpartition(" ")[0]
    loose = cluster(
        proxmox={"nodes": nodes(1, ["C1:00.0", "00000000:41:00.0"])},
        admin={"ssh_keys": [f"{bare} CORP\\josé: {{{{ x }}}}\n"]},
        models=["qwen3:4b"],
    )

    assert loose.proxmox.nodes[0].gpus == ("0000:c1:00.0", "0000:41:00.0")
    assert loose.admin.ssh_keys == (bare,)
    assert loose.models[0].name == "qwen3:4b"
    assert description.parse(EXAMPLE.read_bytes() + b"allow:\n", "") == description.load(EXAMPLE)


def test_the_guis_default_limit_fits_the_subnet():
    assert cluster().worker_limit == 8
    assert cluster(network={"sandbox": {"subnet": "10.40.0.0/28"}}).worker_limit == 4


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (b"", "cp1252"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_setting_the_workers_changes_no_other_byte(tmp_path, mark, encoding, newline):
    def saved(count):
        remark = "# workers: 3 für José, 5 €" + " 🙂" * encoding.startswith("utf")
        text = f"{remark}\n{EXAMPLE.read_text()}".replace("\nworkers: 3", f"\nworkers: {count}")
        return mark + text.replace("\n", newline).encode(encoding)

    real, link = tmp_path / "kept.yaml", tmp_path / "cluster.yaml"
    real.write_bytes(saved(3))
    real.chmod(0o664)
    link.symlink_to(real)
    description.set_workers(link, 12)

    assert real.read_bytes() == saved(12)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o664


@pytest.mark.parametrize(
    "ending", ["", "\n# the end", "\n...\n", "\nworkers:\n", '\n"workers": "4" # four\n']
)
def test_the_workers_are_set_however_the_key_is_written_or_left_out(tmp_path, ending):
    path = written(tmp_path, workers=None)
    text = path.read_text().rstrip()
    path.write_text(text + ending)
    description.set_workers(path, 5)

    assert description.load(path) == cluster(workers=5)
    assert path.read_text().startswith(text)


def test_the_workers_are_set_in_json(tmp_path):
    path = tmp_path / "cluster.json"
    for before in (None, 4):
        path.write_text(json.dumps(described(workers=before), indent=2))
        description.set_workers(path, 5)
        assert json.loads(path.read_text()) == described(workers=5)


@pytest.mark.parametrize(
    ("ending", "count", "message"),
    [
        ("max_workers: 4\n", 5, "more than max_workers"),
        ("", 0, "With 0 workers, cluster.yaml: workers"),
        ("max_workers: &most 4\nworkers: *most\n", 2, "tied to other keys"),
    ],
)
def test_a_count_that_cannot_be_set_leaves_the_file_alone(tmp_path, ending, count, message):
    path = written(tmp_path, workers=None)
    path.write_text(before := path.read_text() + ending)

    with pytest.raises(BadInput, match=message):
        description.set_workers(path, count)
    assert path.read_text() == before
