import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from appliance.store.store import Store
from support.forked import forked

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

pytest_plugins = [
    "support.browser",
    "support.terminal",
    "support.fake_proxmox",
    "support.real_ollama",
    "support.services",
]

# A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has an installation of its own."""
    monkeypatch.setenv("APPLIANCE_HOME", str(tmp_path / "home"))
    for name in (
        "APPLIANCE_URL",
        "MLFLOW_TRACKING_URI",
        "OLLAMA_HOST",
        "APPLIANCE_GROBID_URL",
        "APPLIANCE_QDRANT_URL",
    ):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


@pytest.fixture
def store(home):
    return Store(home)


@pytest.fixture(scope="session")
def data():
    """The folder of public test data."""
    folder = Path(os.environ.get("APPLIANCE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no public test data: set APPLIANCE_TEST_DATA")
    return folder.absolute()


@pytest.fixture
def appliance(tmp_path):
    """Runs the command as a user would, and checks its exit code. `fresh` starts a new interpreter."""

    def run(*arguments, code=0, fresh=False, **options):
        command = ["appliance", *map(str, arguments)]
        if fresh or options.keys() - {"env", "input", "prepare"}:
            options |= {"capture_output": True, "text": True}
            done = subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, timeout=900, **options)
        else:
            done = forked(command, tmp_path, 900, **options)
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
