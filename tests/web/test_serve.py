"""`appliance serve` as a process of its own, with nothing configured."""

import ipaddress
import json
import os
import re
import signal
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from appliance.governance.keys import private_pem
from support.terminal import until


@pytest.fixture
def start(tmp_path):
    """Starts `appliance`, with its output in the files `out` and `err`."""
    started = []

    def run(*arguments, **environment):
        out, err = (tmp_path / f"{len(started)}.{kind}" for kind in ("out", "err"))
        command = [sys.executable, "-m", "appliance", *map(str, arguments)]
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(command, stdout=stdout, stderr=stderr, env=os.environ | environment)
        process.out, process.err = out, err
        started.append(process)
        return process

    yield run
    for process in started:
        process.kill()
        process.wait()
        assert "Traceback" not in process.err.read_text()
        assert "mas_" not in process.err.read_text()


def url_of(server):
    until(lambda: "Serving on" in server.err.read_text() or server.poll() is not None)
    return re.search(r"Serving on (\S+)", server.err.read_text())[1]


def test_an_approved_run_outlasts_a_kill_and_a_stop_of_the_server(desk, start, command, client_home):
    desk.evalset(requires_approval=True)
    server = start("serve", "--port", 0)
    url = url_of(server)
    admin = partial(command, url, None)
    admin("login", server.out.read_text().split()[-1])
    code = admin("users", "add", "bob", "--role", "approver", "--json")["code"]
    token = admin("tokens", "create", "--role", "operator", "--json")["token"]
    spec = desk.spec(mode="v1", change={"model": "large"})
    asked = admin("run", spec, "--json", code=3)
    admin("approvals", "approve", asked["approval_id"], code=2)
    bob = partial(command, url, None)
    bob("login", code)
    bob("approvals", "approve", asked["approval_id"], "--reason", "fine")

    script, allowed = desk.ollama.script, [45]
    desk.ollama.script = lambda request: (
        until(lambda: len(desk.ollama.chats) < allowed[0]) and script(request)
    )
    remote = {"APPLIANCE_URL": url, "APPLIANCE_TOKEN": token, "APPLIANCE_HOME": str(client_home)}
    follower = start("runs", "resume", asked["run_id"], "--json", **remote)
    until(lambda: "requests" in follower.err.read_text())
    for ending, then in ((signal.SIGKILL, 100), (signal.SIGTERM, 10_000)):
        until(lambda: len(desk.ollama.chats) >= allowed[0])
        server.send_signal(ending)
        server.wait()
        assert command(None, None, "runs", "show", asked["run_id"], "--json")["status"] == "running"
        allowed[0] = then
        server = start("serve", "--port", url.rpartition(":")[2])
        assert url_of(server) == url
        assert not server.out.read_text()
    assert follower.wait(300) == 0
    assert "Still waiting" in follower.err.read_text()
    done = json.loads(follower.out.read_text())
    assert (done["verdict"], done["baseline"]["items"], done["best"]["items"]) == ("switch", 60, 60)
    assert len(desk.ollama.chats) < 2 * 120
    assert desk.metrics(done)["approval"]["approver"] == "bob"
    assert bob("audit", "verify", "--json")["ok"]


def test_ctrl_c_cancels_a_remote_run(desk, served, start):
    desk.evalset()
    go = threading.Event()
    desk.ollama.script = lambda request: go.wait(120) and ""
    remote = {"APPLIANCE_URL": served.url, "APPLIANCE_TOKEN": served.user("ann", "operator")}
    follower = start("run", desk.spec(), "--json", **remote)
    until(lambda: desk.ollama.chats)
    follower.send_signal(signal.SIGINT)
    assert follower.wait(120) == 1
    go.set()
    assert json.loads(follower.out.read_text())["status"] == "cancelled"


def test_over_tls_a_client_trusts_only_the_authority_that_it_is_given(start, command, tmp_path, monkeypatch):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=t"),
        datetime.now(UTC),
    )
    span = now - timedelta(days=1), now + timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, *span).add_extension(address, False)
    (tmp_path / "cert.pem").write_bytes(
        draft.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    )
    (tmp_path / "key.pem").write_bytes(private_pem(key))
    server = start(
        "serve", "--port", 0, "--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem"
    )
    url, code = url_of(server), server.out.read_text().split()[-1]
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert "APPLIANCE_CA_FILE" in command(url, None, "login", code, code=1)
    monkeypatch.setenv("APPLIANCE_CA_FILE", str(tmp_path / "cert.pem"))
    assert command(url, None, "login", code, "--json")["user"] == "admin"


def test_a_port_in_use_or_a_bad_certificate_is_bad_input(served, command, tmp_path):
    assert "Change --host or --port" in command(None, None, "serve", "--port", served.port, code=2)
    files = ("--tls-cert", tmp_path / "none", "--tls-key", tmp_path / "none")
    assert "two PEM files" in command(None, None, "serve", "--port", 0, *files, code=2)
