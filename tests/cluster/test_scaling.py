"""Scale, sync and recycle: on the orchestrator's own use cases and fakepve, with the rest recorded."""

import json
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

import pytest
from typer.testing import CliRunner

from appliance.cli.app import app
from appliance.cluster.operations import ansible, draining, enrolment, ledger, steps
from appliance.cluster.proxmox import api, stack
from appliance.cluster.site import Site
from appliance.cluster.topology import description
from appliance.cluster.topology.hosts import hosts_of
from appliance.dispatch.status import WorkerStatus
from appliance.schema.errors import ApplianceError, BadInput
from appliance.schema.person import Person
from appliance.server import headcount
from appliance.store import drain_rows
from appliance.web.operation import supplied
from support.clusters import KEY, written
from support.fake_proxmox import add_template, reaching

ADMIN_HOST = Person(name="admin-host", roles=frozenset({"admin", "operator"}))
DISK = "local-lvm:vm-disk-with-leftovers"


class World:
    """Plays the dispatcher, Pulumi, Ansible and the broker. `steps` is what was done, in order."""

    def __init__(self, proxmox, store, path):
        self.pve, self.store, self.path = proxmox, store, path
        self.steps, self.failing, self.unreachable = [], set(), ()
        self.configured, self.enrolled, self.heard = set(), set(), set()
        self.busy, self.violations = set(), {}
        add_template(proxmox)
        for name in self.names():
            self._create(name)
            for members in (self.configured, self.enrolled, self.heard):
                members.add(name)

    def names(self):
        return [host.name for host in hosts_of(description.load(self.path), "worker")]

    def vms(self):
        return sorted(vm.name for vm in self.pve.vms if not vm.template)

    def command(self, *arguments):
        arguments = ["workers", *map(str, arguments), "--cluster", str(self.path), "--json"]
        self.steps.clear()
        return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)

    def assert_settled(self, count):
        names = [f"worker-{n:02}" for n in range(1, count + 1)]
        assert self.names() == self.vms() == sorted(self.enrolled) == sorted(self.heard) == names
        assert drain_rows.drained(self.store) == []
        last = headcount.headcount(self.store).last_sync
        assert (last.actual, last.error) == (count, None)

    def _step(self, what, *names):
        self.steps.append(" ".join((what, *names)))
        if what in self.failing:
            self.failing.remove(what)
            raise ApplianceError(f"{what} failed")

    def _create(self, name):
        config = {"tags": "mas;worker", "scsi0": DISK}
        self.pve.add_vm(4100 + int(name[-2:]), name, status="running", config=config)

    def call(self, function, **arguments):
        on_offer = {"store": self.store, "person": ADMIN_HOST, "dispatcher": self}
        return function(**supplied(function, on_offer), **arguments)

    def workers(self):
        drained = drain_rows.drained(self.store)

        def state(name):
            if name in self.busy:
                return "draining" if name in drained else "busy"
            return "lost" if name not in self.heard else "drained" if name in drained else "idle"

        return [
            WorkerStatus(name=n, state=state(n), drained=n in drained, last_violation=self.violations.get(n))
            for n in sorted({*self.heard, *drained})
        ]

    def drain(self, name, undo):
        assert not undo or name in self.vms() or name not in self.heard, "a deleted worker would get a job"
        self._step("undrain" if undo else "drain", name)

    def sleep(self, seconds):
        """Jobs end, and deleted workers fall silent."""
        self.busy.clear()
        self.heard &= set(self.vms())

    def pulumi(self, program, names, say):
        for name in names:
            assert name not in self.busy or name in self.names(), "a job was lost"
            if name in self.names() and name not in self.vms():
                self._create(name)
            elif name not in self.names():
                self.pve.vms[:] = [vm for vm in self.pve.vms if vm.name != name]
                self.configured.discard(name)
            if "pulumi" in self.failing:
                break
        self._step("pulumi", *names)

    def play(self, site, playbook, limit):
        assert playbook == "site.yml"
        assert set(limit) <= {host.name for host in hosts_of(site.cluster, "worker")}
        self._step("ansible", *limit)
        self.configured |= set(limit)

    def reconcile(self, site, say):
        self._step("enrol")
        names = {host.name for host in hosts_of(site.cluster, "worker")}
        self.enrolled = names & self.configured - set(self.unreachable)
        self.heard |= self.enrolled
        return enrolment.Enrolled(unreachable=self.unreachable)


