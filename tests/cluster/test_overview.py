import json

import pytest
from typer.testing import CliRunner

from appliance.cli.app import app
from appliance.schema.errors import BadInput
from support.clusters import EXAMPLE, nodes, written


def plan(*arguments):
    return CliRunner().invoke(app, ["cluster", "plan", *map(str, arguments)], catch_exceptions=False).stdout


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_json_has_the_hosts_the_flows_and_the_totals():
    planned = json.loads(plan(EXAMPLE, "--json"))
    worker = planned["hosts"][-1]

    assert [worker[key] for key in ("name", "kind", "zone", "address")] == [
        "worker-03",
        "vm",
        "sandbox",
        "10.40.0.13",
    ]
    assert ("worker-03", "ollama-01", 11434) in [
        (f["source"], f["target"], f["port"]) for f in planned["flows"]
    ]
    assert planned["total"] == {"cores": 33, "memory_gb": 130.5, "disk_gb": 1032, "gpus": 3}


def test_the_text_has_the_network_the_hosts_the_flows_and_the_routes():
    shown = lines(plan(EXAMPLE))

    assert "+-- sandbox, VLAN 40, 10.40.0.0/24 (the router is 10.40.0.1)" in shown
    assert "ollama-02 vm model 10.30.0.12 pve1 4022 4 32 200 0000:41:00" in shown
    assert "total 33 130.5 1032 3" in shown
    assert "queue 5671/tcp amqp orchestrator, worker" in shown
    assert "mirror 123/udp time every host" in shown
    assert "10.20.0.0/24 via 192.168.1.2" in shown


def test_a_users_own_router_gets_its_addresses_and_rules(tmp_path):
    shown = lines(plan(written(tmp_path, network={"router": "own", "uplink": None})))

    assert "10.40.0.1/24 on VLAN 40 (sandbox)" in shown
    assert "worker to queue tcp 5671 10.40.0.0/24 10.20.0.13" in shown
    assert "mirror to internet tcp 80,443 10.20.0.11 all but the zones and the nodes" in shown
    assert not any(line.startswith(("router lxc", "orchestrator to queue")) for line in shown)


def test_a_large_cluster_is_drawn(tmp_path):
    path = written(tmp_path, workers=64, proxmox={"nodes": nodes(3)}, ollama=[{}, {"adopt": "10.30.0.200"}])
    shown = lines(plan(path, "--draw", tmp_path / "network.png"))

    assert (tmp_path / "network.png").read_bytes().startswith(b"\x89PNG")
    assert "worker-01 worker-02 worker-03 worker-04 worker-05 worker-06 ... worker-64" in shown
    assert "total pve3 42 84 336 0" in shown
    with pytest.raises(BadInput, match=r"--draw cluster\.png"):
        plan(path, "--draw", path)
