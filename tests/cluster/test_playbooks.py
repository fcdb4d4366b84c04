"""What can be known of the playbooks without hosts. The lab runs them."""

import json
import re
import tomllib
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from appliance.accounts import users
from appliance.accounts.local_user import local_person
from appliance.cluster.doctor.probes import probes
from appliance.cluster.operations import backups, enrolment
from appliance.cluster.operations.inventory import host_variables, shared_variables
from appliance.cluster.operations.seeding import ADMIN_HOST, Pool, seed
from appliance.cluster.operations.steps import STEPS
from appliance.cluster.topology.hosts import hosts
from appliance.cluster.topology.schema import Allow
from appliance.dispatch.status import WorkerStatus
from appliance.governance.policy_file import site_policy, write_policy
from appliance.schema.errors import BadInput
from appliance.schema.policy import POOL, SitePolicy
from appliance.server import staffing
from tests.cluster.test_keyring import site
from tests.conftest import ROOT

__all__ = ["site"]


def pins(path):
    return set(re.findall(r"(?m)^([\w.-]+)==(\S+)", path.read_text()))


@pytest.mark.parametrize(("lock", "extra"), [("hosts.txt", "cluster"), ("admin.txt", "infra")])
def test_the_hosts_get_the_versions_that_the_tests_ran_on(lock, extra):
    project, locked = (
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"],
        pins(ROOT / "playbooks/locks" / lock),
    )
    needed = {
        canonicalize_name(Requirement(line).name)
        for line in project["dependencies"] + project["optional-dependencies"][extra]
    }
    assert needed <= {name for name, _ in locked}, "run make lock"
    assert {name for name, _ in locked - pins(ROOT / "requirements.lock")} <= {"setuptools"}, "run make lock"


def test_each_role_has_argument_specs_and_each_step_exists():
    roles = [path for path in (ROOT / "roles").iterdir() if path.is_dir()]
    assert [role.name for role in roles if not (role / "meta/argument_specs.yml").exists()] == []
    files = [*(ROOT / "playbooks").glob("*.yml"), *(ROOT / "roles").glob("*/tasks/*.yml")]
    assert {name for file in files for name in re.findall(r" step: (\w+)", file.read_text())} == STEPS.keys()


def test_the_inventory_makes_and_holds_no_secret(site):
    shared_variables(site)
    assert all(host_variables(site.cluster, host) for host in hosts(site.cluster))
    assert not site.vault.path.exists()


@pytest.mark.parametrize(
    ("allow", "target", "settings"),
    [
        ({}, set(), set()),
        ({"workers_to_papers": True}, {"papers"}, {"APPLIANCE_GROBID_URL"}),
        ({"workers_to_vector": True}, {"vector"}, {"APPLIANCE_QDRANT_URL", "APPLIANCE_QDRANT_KEY"}),
    ],
)
def test_workers_get_the_papers_services_only_where_allowed_and_only_to_read(site, allow, target, settings):
    site.cluster = site.cluster.model_copy(update={"allow": Allow(**allow)})
    reached = {one.target for one in probes(site.cluster, site.host("worker-01"), None) if one.allowed}
    given = enrolment._settings(site)
    assert (reached & {"papers", "vector"}, given.keys()) == (target, settings)
    assert given.get("APPLIANCE_QDRANT_KEY") in (None, site.vault.password("qdrant-read-only"))


def test_the_front_ends_locks_name_no_registry_and_no_torch():
    locks = ROOT / "playbooks/locks"
    packages = json.loads((locks / "flowise/package-lock.json").read_text())["packages"]
    assert not [name for name, package in packages.items() if "resolved" in package]
    assert "torch" not in dict(pins(locks / "open-webui.txt"))


def test_a_new_worker_changes_no_other_hosts_rules(site):
    more = site.cluster.model_copy(update={"workers": 7})
    for host in hosts(site.cluster):
        assert host_variables(site.cluster, host) == host_variables(more, host)


def test_the_doctor_expects_a_worker_to_reach_four_kinds_of_host_and_probes_all_others(site):
    tried = probes(site.cluster, site.host("worker-01"), None)
    assert {one.target for one in tried if one.allowed} == {"mirror", "queue", "registry"} | {
        f"ollama-0{n}" for n in (1, 2, 3)
    }
    denied = {str(one) for one in tried if not one.allowed}
    assert {"orchestrator 8470/tcp", "worker-03 22/tcp", "registry 5432/tcp", "node pve1 8006/tcp"} <= denied


def test_seeding_sets_the_pool_and_leaves_the_rest_of_the_admins_policy(store):
    write_policy(store, local_person(store), SitePolicy(approval_days=2, slots={"http://own:1": 3}))
    assert len(list(seed(store, Pool(pool=POOL, slots={"https://a:1": 1, "https://b:1": 2})))) == 2
    smaller = Pool(pool=POOL, slots={"https://b:1": 4})
    assert len(list(seed(store, smaller))) == 1
    assert list(seed(store, smaller)) == []
    policy = site_policy(store)
    assert (policy.approval_days, policy.pools) == (2, {POOL: ("https://b:1",)})
    assert policy.slots == {"http://own:1": 3, "https://b:1": 4}
    assert [user.name for user in users.listed(store, local_person(store))] == [ADMIN_HOST]
    assert users.first_admin(store) is None


def test_a_backup_that_is_unfinished_damaged_or_anothers_is_refused(site, tmp_path):
    (folder := tmp_path / "backup").mkdir()
    (folder / "registry.tar.age").write_bytes(b"sealed")
    with pytest.raises(BadInput, match="no finished backup"):
        backups.check(site, folder)
    site.keyring.lasting_key("backup")
    backups.seal(site, folder)
    assert backups.check(site, folder).files.keys() == {"registry.tar.age", "cluster.yaml", "vault.json"}
    site.vault.path.unlink()
    with pytest.raises(BadInput, match="another vault"):
        backups.check(site, folder)
    (folder / "registry.tar.age").write_bytes(b"seal")
    with pytest.raises(BadInput, match="missing or damaged"):
        backups.check(site, folder)


def test_workers_that_an_admin_had_drained_stay_so_after_an_interrupted_upgrade(site, monkeypatch):
    drained = {"worker-01": False, "worker-02": True}

    def call(function, name=None, undo=False):
        if function is staffing.drain:
            drained[name] = not undo
        return [WorkerStatus(name=one, state="idle", drained=is_so) for one, is_so in drained.items()]

    monkeypatch.setattr(
        "appliance.cluster.operations.logins.admin_host_client", lambda site: SimpleNamespace(call=call)
    )
    assert [STEPS["drain"](site)["changed"] for _ in range(2)] == [True, False]
    assert all(drained.values())
    STEPS["undrain"](site)
    assert drained == {"worker-01": False, "worker-02": True}