@pytest.fixture
def world(pve, store, tmp_path, monkeypatch):
    world = World(pve, store, written(tmp_path, proxmox=reaching(pve)))
    monkeypatch.setattr("appliance.cluster.operations.logins.admin_host_client", lambda site: world)
    monkeypatch.setattr(Site, "forget_host", lambda site, name: world._step("forget", name))
    monkeypatch.setattr(stack, "select", lambda path, name: name)
    monkeypatch.setattr(stack, "update", world.pulumi)
    monkeypatch.setattr(ansible, "play", world.play)
    monkeypatch.setattr(enrolment, "reconcile", world.reconcile)
    monkeypatch.setattr(draining, "sleep", world.sleep)
    return world


def wish(world, count):
    world.call(headcount.set_headcount, count=count)


def test_growing_sets_up_the_new_workers_alone(world):
    assert world.command("scale", 5) == {"workers": 5, "added": ["worker-04", "worker-05"], "removed": []}
    assert world.steps == [
        *("forget worker-04", "forget worker-05"),
        *("pulumi worker-04 worker-05", "ansible worker-04 worker-05", "enrol"),
    ]
    world.assert_settled(5)


def test_shrinking_waits_for_jobs_and_leaves_no_drain_for_the_names_return(world):
    world.busy = {"worker-01", "worker-03"}

    assert world.command("scale", 1)["removed"] == ["worker-02", "worker-03"]
    assert world.steps[:4] == ["drain worker-02", "drain worker-03", "pulumi worker-02 worker-03", "enrol"]
    world.assert_settled(1)


def test_a_name_that_comes_back_is_no_longer_drained(world):
    drain_rows.add(world.store, "worker-04")
    world.command("scale", 4)
    world.assert_settled(4)


@pytest.mark.parametrize(
    ("count", "step"),
    [(5, "pulumi"), (5, "ansible"), (5, "enrol"), (1, "drain"), (1, "pulumi"), (1, "enrol"), (1, "undrain")],
)
def test_a_second_run_finishes_a_failed_one(world, count, step):
    world.failing = {step}
    with pytest.raises(ApplianceError, match=f"{step} failed"):
        world.command("scale", count)
    world.command("scale", count)
    world.assert_settled(count)

    assert world.command("scale", count) == {"workers": count, "added": [], "removed": []}
    assert world.steps == ["enrol"]


@pytest.mark.parametrize(("failed", "then"), [(5, ["scale", 3]), (1, ["scale", 3]), (5, ["sync"])])
def test_a_failed_run_can_be_taken_back_or_left_to_sync(world, failed, then):
    world.failing = {"pulumi"}
    with pytest.raises(ApplianceError):
        world.command("scale", failed)
    world.command(*then)
    world.assert_settled(then[-1] if then[0] == "scale" else failed)


def test_a_worker_that_cannot_be_enrolled_is_a_failure(world):
    world.unreachable = ("worker-04",)
    with pytest.raises(ApplianceError, match="worker-04 could not be enrolled"):
        world.command("scale", 4)


def test_a_file_that_was_edited_by_hand_is_caught_up_with(world):
    description.set_workers(world.path, 4)
    assert world.command("scale", 4)["added"] == ["worker-04"]


