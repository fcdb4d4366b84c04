"""The package as a user installs it, away from the checkout. The git URL gives the last commit."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
UV = (sys.executable, "-m", "uv", "--quiet")
slow = pytest.mark.skipif(not os.environ.get("APPLIANCE_TEST_SLOW"), reason="make test-install")


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--wheel", "--out-dir", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


@slow
@pytest.mark.parametrize("tool", ["pip", "uv"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs(wheel, tmp_path, source, tool):
    package, python = wheel if source == "wheel" else f"git+{ROOT.as_uri()}", tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    install = (
        (python, "-m", "pip", "install") if tool == "pip" else (*UV, "pip", "install", "--python", python)
    )
    run(*install, package, cwd=tmp_path)
    command = python.with_name("appliance")

    summary = json.loads(run(command, "demo", "--json", cwd=tmp_path))
    assert summary["status"] == "completed"
    assert summary["verdict"] in ("switch", "keep", "inconclusive")
    assert summary["baseline"]["quality"] > 0.1
    assert Path(summary["artifacts"], "report.html").exists()


@slow
def test_the_deployment_works_from_a_wheel(wheel, tmp_path, monkeypatch):
    programs = tmp_path / "venv/bin"
    run(*UV, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    run(*UV, "pip", "install", "--python", programs / "python", f"{wheel}[infra]", cwd=tmp_path)
    paths = json.loads(run(programs / "appliance", "cluster", "paths", "--json", cwd=tmp_path))
    assert all(Path(path).is_relative_to(tmp_path) for path in paths.values())
    monkeypatch.setenv("APPLIANCE_CLUSTER", str(shutil.copy(paths["example"], tmp_path / "cluster.yaml")))
    monkeypatch.setenv("APPLIANCE_VAULT_KEY_FILE", str(tmp_path / "vault.key"))

    tasks = run(
        programs / "ansible-playbook", "--list-hosts", "--list-tasks", "site.yml", cwd=paths["playbooks"]
    )
    assert "worker-01" in tasks
    assert "ui_gateway : " in tasks
    assert Path(paths["infra"], "Pulumi.yaml").exists()
    run(programs / "python", "-c", "from topology import declare", cwd=paths["infra"])
