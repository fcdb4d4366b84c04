"""The real CLI and provider on a Proxmox API with no guests behind it. Each test goes on from the last."""

import pytest

from appliance.cluster.proxmox import stack, template
from appliance.cluster.topology import description
from appliance.cluster.topology.hosts import hosts, worker
from support.clusters import nodes, written
from support.fake_proxmox import add_node, card, reaching
from support.proxmox_server import MAPPINGS, PCI
from support.pulumi_engine import NAME, engine, needs_pulumi

pytestmark = [needs_pulumi, pytest.mark.xdist_group("pulumi")]


@pytest.fixture(scope="module")
def site(tmp_path_factory, pve_certificate):
    folder = tmp_path_factory.mktemp("engine")
    with engine(folder, folder / "cluster.yaml", pve_certificate) as site:
        add_node(site.server, 1)
        two_gpus = [nodes(1, ["0000:01:00", "0000:41:00"])[0] | {"trunk": "eno2"}]
        proxmox = reaching(site.server, nodes=two_gpus, bridge="vmbr1", trusted=["127.0.0.1"])
        written(folder, name=NAME, proxmox=proxmox, network={"uplink": {"vlan": 5}})
        site.create()
        yield site


def scale(site, count, *names):
    """Pulumi's part of `workers scale`."""
    description.set_workers(site.file, count)
    stack.update(stack.select(site.file, NAME), names, print)


def assert_guarded(site, guest):
    options, rules = (site.proxmox.get(f"{guest.path}/firewall/{part}") for part in ("options", "rules"))
    assert guest.running
    assert (options["enable"], options["policy_in"], options["policy_out"]) == (1, "DROP", "DROP")
    assert options["macfilter"] == 1
    assert {rule["enable"] for rule in rules} == {1}


def test_a_gpu_that_shares_its_group_with_the_network_card_stops_up_before_any_change(site):
    devices = site.server.answers[PCI, "pve1"]
    devices.append(card("0000:02:00.0", 0, device_name="I225-V") | {"class": "0x020000"})
    with site.touching():
        assert "would lose the network card 0000:02:00.0 (I225-V)" in site.pulumi("up", "--yes", fails=True)
    devices.pop()


def test_up_from_nothing_leaves_every_guest_running_behind_its_firewall(site):
    site.pulumi("up", "--yes")
    guests = site.proxmox.guests()

    for host in hosts(description.load(site.file)):
        assert guests[host.guest_id].stands_for(host)
        assert_guarded(site, guests[host.guest_id])
    assert "rombar=1" in site.server.vm(4021).config["hostpci0"]
    assert site.appliance("cluster", "preflight")["passed"]


@pytest.mark.parametrize("flags", [(), ("--refresh",)])
def test_a_second_up_changes_nothing(site, flags):
    with site.touching():
        site.pulumi("up", "--yes", "--expect-no-changes", *flags)


def test_up_goes_from_3_to_5_workers_and_scale_to_2_touching_only_those(site):
    with site.touching("worker-04", "worker-05"):
        description.set_workers(site.file, 5)
        site.pulumi("up", "--yes")
    kept = site.file.read_text()
    site.file.write_text(kept + "sizes: {worker: {cores: 3}}\n")
    with site.touching("worker-03", "worker-04", "worker-05"):
        scale(site, 2, "worker-03", "worker-04", "worker-05")
    site.file.write_text(kept.replace("workers: 5", "workers: 2"))
    assert sorted(vm.name for vm in site.server.vms if "worker" in vm.name) == ["worker-01", "worker-02"]
    site.pulumi("preview", "--expect-no-changes")


def test_scale_makes_a_worker_again_that_was_deleted_in_proxmox(site):
    site.proxmox.stop("nodes/pve1/qemu/4102")
    site.proxmox.do("delete", "nodes/pve1/qemu/4102")
    with site.touching("worker-02"):
        scale(site, 2, "worker-02")
    assert_guarded(site, site.proxmox.guests()[4102])


def test_a_recycled_worker_is_no_change_to_pulumi(site):
    guests = site.proxmox.guests()
    template.reimage(site.proxmox, worker(site.proxmox.cluster, 1), guests[4101], guests[4201])
    with site.touching():
        site.pulumi("up", "--yes", "--refresh", "--expect-no-changes")


def test_a_replaced_worker_gets_its_firewall_again(site):
    with site.touching("worker-01"):
        site.pulumi("up", "--yes", "--replace", "**VmLegacy::worker-01")
    assert_guarded(site, site.proxmox.guests()[4101])


def test_destroy_is_refused_until_the_manuals_steps_and_then_leaves_the_template_and_the_way_in(site):
    with site.touching():
        site.pulumi("destroy", "--yes", fails=True)
    site.tear_down()

    assert [guest.template for guest in site.proxmox.guests().values()] == [True]
    assert not site.server.answers[MAPPINGS, None]
    assert site.proxmox.get("cluster/firewall/rules")
