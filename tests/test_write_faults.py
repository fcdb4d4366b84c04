"""A kill or a full disk during any write leaves the store whole, and the command can be given again.

Every moment is checked for damage. APPLIANCE_TEST_SLOW=1 also repeats the command from every moment, and not
from a few.
"""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from appliance.accounts.local_user import local_person
from appliance.evalsets.keys import destroyed
from appliance.governance import auditing, evidence, keys
from appliance.governance.policy import site_policy
from appliance.governance.verification import verify_pack
from appliance.registry import datasets
from appliance.runs import records
from appliance.store.store import Store
from appliance.system.programs import program
from support.forked import forked
from support.terminal import pin_order, tickets
from support.write_faults import copy_at_each_change, fill_disk_at, no_room_for_reports

SLOW = os.environ.get("APPLIANCE_TEST_SLOW")
SMALL_DISK = os.environ.get("APPLIANCE_TEST_SMALL_DISK")


def importing(desk):
    pin_order(desk.store, "tickets")
    flags = ("--name", "tickets", "--version", "1", "--input", "text", "--target", "label")
    return "evalset", "import", desk.csv("tickets", tickets(30)), *flags


def running(desk):
    desk.evalset(rows=tickets(30))
    return "run", desk.spec(mode="v1", change={"model": "large"})


def withdrawing(desk):
    desk.appliance(*running(desk))
    return "evalset", "withdraw", "tickets/1", "--reason", "Asked for"


def rotating(desk):
    desk.appliance(*running(desk))
    return "key", "rotate"


def state(home, folder):
    """What the store holds, once every part of it has been checked."""
    store = Store(home)
    person = local_person(store)
    site_policy(store)
    assert auditing.verify(store).faults == ()
    bundles = datasets.verify_bundles(store, person)
    assert [entry.problem for entry in bundles if entry.problem] == []
    imported = auditing.entries(store, person, action="evalset.import").entries
    assert {f"{entry.name}/{entry.version}" for entry in bundles} <= {one.sets[0] for one in imported}
    done = [run for run in records.listed(store, person) if run.status == "completed"]
    for run in done:
        evidence.export(store, person, run.run_id, folder / "pack.zip")
        assert verify_pack(folder / "pack.zip", keys.describe(store).path).faults == ()
    assert auditing.verify(store).faults == ()
    store.engine.dispose()
    files = {path.name for path in home.rglob("*") if path.name.endswith((".parquet", ".parquet.part"))}
    return [(entry.name, entry.status) for entry in bundles], {run.headline for run in done}, files


def some(moments):
    return moments if SLOW else moments[len(moments) // 3 :: len(moments) // 2 + 1]


@pytest.mark.parametrize("work", [importing, running, withdrawing, rotating])
def test_a_kill_at_any_moment(desk, home, tmp_path, work):
    command, copies = work(desk), tmp_path / "copies"
    desk.store.engine.dispose()
    copies.mkdir()
    desk.appliance(*command, prepare=partial(copy_at_each_change, home, copies))
    wanted, moments = state(home, tmp_path), sorted(copies.iterdir())
    assert len(moments) >= 3
    for moment in moments:
        shutil.rmtree(home)
        moment.rename(home)
        state(home, tmp_path)
        if moment in some(moments):
            desk.appliance(*command)
            assert state(home, tmp_path) == wanted, moment.name


def test_a_run_whose_report_cannot_be_written_says_why_and_resumes(desk):
    failed = json.loads(desk.appliance(*running(desk), "--json", code=1, prepare=no_room_for_reports).stdout)
    assert "the disk is full. Mend that and retry." in failed["error"]
    assert desk.json("runs", "resume", failed["run_id"])["status"] == "completed"


@pytest.mark.skipif(sys.platform != "linux" or bool(SMALL_DISK), reason="needs bubblewrap, once")
def test_a_full_disk(tmp_path):
    """Runs the next test with a disk of 16 MiB, which needs no root."""
    disk = tmp_path / "disk"
    disk.mkdir()
    box = [program("bwrap", "bubblewrap"), "--dev-bind", "/", "/", "--size", 16 * 2**20, "--tmpfs", disk]
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        __file__,
        "-k",
        "small_disk",
        "--basetemp",
        tmp_path / "in",
    ]
    environment = os.environ | {"APPLIANCE_TEST_SMALL_DISK": str(disk)}
    done = subprocess.run(list(map(str, box + tests)), env=environment, capture_output=True, text=True)
    assert "5 passed" in done.stdout, done.stdout


if SMALL_DISK:

    @pytest.fixture
    def home(monkeypatch):
        home = Path(SMALL_DISK, "home")
        shutil.rmtree(home, ignore_errors=True)
        monkeypatch.setenv("APPLIANCE_HOME", str(home))
        return home

    @pytest.mark.parametrize("work", [importing, running, withdrawing, rotating])
    def test_on_a_small_disk(desk, home, tmp_path, work):
        command, copies = work(desk), tmp_path / "copies"
        desk.store.engine.dispose()
        copies.mkdir()
        shutil.copytree(home, tmp_path / "before")
        desk.appliance(*command, prepare=partial(copy_at_each_change, home, copies))
        wanted = state(home, tmp_path)
        for change in some(range(len(list(copies.iterdir())))):
            shutil.rmtree(home)
            shutil.copytree(tmp_path / "before", home)
            fill = partial(fill_disk_at, home, change)
            done = forked(["appliance", *map(str, command)], tmp_path, 300, prepare=fill)
            (home.parent / "filler").unlink()
            assert "Traceback" not in done.stderr, done.stderr
            assert done.returncode == 0 or (done.returncode == 1 and "is full" in done.stderr), done.stderr
            state(home, tmp_path)
            desk.appliance(*command)
            assert state(home, tmp_path) == wanted, change

    def test_a_withdrawal_destroys_the_key_on_a_small_disk_that_is_full_already(desk, home):
        command = withdrawing(desk)
        desk.store.engine.dispose()
        with (home.parent / "filler").open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(home).free)
        said = desk.appliance(*command, code=1).stderr
        assert destroyed(desk.store.bundles, "tickets/1")
        (home.parent / "filler").unlink()
        assert "The key of tickets/1 is destroyed" in said
        assert "is full" in said
        assert "Deleted what was left of tickets/1: Asked for." in desk.appliance("runs", "list").stderr
