"""Backup, rebuild and restore from 0.1.0. It replaces every host, so its name sorts last."""

import json
import os
import subprocess
import sys

import pytest

from lab import hosts, machines, quick
from lab.place import CLUSTER_FILE, run
from tests.conftest import ROOT
from tests.lab.visit import Visit

pytestmark = pytest.mark.slow

RELEASE = "8f6509a"
VARIABLES = {"cluster_without": ["qdrant"], "mitogen_ssh_compression": False}
WORK = """
import json, pathlib, shutil, sys
from tests.lab.visit import Visit
lab = Visit(pathlib.Path(sys.argv[1]))
spec = lab.spec(70)
run_id = lab.json("runs", "watch", lab.begin(spec))["run_id"]
lab.command("runs", "export", run_id, "--out", "before.zip")
shutil.copy(lab.json("key", "show")["path"], lab.folder / "key.pem")
print(json.dumps([spec, lab.json("runs", "list")]))
"""


def python(tree, *arguments, **settings):
    settings |= {"PYTHONPATH": str(tree), "ANSIBLE_CONFIG": str(tree / "playbooks/ansible.cfg")}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=tree,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def play(tree, lab, playbook, **variables):
    command = ("-m", "ansible", "playbook", f"playbooks/{playbook}", "-e", json.dumps(VARIABLES | variables))
    python(tree, *command, **quick.settings(lab.site))


@pytest.fixture
def left_by_0_1_0(tmp_path):
    """A search's spec and the list of runs. Its backup, pack and public key are in `tmp_path`."""
    (old := tmp_path / "release").mkdir()
    run("git", "-C", ROOT, "archive", "--output", tmp_path / "release.tar", RELEASE)
    run("tar", "-xf", tmp_path / "release.tar", "-C", old)
    # That release builds its hosts' wheel from the installed metadata, so it needs its own.
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "installed", old)
    for metadata in (tmp_path / "installed").glob("*.dist-info"):
        metadata.rename(old / metadata.name)
    lab = Visit(tmp_path)
    machines.destroy_all()
    for state in lab.site.folder.iterdir():
        if state.is_file() and not state.name.startswith("ssh_key"):
            state.unlink()
    CLUSTER_FILE.unlink()
    python(old, "-c", "from lab import hosts; hosts.up(hosts._OWN_FILE)")
    play(old, lab, "site.yml")
    assert "bookworm" in lab.on("registry", "cat /etc/os-release").stdout
    left = json.loads(python(old, "-c", WORK, tmp_path))
    play(old, lab, "backup.yml", backup_folder=str(tmp_path / "backup"))
    return left


def test_a_backup_of_0_1_0_restores_onto_new_hosts_with_its_runs_and_evidence(left_by_0_1_0, tmp_path):
    spec, (before,) = left_by_0_1_0
    machines.destroy_all()
    hosts.up(CLUSTER_FILE)
    lab = Visit(tmp_path)
    play(ROOT, lab, "site.yml")
    play(ROOT, lab, "restore.yml", backup_folder=str(tmp_path / "backup"))

    (after,) = lab.json("runs", "list")
    # The headline is worded anew from the stored figures.
    assert {key: after[key] for key in before} | {"headline": ""} == before | {"headline": ""}
    lab.command("runs", "export", before["run_id"], "--out", "after.zip")
    for pack in ("before.zip", "after.zip"):
        lab.command("verify", pack, "--key", "key.pem")
    lab.command("audit", "verify")
    # The set is still of use, though it is now encrypted.
    again = spec | {"mode": "eval", "search": {}}
    assert lab.json("runs", "watch", lab.begin(again))["status"] == "completed"
    lab.command("doctor")
