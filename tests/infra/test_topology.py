import os
import runpy
from fnmatch import fnmatch
from functools import cache
from itertools import pairwise

import pulumi
import pytest

from appliance.cluster.proxmox.stack import targets
from appliance.schema.errors import BadInput
from appliance.system.assets import asset
from support.clusters import KEY, SMALL, cluster, nodes, written
from support.pulumi_mocks import name_of, resources

CONTAINERS = {"router", "ui-gateway", "orchestrator", "queue", "registry", "vector", "mirror", "papers"}


@cache
def scaled(workers, count=1):
    return resources(cluster(workers=workers, proxmox={"nodes": nodes(count)}))


@pytest.fixture(scope="module")
def example():
    return resources(cluster())


def of_kind(made, kind):
    return {name: one for name, one in made.items() if one.kind == kind}


def parts_of(*numbers):
    return {f"worker-{n:02}{part}" for n in numbers for part in ("", "-rules", "-ipfilter", "-firewall")}


def difference(before, after):
    """What the engine would create, delete, and update or replace."""
    changed = {name for name in before.keys() & after.keys() if before[name][:3] != after[name][:3]}
    return after.keys() - before.keys(), before.keys() - after.keys(), changed


def ancestors(made, name):
    return {found for parent in made[name].after for found in (parent, *ancestors(made, parent))}


@pytest.mark.parametrize("count", [1, 2, 3])
def test_scaling_adds_or_removes_the_highest_workers_and_touches_nothing_else(count):
    assert difference(scaled(3, count), scaled(5, count)) == (parts_of(4, 5), set(), set())
    assert difference(scaled(5, count), scaled(2, count)) == (set(), parts_of(3, 4, 5), set())


def test_scaling_holds_from_1_to_64_workers():
    assert difference(scaled(1, 3), scaled(64, 3)) == (parts_of(*range(2, 65)), set(), set())


@pytest.mark.skipif(not os.environ.get("APPLIANCE_TEST_SLOW"), reason="takes minutes: make test-infra")
@pytest.mark.parametrize("count", [1, 2, 3])
def test_scaling_holds_for_every_step_to_64_workers(count):
    steps = (scaled.__wrapped__(workers, count) for workers in range(1, 65))
    for workers, (before, after) in enumerate(pairwise(steps), 2):
        assert difference(before, after) == (parts_of(workers), set(), set())


def test_the_shortcut_targets_exactly_what_scaling_changes():
    patterns = targets(["worker-04", "worker-05"])
    hit = {name for name in scaled(64, 3) if any(fnmatch(f"urn::type::{name}", one) for one in patterns)}
    assert hit == parts_of(4, 5)


def test_workers_are_spread_over_the_nodes_and_cloned_there_one_at_a_time():
    made = scaled(5, 3)
    workers = [made[f"worker-0{n}"].inputs for n in range(1, 6)]

    assert [(one["nodeName"], one["clone"]["vmId"]) for one in workers] == [
        *(("pve1", 4201), ("pve2", 4202), ("pve3", 4203), ("pve1", 4201), ("pve2", 4202))
    ]
    vms = of_kind(made, "VmLegacy")
    for name, other in ((a, b) for a in vms for b in vms if a < b):
        if vms[name].inputs["nodeName"] == vms[other].inputs["nodeName"]:
            assert name in ancestors(made, other)


def test_containers_are_unprivileged_and_those_with_state_are_protected(example):
    containers = of_kind(example, "ContainerLegacy")

    assert containers.keys() == CONTAINERS
    for name, one in containers.items():
        assert (one.inputs["unprivileged"], one.inputs["features"]) == (True, {"nesting": True})
        assert one.inputs["memory"]["swap"] == 0
        assert one.options.protect == one.inputs["protection"] == (name not in ("router", "papers"))
        assert {"initialization.userAccount", "operatingSystem.templateFileId"} == set(
            one.options.ignoreChanges
        )
        assert one.inputs["initialization"]["userAccount"] == {"keys": [KEY]}


