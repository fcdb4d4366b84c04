import signal
import subprocess
import sys

import pytest

from appliance.governance.destination import delivering

KILLED = """
import os, pathlib, sys
from appliance.governance.destination import delivering
with delivering(None, pathlib.Path(sys.argv[1])) as file:
    file.write(bytes(100_000))
    os.kill(os.getpid(), 9)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs files without a name")
def test_a_killed_export_leaves_nothing(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "pack.zip"]).returncode == -signal.SIGKILL
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("nameless", [True, False])
def test_an_export_replaces_the_last_and_removes_its_own_drafts_alone(tmp_path, monkeypatch, nameless):
    if not nameless:
        monkeypatch.setattr("appliance.system.files._nameless", lambda folder, mode: None)
    others = {".pack1.zip.0123abcd.part", ".pack[1].zip.mine.part"}
    for name in {".pack[1].zip.0123abcd.part", *others}:
        (tmp_path / name).touch()
    for content in (b"first", b"second"):
        with delivering(None, tmp_path / "pack[1].zip") as file:
            file.write(content)
        assert (tmp_path / "pack[1].zip").read_bytes() == content
    assert {path.name for path in tmp_path.iterdir()} == {"pack[1].zip", *others}