@pytest.mark.parametrize(
    ("spoil", "count", "message"),
    [
        (lambda world, patch: None, 100, "With 100 workers"),
        (lambda world, patch: patch.delenv(api.TOKEN_VARIABLE), 1, "needs a Proxmox API token"),
        (lambda world, patch: world.pve.add_vm(4105, "files"), 5, "4105, is that of files"),
        (lambda world, patch: world.pve.vms.pop(0), 5, "Run `appliance cluster template`"),
    ],
)
def test_what_cannot_succeed_changes_nothing(world, monkeypatch, spoil, count, message):
    before = world.path.read_bytes()
    spoil(world, monkeypatch)
    with pytest.raises(BadInput, match=message):
        world.command("scale", count)
    assert (world.steps, world.path.read_bytes()) == ([], before)


def test_an_idle_sync_renews_credentials_and_needs_no_proxmox(world, monkeypatch):
    monkeypatch.delenv(api.TOKEN_VARIABLE)
    wish(world, 3)
    world.command("sync")

    assert world.steps == ["enrol"]
    last = headcount.headcount(world.store).last_sync
    assert (last.actual, last.maximum, last.gpus, last.error) == (3, 8, 3, None)


def test_sync_enrols_first_and_tells_the_gui_why_it_cannot_scale(world, monkeypatch):
    wish(world, 5)
    with monkeypatch.context() as patch:
        patch.delenv(api.TOKEN_VARIABLE)
        with pytest.raises(BadInput):
            world.command("sync")
    assert world.steps == ["enrol"]
    assert "Proxmox API token" in headcount.headcount(world.store).last_sync.error

    world.failing = {"ansible"}
    with pytest.raises(ApplianceError):
        world.command("sync")
    assert headcount.headcount(world.store).last_sync.actual == 3
    world.command("sync")
    world.assert_settled(5)


@pytest.mark.parametrize(("asked", "given"), [(30, 8), (0, 1)])
def test_sync_keeps_the_guis_count_within_the_files_limits(world, asked, given):
    wish(world, asked)

    assert world.command("sync")["workers"] == len(world.vms()) == given
    told = headcount.headcount(world.store)
    assert told.desired == given
    assert f"{asked} became {given}" in told.last_sync.error


def test_an_old_wish_undoes_neither_a_later_edit_nor_a_later_scale(world):
    wish(world, 3)
    world.command("sync")
    description.set_workers(world.path, 2)
    assert world.command("sync")["workers"] == headcount.headcount(world.store).desired == 2

    wish(world, 6)
    world.command("scale", 4)
    assert world.command("sync")["workers"] == headcount.headcount(world.store).desired == 4


def test_one_command_at_a_time_changes_the_workers(world):
    wish(world, 5)
    with ledger.opened(Site(world.path).folder):
        assert world.command("sync")["workers"] == 3
        assert world.steps == ["enrol"]
        with pytest.raises(ApplianceError, match="Another command"):
            world.command("scale", 4)


def test_recycling_swaps_the_disk_once_the_job_has_ended(world, monkeypatch):
    world.busy = {"worker-02"}
    vm, while_waiting = world.pve.vm(4102), []
    monkeypatch.setattr(draining, "sleep", lambda s: (while_waiting.append(vm.status), world.sleep(s)))

    assert world.command("recycle", "worker-02") == {"recycled": ["worker-02"]}
    assert while_waiting == ["running"]
    assert world.steps == [
        "drain worker-02",
        "forget worker-02",
        "ansible worker-02",
        "enrol",
        "undrain worker-02",
    ]
    assert any(b"import-from%3Dlocal-lvm%3Abase-4201-disk-0" in body for _, _, body in world.pve.requests)
    assert vm.config["scsi0"].endswith("size=16G")
    assert "backup=0" in vm.config["scsi0"]
    assert (vm.status, unquote(vm.config["sshkeys"])) == ("running", KEY)
    changes = [
        (path.rpartition("4102/")[2], body) for method, path, body in world.pve.requests if method != "GET"
    ]
    assert [path for path, _ in changes] == ["status/stop", "config", "config", "resize", "status/start"]
    assert (changes[1][1], changes[3][1]) == (b"delete=scsi0&force=1", b"disk=scsi0&size=16G")