def test_guests_start_at_boot_after_what_they_need(example):
    guests = of_kind(example, "ContainerLegacy") | of_kind(example, "VmLegacy")
    order = {name: one.inputs["startup"]["order"] for name, one in guests.items()}

    assert all(one.inputs.get("onBoot") or one.inputs.get("startOnBoot") for one in guests.values())
    chain = ["router", "mirror", "registry", "queue", "ollama-01", "orchestrator", "ui-gateway", "worker-01"]
    assert [order[name] for name in chain] == sorted({order[name] for name in chain})
    assert all(one.options.deleteBeforeReplace for one in guests.values())


def test_vms_stay_out_of_backups_and_need_no_agent_snippet_or_upgrade(example):
    for one in of_kind(example, "VmLegacy").values():
        (disk,), start = one.inputs["disks"], one.inputs["initialization"]
        assert (disk["backup"], disk["replicate"]) == (False, False)
        assert (one.inputs["agent"], start["upgrade"]) == ({"enabled": False}, False)
        assert not any(key.endswith("FileId") for key in start)
        assert start["userAccount"] == {"username": "deploy", "keys": [KEY]}
        assert one.inputs["serialDevices"] == [{"device": "socket"}]
        assert one.inputs["cpu"]["type"] == "host"
        assert one.inputs["cdrom"] == {"fileId": "none"}
        assert "disks[0].speed" in one.options.ignoreChanges


def test_each_gpu_goes_to_its_own_vm_by_a_complete_mapping(example):
    assert example["ollama-02"].inputs["hostpcis"] == [
        {"device": "hostpci0", "mapping": "mas-ollama-02-gpu0", "pcie": True, "rombar": True}
    ]
    assert example["ollama-02-gpu0"].inputs["maps"] == [
        {
            "node": "pve1",
            "path": "0000:41:00",
            "id": "10de:2684",
            "subsystemId": "1043:889d",
            "iommuGroup": 27,
        }
    ]
    assert example["ollama-03-gpu0"].inputs["maps"][0]["iommuGroup"] == 0
    assert "ollama-02-gpu0" in example["ollama-02"].after


def test_an_ollama_host_may_have_two_gpus_or_none_or_be_adopted():
    made = resources(cluster(ollama=[{"gpus": ["01:00", "41:00"]}, {}, {"adopt": "10.30.0.200"}]))

    assert [len(made[name].inputs["hostpcis"]) for name in ("ollama-01", "ollama-02")] == [2, 0]
    assert not any(name.startswith("ollama-03") for name in made)


@pytest.mark.parametrize(
    ("gpu", "message"),
    [("c1:00", "The IOMMU of pve1 is off"), ("05:00", r"lose the network card 0000:06:00.0 \(RTL8125\)")],
)
def test_a_gpu_that_cannot_be_passed_through_safely_stops_the_program(gpu, message):
    with pytest.raises(pulumi.RunError, match=message):
        resources(cluster(proxmox={"nodes": nodes(1, [gpu])}))


def test_the_small_examples_zones_are_on_a_bridge_that_only_the_router_leaves():
    made = resources(cluster(base=SMALL))
    guests = of_kind(made, "ContainerLegacy") | of_kind(made, "VmLegacy")
    legs = {
        (name, nic["bridge"], nic.get("vlanId"))
        for name, one in guests.items()
        for nic in one.inputs.get("networkDevices") or one.inputs["networkInterfaces"]
    }

    assert not {"ports", "address"} & made["bridge-pve"].inputs.keys()
    assert {leg for leg in legs if leg[1] != "vmbr1" or not leg[2]} == {("router", "vmbr0", None)}


