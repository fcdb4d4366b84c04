"""`make lab-pulumi`: the small example from nothing to its teardown, with the lab's hosts as the guests.

Each test goes on from the last.
"""

import os

import pytest

from appliance.cluster.site import Site
from appliance.cluster.topology.hosts import hosts as hosts_in
from appliance.server import headcount
from lab import hosts, machines, quick
from lab.place import CLUSTER_FILE
from support.clusters import SMALL, written
from support.fake_proxmox import install_small_node, reaching
from support.pulumi_engine import NAME, engine, needs_pulumi
from tests.lab.test_day_two import under_way
from tests.lab.visit import Visit

pytestmark = [needs_pulumi, pytest.mark.skipif(not os.environ.get("APPLIANCE_LAB"), reason="make lab-pulumi")]


def follow(server, image):
    """A guest with a disk is a host of the lab, which runs while Proxmox says that the guest does."""
    guests = {
        guest.name: guest
        for guest in (*server.cts, *server.vms)
        if {"rootfs", "scsi0"} & guest.config.keys() and "-template-" not in guest.name
    }
    for name in set(machines.names()) - guests.keys():
        machines.destroy(name)
    for name, guest in guests.items():
        if guest.status != "running":
            machines.cut_power(name)
        elif not machines.leader(name):
            site = Site(CLUSTER_FILE)
            assert f"ip={site.host(name).address}/" in guest.config.get("ipconfig0", guest.config["net0"])
            machines.create(site.cluster, site.host(name), image)
            machines.boot(site.cluster, site.host(name))


@pytest.fixture(scope="module")
def site(tmp_path_factory, pve_certificate):
    """The lab has no GPU and its own small model. Five workers fit it, since they share its memory."""
    folder = tmp_path_factory.mktemp("engine")
    with engine(folder, CLUSTER_FILE, pve_certificate) as site:
        install_small_node(site.server)
        proxmox = reaching(site.server, trusted=["127.0.0.1"])
        _, image = hosts.prepare(
            written(folder, base=SMALL, name=NAME, proxmox=proxmox, models=None, max_workers=5)
        )
        site.server.after_change = lambda: (site.seal(), follow(site.server, image))
        site.create()
        yield site


@pytest.fixture(scope="module")
def lab(site, tmp_path_factory):
    return Visit(tmp_path_factory.mktemp("lab"))


def test_up_and_site_yml_make_a_cluster_that_finishes_a_search(site, lab, monkeypatch):
    site.pulumi("up", "--yes")
    assert machines.names() == sorted(host.name for host in hosts_in(lab.site.cluster))
    with monkeypatch.context() as patch:
        for name, value in quick.settings(lab.site).items():
            patch.setenv(name, value)
        lab.play("site.yml", mitogen_ssh_compression=False)

    assert lab.json("runs", "watch", lab.begin(lab.spec(70)))["status"] == "completed"
    with site.touching():
        site.pulumi("up", "--yes", "--expect-no-changes")


def test_on_a_flat_lan_a_workers_packets_still_go_only_where_the_table_says(lab):
    checks = [one for one in lab.json("doctor")["checks"] if one["check"].endswith("flows")]
    assert {(one["host"], one["result"]) for one in checks} == {(name, "ok") for name in lab.workers}


def test_a_run_loses_nothing_while_workers_go_to_3_and_5_and_2_and_one_is_recycled(site, lab):
    def draining():
        return any(one.state == "draining" for one in lab.staff().values())

    with under_way(lab, 400, unless=draining) as run_id:
        with site.touching("worker-03"):
            lab.call(headcount.set_headcount, count=3)
            assert site.appliance("workers", "sync")["added"] == ["worker-03"]
        with site.touching("worker-04", "worker-05"):
            site.appliance("workers", "scale", 5)
        assert len(lab.workers) == 5
        assert all(lab.on(name, "systemctl is-active appliance-worker") for name in lab.workers)
        failed = sum(one.jobs_failed for one in lab.staff().values())
        with site.touching("worker-03", "worker-04", "worker-05"):
            site.appliance("workers", "scale", 2)
        lab.on("worker-01", "touch /var/tmp/mark")
        with site.touching("worker-01"):
            site.appliance("workers", "recycle", "worker-01")
        lab.on("worker-01", "systemctl is-active appliance-worker && test ! -e /var/tmp/mark")

    summary = lab.summary(run_id)
    # The spec's own cap cuts replies short. Any other error would be a lost request.
    assert summary.baseline.errors.keys() | summary.best.errors.keys() <= {"token_cap"}
    assert failed == sum(one.jobs_failed for one in lab.staff().values()) == 0
    assert [name for name in machines.names() if "worker" in name] == ["worker-01", "worker-02"]
    site.pulumi("preview", "--refresh", "--expect-no-changes")


def test_the_manuals_teardown_leaves_no_host(site):
    site.tear_down()
    assert machines.names() == []
