"""A site's own Ollama, and its proxy."""

import pytest

from appliance.cluster.doctor.probes import probes
from appliance.cluster.packaging.gather import program_names
from appliance.cluster.topology.flows import flows
from appliance.cluster.topology.hosts import hosts_of
from appliance.schema.errors import BadInput
from support.clusters import cluster

SERVER, PROXY = "http://192.168.1.30:11434", "http://192.168.1.40:3128"


def test_only_a_small_gateway_guest_reaches_the_sites_ollama():
    given = cluster(ollama=[{"server": SERVER}])
    (host,) = hosts_of(given, "ollama")
    assert (host.memory_gb, host.gpus) == (1, ())
    assert [(one.source, one.port) for one in flows(given) if one.target == "site-ollama"] == [
        ("ollama-01", 11434)
    ]
    assert not {"ollama", "ollama_gpu", "nvidia_driver"} & {*program_names(given)}
    tried = probes(given, hosts_of(given, "worker")[0], None)
    assert [one.allowed for one in tried if one.address == "192.168.1.30"] == [False]


def test_a_proxy_is_the_mirrors_only_way_out():
    table = flows(cluster(mirror={"proxy": PROXY}))
    ways = [(one.source, one.target, one.port) for one in table if one.target in ("internet", "site-proxy")]
    assert ways == [("mirror", "site-proxy", 3128)]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"ollama": [{"server": "http://gpu.example:11434"}]}, r"server\.address"),
        ({"ollama": [{"server": "http://127.0.0.1:11434"}]}, "no other machine can reach"),
        ({"ollama": [{"server": "http://10.40.0.11:11434"}]}, "network.sandbox.subnet"),
        ({"ollama": [{"server": SERVER, "gpus": ["0000:01:00"]}]}, "Leave gpus and adopt out"),
        ({"ollama": [{"cpu": True}]}, "Leave cpu out"),
        ({"mirror": {"proxy": "http://ann:secret@192.168.1.40:3128"}}, "looks like a secret"),
        ({"mirror": {"proxy": "https://192.168.1.40:3128"}}, "plain HTTP"),
        ({"mirror": {"proxy": PROXY}, "network": {"air_gapped": True}}, "no way out"),
    ],
)
def test_a_wrong_entry_is_refused_with_its_fix(changes, complaint):
    with pytest.raises(BadInput, match=complaint):
        cluster(**changes)
