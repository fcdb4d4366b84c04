"""A site's `cluster.yaml`, as the lab takes it."""

import pytest

from appliance.cluster.topology import description
from appliance.cluster.topology.hosts import hosts_of
from appliance.schema import documents
from appliance.schema.errors import BadInput
from lab.adapting import adapted
from support import clusters


def in_the_lab(path, front_ends=False):
    _, keys = adapted(path, clusters.KEY, front_ends=front_ends)
    return description.parse(documents.to_yaml(keys).encode(), "cluster.yaml")


def test_the_example_keeps_its_hosts_and_loses_its_gpus_and_front_ends():
    cluster = in_the_lab(clusters.EXAMPLE)
    assert [host.gpus for host in hosts_of(cluster, "ollama")] == [()] * 3
    assert (cluster.workers, cluster.ui.open_webui, cluster.admin.ssh_keys) == (3, False, (clusters.KEY,))
    assert in_the_lab(clusters.EXAMPLE, front_ends=True).ui.flowise_user


def test_an_adopted_machine_becomes_a_host_of_the_labs_own(tmp_path):
    path = clusters.written(tmp_path, ollama=[{"adopt": "10.30.0.200", "number": 7, "slots": 2}])
    path.write_text(f"{path.read_text()}mirror:\n  # python_packages: [sympy]\n")
    (host,) = hosts_of(in_the_lab(path), "ollama")
    assert (host.name, host.slots, host.adopted) == ("ollama-07", 2, False)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"admin": {"address": "192.168.7.10"}}, "admin.address to one in 192.168.1.0/24"),
        ({"operators": ["192.168.7.0/24"]}, "Add 192.168.1.0/24 to operators"),
        ({"network": {"router": "own", "uplink": None}}, "network.router to guest"),
        ({"admin": "ann"}, "admin"),
    ],
)
def test_a_file_that_the_lab_cannot_wire_is_told_why(tmp_path, changes, words):
    with pytest.raises(BadInput, match=words):
        in_the_lab(clusters.written(tmp_path, **changes))
