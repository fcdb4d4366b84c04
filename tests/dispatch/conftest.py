import os
import secrets
import subprocess
import sys
from contextlib import ExitStack

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.dispatch import link, permissions
from appliance.dispatch.broker import BrokerWorkers
from appliance.governance.keys import public_pem
from appliance.ollama.pinning import pin
from support import jobs
from support.scripted import Scripted


@pytest.fixture(scope="session")
def words(tmp_path_factory):
    return jobs.bundle(tmp_path_factory.mktemp("bundles"))


@pytest.fixture
def errand(words):
    """Makes jobs that a real worker can run. `errand.ollama` is their endpoint."""
    with jobs.Shelves() as shelves, Scripted(lambda request: "yes") as ollama:
        held, pinned = shelves.hold(words), pin(ollama.url, "small", "")

        def make(bundle=held, **fields):
            return jobs.job(bundle, ollama.url, pinned, **fields)

        make.ollama, make.shelves = ollama, shelves
        yield make


class Site:
    """A virtual host of its own, with accounts that have the least permissions."""

    def __init__(self, rabbitmq, folder, stack):
        self._rabbitmq, self.folder, self._stack = rabbitmq, folder, stack
        self._vhost, self.key = secrets.token_hex(4), Ed25519PrivateKey.generate()
        (folder / "jobs.pem").write_bytes(public_pem(self.key.public_key()))
        self.url = rabbitmq.add_account("orchestrator", *permissions.orchestrator(), vhost=self._vhost)

    def account(self, name):
        return self._rabbitmq.add_account(name, *permissions.worker(name), vhost=self._vhost)

    def workers(self, **options):
        return BrokerWorkers(self.url, self.key, **options)

    def channel(self, url=None):
        line = link.connection(url or self.url, confirm=True)
        line.heartbeat = 0
        self._stack.callback(line.collect)
        return line.default_channel

    def start(self, name):
        """A real `appliance worker`, whose home, working and temporary folder is `folder / name`."""
        place = self.folder / name
        place.mkdir(exist_ok=True)
        folders = dict.fromkeys(("HOME", "TMPDIR", "APPLIANCE_HOME"), str(place))
        with (self.folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "appliance", "worker", "--key", self.folder / "jobs.pem"],
                env=os.environ | folders | {"APPLIANCE_BROKER_URL": self.account(name)},
                cwd=place,
                stdout=log,
                stderr=log,
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()


@pytest.fixture
def site(rabbitmq, tmp_path):
    rabbitmq.start()
    with ExitStack() as stack:
        yield Site(rabbitmq, tmp_path, stack)