def test_no_guest_is_on_management_and_only_the_mirror_has_a_resolver(example):
    macs = []
    for name, one in (of_kind(example, "ContainerLegacy") | of_kind(example, "VmLegacy")).items():
        nics = one.inputs.get("networkDevices") or one.inputs["networkInterfaces"]
        expected = {"router": [20, 30, 40, None], "ollama": [30], "worker": [40]}.get(
            name.split("-")[0], [20]
        )
        assert [nic.get("vlanId") for nic in nics] == expected
        resolver = "192.168.1.1" if name == "mirror" else "127.0.0.1"
        assert one.inputs["initialization"]["dns"]["servers"] == [resolver]
        macs += [nic["macAddress"] for nic in nics]
    assert len(set(macs)) == len(macs)


def test_the_bridge_and_the_management_vlan_are_created_on_request(example):
    proxmox = {"nodes": [nodes(1)[0] | {"trunk": "eno2"}], "bridge": "vmbr1", "add_management_vlan": True}
    made = resources(cluster(proxmox=proxmox, network={"uplink": {"vlan": 5}}))
    bridge, vlan = made["bridge-pve1"].inputs, made["management-pve1"].inputs

    assert (bridge["ports"], bridge["vlanAware"], bridge["vids"]) == (["eno2"], True, "5 10 20 30 40")
    assert (vlan["name"], vlan["address"]) == ("vmbr1.10", "10.10.0.11/24")
    assert {"bridge-pve1", "management-pve1"} <= made["router"].after
    assert not of_kind(example, "Bridge")


def test_the_admin_is_let_in_before_the_firewall_goes_on_and_after_the_stack_is_gone(example):
    assert example["datacenter"].after == {"management", "datacenter-rules"}
    assert example["management"].inputs["cidrs"] == [{"name": "192.168.1.10"}, {"name": "10.10.0.11"}]
    assert example["datacenter-rules"].options.retainOnDelete
    assert "datacenter" in example["worker-01"].after
    kept = resources(cluster(workers=1, proxmox={"datacenter_firewall": "keep"}))
    assert not {"datacenter", "management", "datacenter-rules"} & kept.keys()


def test_a_replaced_guest_gets_its_firewall_again(example):
    for part in ("rules", "ipfilter", "firewall"):
        options = example[f"worker-01-{part}"].options
        assert (
            [name_of(urn) for urn in options.replace_with] == [name_of(options.deletedWith)] == ["worker-01"]
        )


def test_resources_lie_in_their_guest_and_zone_and_keep_their_place_in_an_older_stack(example):
    places = {name: one.options.parent.rpartition(":index:")[2] for name, one in example.items()}

    assert places["pool"] == places["group-worker"] == "Datacenter::mas"
    assert places["ollama-02-gpu0"] == places["ollama-02-rules"] == places["ollama-02"] == "Guest::ollama-02"
    assert "Zone$" in example["ollama-02"].options.parent
    for name in example.keys() - {"proxmox"}:
        assert [alias.spec.noParent for alias in example[name].options.aliases] == [True]


def test_every_resource_names_its_provider_which_holds_no_token(example):
    assert example["proxmox"].inputs == {"endpoint": "https://10.10.0.11:8006", "insecure": "false"}
    assert all("::proxmox::" in one.options.provider for name, one in example.items() if name != "proxmox")


def test_another_clusters_stack_is_refused():
    with pytest.raises(BadInput, match="pulumi stack select --create mas"):
        resources(cluster(), stack="lab")


def test_the_program_reads_cluster_yaml_and_reports_its_faults(tmp_path, monkeypatch):
    def program():
        runpy.run_path(str(asset("infra")))

    monkeypatch.setenv("APPLIANCE_CLUSTER", str(written(tmp_path, workers=1, ollama=[{}])))
    # The mocks cannot tell their version, and neither can an old CLI.
    with pytest.raises(pulumi.RunError, match=r"too old.* or later"):
        resources(cluster(), program)
    monkeypatch.setattr(pulumi, "require_pulumi_version", lambda _: None)
    assert of_kind(resources(cluster(), program), "VmLegacy").keys() == {"ollama-01", "worker-01"}
    written(tmp_path, workers=0)
    with pytest.raises(pulumi.RunError, match="workers"):
        resources(cluster(), program)
