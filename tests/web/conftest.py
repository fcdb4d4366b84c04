"""A server in a thread of the test's process, and the command line run in that process too."""

import json
import signal
import socket
import sys
import threading

import httpx
import pytest
import uvicorn

from appliance.accounts import tokens, users
from appliance.cli import main
from appliance.cluster.stack.service import free_port
from appliance.runs.standalone import local_dispatcher
from appliance.schema.person import Person
from appliance.web.app import create_app
from support.terminal import until

HOST = Person(name="host", roles=frozenset({"admin"}))


class Served:
    def __init__(self, store):
        self.store, self.port = store, free_port()
        self.http = httpx.Client(trust_env=False, verify=False, timeout=120)
        self.start()

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port, self.app = listener.getsockname()[1], create_app(self.store, local_dispatcher())
        self.url = f"http://127.0.0.1:{self.port}"
        self._server = uvicorn.Server(uvicorn.Config(self.app, log_config=None, access_log=False, ws="none"))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        until(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    def code(self, name, *roles):
        return users.add(self.store, HOST, name, roles).code

    def user(self, name, *roles):
        """Adds a user, and gives their login token."""
        return tokens.log_in(self.store, self.code(name, *roles)).token

    def ask(self, token, method, path, headers=None, **options):
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        return self.http.request(method, f"{self.url}/api/v1{path}", headers=headers, **options)


@pytest.fixture
def served(store):
    server = Served(store)
    yield server
    server.http.close()
    server.stop()


@pytest.fixture
def client_home(tmp_path):
    return tmp_path / "client-home"


@pytest.fixture
def command(monkeypatch, capsys, tmp_path, client_home):
    """Runs `appliance` against a server. It gives the JSON that was printed, or else all the text."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def run(url, token, *arguments, code=0):
        capsys.readouterr()
        with monkeypatch.context() as patch:
            patch.setenv("APPLIANCE_URL", url or "")
            patch.setenv("APPLIANCE_TOKEN", token or "")
            patch.setenv("APPLIANCE_CONFIG", str(tmp_path / "config"))
            if url:
                patch.setenv("APPLIANCE_HOME", str(client_home))
            patch.setattr(sys, "argv", ["appliance", *map(str, arguments)])
            with pytest.raises(SystemExit) as ended:
                main()
        out, err = capsys.readouterr()
        assert ended.value.code == code, err
        return json.loads(out) if "--json" in arguments and out else out + err

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)
    assert not client_home.exists()
