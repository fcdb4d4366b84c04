import stat
from pathlib import Path

import pytest

from appliance.schema.errors import BadInput
from appliance.store.store import Store
from appliance.system.home import home


def test_a_setting_may_start_in_a_home_that_exists(monkeypatch):
    monkeypatch.setenv("APPLIANCE_HOME", "~/lab")
    assert home() == Path.home() / "lab"
    monkeypatch.setenv("APPLIANCE_HOME", "~no-such-user/lab")
    with pytest.raises(BadInput, match="unknown user's home"):
        home()


@pytest.mark.parametrize("earlier", [False, True], ids=["new", "of an earlier release"])
def test_a_home_made_with_mkdir_becomes_private(tmp_path, earlier):
    root = tmp_path / "made"
    root.mkdir()
    root.chmod(0o755)
    if earlier:
        (root / "records.db").touch()
        (root / "records.db").chmod(0o644)
    with Store(root).engine.connect():
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (root, *root.glob("records.db*"))}
    modes.pop("records.db.lock", None)
    assert modes == {"made": 0o700} | {f"records.db{end}": 0o600 for end in ("", "-wal", "-shm")}


def test_a_folder_that_everyone_shares_keeps_its_mode(tmp_path):
    (shared := tmp_path / "tmp").mkdir()
    shared.chmod(0o1777)
    Store(shared)
    assert stat.S_IMODE(shared.stat().st_mode) == 0o1777
