import os
import pickle
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import appliance
from appliance.sandbox.box import SandboxBroken, require_sandbox
from appliance.sandbox.patched import PatchedExperiment
from appliance.schema.errors import Refused
from appliance.system.home import cache
from appliance.system.programs import program
from support.processes import gone
from support.terminal import until

linux = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
PROJECT = Path(appliance.__file__).parent.parent


@pytest.fixture
def no_namespaces(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create namespace' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))


def test_macos_is_refused_with_the_fix(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(Refused, match="Linux VM"):
        require_sandbox()


def test_a_processor_without_a_filter_is_refused(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    with pytest.raises(Refused, match="x86-64 or ARM64"):
        require_sandbox()


@linux
def test_a_machine_without_namespaces_is_refused_with_the_cause_and_the_fix(no_namespaces):
    with pytest.raises(Refused, match=r"No permissions to create namespace.*max_user_namespaces"):
        require_sandbox()


@linux
def test_a_sandbox_that_does_not_start_is_an_error_and_never_a_score(no_namespaces):
    with PatchedExperiment({"experiment.py": ""}) as patch, pytest.raises(SandboxBroken) as raised:
        patch.build_messages({})
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@linux
def test_a_killed_worker_leaves_no_process():
    script = """if True:
        from appliance.sandbox.box import Box
        box = Box({"nap.py": "import time\\ndef nap(): open('asleep', 'w'); time.sleep(60)"})
        print(flush=True)
        box.call("nap.nap", [], 60)
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, cwd=PROJECT) as worker:
        worker.stdout.readline()
        bwrap, guest = psutil.Process(worker.pid).children(recursive=True)
        while worker.poll() is None and not Path(f"/proc/{guest.pid}/root/workspace/asleep").exists():
            pass
        worker.kill()
    until(lambda: gone([bwrap, guest]), 10)


@pytest.fixture
def open_path():
    """A PATH on which anyone can run bwrap. The one in this user's cache may be closed to others."""
    bwrap = program("bwrap", "bubblewrap")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        if bwrap.is_relative_to(cache()):
            shutil.copytree(bwrap.parents[1], folder, symlinks=True, dirs_exist_ok=True)
        yield os.pathsep.join([f"{folder}/bin", os.environ["PATH"]])


@linux
def test_an_ordinary_user_is_held_to_the_same_limits(open_path):
    script = """if True:
        from appliance.sandbox.box import Box
        code = "import os\\ndef fork(): os.fork() or os._exit(0)\\ndef fill(): bytes(2**30)"
        with Box({"m.py": code}) as box:
            print(*box.call("m.fork", [], 5).incidents, *box.call("m.fill", [], 5).incidents)
    """
    options = {"env": {"PATH": open_path, "PYTHONPATH": os.pathsep.join([str(PROJECT), *sys.path[1:]])}}
    if os.geteuid() == 0:
        options |= {"user": 65534, "group": 65534, "extra_groups": []}
    for python in (sys.executable, f"/usr/bin/python3.{sys.version_info.minor}"):
        probe = ["env", python, "-c", "import appliance.schema.base"]
        if subprocess.run(probe, capture_output=True, cwd="/", **options).returncode == 0:
            done = subprocess.run([python, "-c", script], capture_output=True, text=True, cwd="/", **options)
            assert done.stdout == "processes memory\n", done.stderr
            return
    pytest.skip("an ordinary user cannot read this installation")
