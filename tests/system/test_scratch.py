import os
import tempfile

import pytest

from appliance.system import scratch as module
from appliance.system.scratch import scratch


@pytest.fixture(autouse=True)
def disk(tmp_path, monkeypatch):
    """A machine with no folder in memory."""
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(module, "_MEMORY", tmp_path / "absent")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    return tmp_path / "temp"


def test_files_are_overwritten_and_deleted_after_a_failure_too(disk, tmp_path):
    def fail():
        with scratch() as folder:
            (folder / "items").write_bytes(b"secret")
            (folder / "items").chmod(0o400)
            os.link(folder / "items", tmp_path / "same-blocks")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert (list(disk.iterdir()), (tmp_path / "same-blocks").read_bytes()) == ([], bytes(6))


def test_what_a_killed_process_left_is_wiped_and_a_live_ones_is_not(disk):
    left = disk / "appliance-scratch-killed" / "in-use"
    left.mkdir(parents=True)
    (left / "items").write_bytes(b"secret")
    with scratch() as first:
        (first / "items").write_bytes(b"in use")
        with scratch():
            assert ((first / "items").read_bytes(), left.parent.exists()) == (b"in use", False)