def test_recycling_all_stops_at_a_failure_and_sync_finishes_that_worker(world):
    world.failing = {"ansible"}
    with pytest.raises(ApplianceError):
        world.command("recycle", "--all")
    assert drain_rows.drained(world.store) == ["worker-01"]
    assert world.pve.vm(4102).config["scsi0"] == DISK

    world.pve.requests.clear()
    assert world.command("sync")["recycled"] == ["worker-01"]
    assert world.pve.requests == [], "its disk was clean already"
    world.assert_settled(3)


def test_a_worker_that_an_admin_drained_stays_drained(world):
    drain_rows.add(world.store, "worker-01")
    world.command("recycle", "worker-01")
    assert drain_rows.drained(world.store) == ["worker-01"]


def test_recycling_touches_only_this_clusters_workers(world):
    world.pve.vm(4102).config["tags"] = "theirs"
    for arguments, message in (
        [[], "or give --all"],
        [["registry"], "no worker"],
        [["worker-02"], "has no worker-02"],
    ):
        with pytest.raises(BadInput, match=message):
            world.command("recycle", *arguments)
        assert world.steps == []


def test_sync_recycles_once_for_each_new_violation(world):
    for moment in (datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 1, 2, tzinfo=UTC)):
        world.violations["worker-03"] = moment
        assert [world.command("sync")["recycled"] for _ in range(2)] == [["worker-03"], []]


def test_a_worker_with_a_violation_is_drained_even_where_it_cannot_be_recycled(world, monkeypatch):
    world.violations["worker-03"] = datetime(2026, 1, 1, tzinfo=UTC)
    wish(world, 4)
    with monkeypatch.context() as patch:
        patch.delenv(api.TOKEN_VARIABLE)
        with pytest.raises(BadInput, match="Proxmox API token"):
            world.command("sync")
    assert drain_rows.drained(world.store) == ["worker-03"]
    assert world.command("sync")["recycled"] == ["worker-03"]
    world.assert_settled(4)


def test_a_wish_that_comes_back_with_a_backup_is_not_followed(world):
    with ledger.opened(Site(world.path).folder) as opened:
        opened.note(wish=datetime.now(UTC) + timedelta(days=1))
    world.command("sync")
    wish(world, 1)
    assert world.command("sync")["workers"] == headcount.headcount(world.store).desired == 3


def test_restoring_an_upgrades_backup_lifts_the_upgrades_drains_and_no_other(world, tmp_path, monkeypatch):
    monkeypatch.setenv("APPLIANCE_VAULT_KEY_FILE", str(tmp_path / "vault.key"))
    site = Site(world.path)
    drain_rows.add(world.store, "worker-01")
    steps.drain(site)
    steps.seal_backup(site, folder := steps.begin_backup(site)["folder"])
    site.vault.drop("drained")
    steps.undrain(site, backup=folder)
    assert drain_rows.drained(world.store) == ["worker-01"]


def test_sync_recycles_one_overdue_worker_a_round(world):
    ages = {"worker-01": 169, "worker-02": 200, "worker-03": 167}
    with ledger.opened(Site(world.path).folder) as opened:
        opened.note(
            clean_since={name: datetime.now(UTC) - timedelta(hours=age) for name, age in ages.items()}
        )

    assert [world.command("sync")["recycled"] for _ in range(3)] == [["worker-02"], ["worker-01"], []]


def test_a_damaged_ledger_is_explained_and_credentials_are_still_renewed(world):
    (Site(world.path).folder / "workers.json").write_text('{"format": 2}')
    with pytest.raises(ApplianceError, match="from a newer appliance"):
        world.command("sync")
    assert world.steps == ["enrol"]
