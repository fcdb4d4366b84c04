"""The manual's steps on a real Proxmox host. It builds the cluster, and leaves it running.

Run it on the admin host, with APPLIANCE_TEST_CLUSTER naming a cluster.yaml and PROXMOX_VE_API_TOKEN set.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from appliance.cluster.operations import ansible, shell
from appliance.cluster.proxmox import stack
from appliance.cluster.proxmox.api import Proxmox
from appliance.cluster.site import Site
from appliance.cluster.topology.flows import PORTS
from appliance.cluster.topology.hosts import hosts, hosts_of
from appliance.system.assets import asset

FILE = os.environ.get("APPLIANCE_TEST_CLUSTER")

pytestmark = pytest.mark.skipif(not FILE, reason="needs a real Proxmox host: set APPLIANCE_TEST_CLUSTER")


def command(*arguments):
    line = [sys.executable, "-m", "appliance", *map(str, arguments), "--json"]
    done = subprocess.run(
        line, env=os.environ | {"APPLIANCE_CLUSTER": FILE}, stdout=subprocess.PIPE, text=True
    )
    assert done.returncode == 0, done.stdout
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def site():
    """The guests as Pulumi leaves them."""
    site = Site(Path(FILE))
    command("cluster", "preflight")
    command("cluster", "template")
    create = ["pulumi", "stack", "select", "--create", site.cluster.name]
    subprocess.run(
        create, cwd=asset("infra"), env={"PULUMI_CONFIG_PASSPHRASE": ""} | dict(os.environ), check=True
    )
    stack.select(site.path, site.cluster.name).up(on_output=print)
    return site


@pytest.fixture(scope="module")
def configured(site):
    ansible.play(site, "site.yml")
    return site


def assert_pulumi_is_content(site):
    stack.select(site.path, site.cluster.name).preview(expect_no_changes=True, on_output=print)


def connects(site, source, address, port):
    line = f"timeout 5 bash -c '</dev/tcp/{address}/{port}' && echo open || echo shut"
    return shell.run(site, source, line).strip() == "open"


def test_every_guest_runs_behind_its_firewall(site):
    proxmox = Proxmox(site.cluster)
    guests = proxmox.guests()
    for host in (host for host in hosts(site.cluster) if not host.adopted):
        path = guests[host.guest_id].path
        options = proxmox.get(f"{path}/firewall/options")
        assert proxmox.running(path)
        assert (options["enable"], options["policy_in"], options["policy_out"]) == (1, "DROP", "DROP")
        assert proxmox.get(f"{path}/firewall/rules")
    assert command("cluster", "preflight")["passed"]
    assert_pulumi_is_content(site)


def test_each_ollama_host_has_its_gpus(configured):
    for host in hosts_of(configured.cluster, "ollama"):
        classes = shell.run(configured, host, "cat /sys/bus/pci/devices/*/class").split()
        assert sum(one.startswith(("0x03", "0x12")) for one in classes) >= len(host.gpus)


def test_proxmox_alone_confines_a_worker(configured):
    site, (worker, *others) = configured, hosts_of(configured.cluster, "worker")
    shut = [(site.only("orchestrator").address, PORTS["api"]), (site.only("queue").address, PORTS["ssh"])]
    shut += [(node.address, PORTS["proxmox"]) for node in site.cluster.proxmox.nodes]
    shut += [(other.address, PORTS["ssh"]) for other in others[:1]]
    shell.run(site, worker, "nft flush ruleset")
    try:
        assert connects(site, worker, site.only("queue").address, PORTS["amqp"])
        assert not any(connects(site, worker, address, port) for address, port in shut)
    finally:
        shell.run(site, worker, "systemctl restart nftables")


def test_a_worker_is_added_recycled_and_removed(configured):
    count = configured.cluster.workers
    (name,) = command("workers", "scale", count + 1)["added"]
    try:
        worker = configured.host(name)
        identity = shell.run(configured, worker, "cat /etc/machine-id")
        command("workers", "recycle", name)
        assert shell.run(configured, worker, "cat /etc/machine-id") != identity
        assert connects(configured, worker, configured.only("queue").address, PORTS["amqp"])
        assert_pulumi_is_content(configured)
    finally:
        assert command("workers", "scale", count)["removed"] == [name]
    assert_pulumi_is_content(configured)
