"""The registry's `appliance-logs`, in a folder of its own."""

import shutil
import subprocess
import types

import pytest

from tests.conftest import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs OpenSSH")


@pytest.fixture
def logs(tmp_path):
    """Files of 30, 20 and 10 days ago, each under a manifest of its own."""
    script = types.ModuleType("logs")
    exec((ROOT / "roles/logs/files/appliance-logs").read_text(), script.__dict__)
    script.LOGS, script.MANIFESTS = tmp_path / "logs", tmp_path / "manifests"
    script.KEY, script.SIGNERS = tmp_path / "key", tmp_path / "signers"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", script.KEY], check=True)
    script.SIGNERS.write_text(f"registry {(tmp_path / 'key.pub').read_text()}")
    script.MANIFESTS.mkdir()
    (script.LOGS / "host").mkdir(parents=True)
    script.files = [script.LOGS / "host" / f"{script.hour(days)}.log" for days in (30, 20, 10, 1)]
    for file in script.files[:3]:
        file.write_text("a line")
        script.seal(90)
    script.files[3].write_text("a line")
    return script


def test_old_files_and_their_manifests_go_and_the_rest_still_verifies(logs):
    logs.seal(25)
    logs.prune()
    assert [file.exists() for file in logs.files] == [False, True, True, True]
    assert [path.stem[-1] for path in logs.manifests()] == ["2", "3", "4"]
    assert not logs.verify()


@pytest.mark.parametrize("victim", ["logs/host/*.log", "manifests/*.json"])
def test_deleting_the_oldest_that_is_kept_is_not_taken_for_pruning(logs, tmp_path, victim):
    logs.seal(25)
    logs.prune()
    min(tmp_path.glob(victim)).unlink()
    assert logs.verify()


def test_a_manifest_without_the_signature_gives_no_file_up(logs):
    last = max(logs.manifests())
    last.write_text(last.read_text().replace('"first_hour": "2', '"first_hour": "9'))
    logs.prune()
    assert all(file.exists() for file in logs.files)
