"""Pulumi's real Automation API, before a script that stands in for its command line."""

import sys

import pytest

from appliance.cluster.proxmox import stack
from appliance.schema.errors import ApplianceError, BadInput
from appliance.system.assets import asset

SCRIPT = """#!/bin/sh
[ "$1" = --non-interactive ] && shift
echo "$PWD $APPLIANCE_CLUSTER $PULUMI_PYTHON_CMD ${PULUMI_CONFIG_PASSPHRASE-unset}| $*" >> "$0.log"
case "$*" in
  version*) echo ${VERSION-v3.272.0} ;;
  "$FAILING"*) echo "$COMPLAINT" >&2; exit 255 ;;
  up*) echo "+ 4 created" ;;
  "stack history"*) echo '[{"kind": "update", "startTime": "2026-01-01T00:00:00.000Z", "message": "",
    "environment": {}, "config": {}, "result": "succeeded"}]' ;;
  "stack output"*) echo '{}' ;;
esac
"""


@pytest.fixture
def pulumi(tmp_path, monkeypatch):
    program = tmp_path / "pulumi"
    program.write_text(SCRIPT)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("FAILING", "nothing")
    for name in ("PULUMI_CONFIG_PASSPHRASE", "PULUMI_CONFIG_PASSPHRASE_FILE"):
        monkeypatch.delenv(name, raising=False)
    return program


def update(folder):
    said = []
    stack.update(stack.select(folder / "cluster.yaml", "mas"), ["worker-04"], said.append)
    return said


def test_the_program_runs_on_the_clusters_file_for_the_named_workers_alone(pulumi, tmp_path):
    assert update(tmp_path) == ["+ 4 created"]

    (line,) = (line for line in pulumi.with_suffix(".log").read_text().splitlines() if "| up " in line)
    assert line.startswith(f"{asset('infra')} {tmp_path / 'cluster.yaml'} {sys.executable} | up --yes")
    assert "--target **::worker-04 --target **::worker-04-* " in line
    assert "--stack mas" in line


@pytest.mark.parametrize(
    ("failing", "complaint", "message"),
    [
        ("stack select", "error: no stack named 'mas' found", "Run `pulumi up`"),
        ("stack select", "error: no backend", "(?s)does not start.*no backend"),
        ("up", "error: the stack is currently locked by 1 lock(s)", "pulumi cancel"),
        ("up", "error: update failed", "run this again"),
    ],
)
def test_pulumis_failures_are_explained(pulumi, tmp_path, monkeypatch, failing, complaint, message):
    monkeypatch.setenv("FAILING", failing)
    monkeypatch.setenv("COMPLAINT", complaint)
    with pytest.raises(ApplianceError, match=message):
        update(tmp_path)


def test_an_old_command_line_is_refused_with_the_least_version(pulumi, tmp_path, monkeypatch):
    monkeypatch.setenv("VERSION", "v3.125.0")
    with pytest.raises(ApplianceError, match=f"{stack.OLDEST_CLI}, your current CLI version is 3.125.0"):
        update(tmp_path)
    assert stack.OLDEST_CLI.removesuffix(".0") in (asset("infra").parent / "docs" / "proxmox.md").read_text()


def test_a_missing_command_line_is_explained(pulumi, tmp_path):
    pulumi.unlink()
    with pytest.raises(BadInput, match="Install Pulumi's CLI"):
        update(tmp_path)
