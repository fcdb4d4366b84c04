"""Scripts on a host, against an SSH server on loopback."""

import contextlib
import socket
import threading
import time

import paramiko
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.cluster.operations import shell
from appliance.cluster.site import Site
from support import clusters


class Worker(paramiko.ServerInterface):
    """Lets any key in, and answers a command with `behave(channel)`."""

    def __init__(self, site, listener):
        self.site, self.key, self.commands, self.behave = site, paramiko.ECDSAKey.generate(), [], None
        self._listener, self._asked = listener, threading.Event()

    def known_by(self, key):
        port = self._listener.getsockname()[1]
        self.site.known_hosts.write_text(f"[127.0.0.1]:{port} {key.get_name()} {key.get_base64()}\n")

    def run(self, script, feed=""):
        threading.Thread(target=self._serve, daemon=True).start()
        return shell.run(self.site, self.site.host("worker-01"), script, feed)

    def _serve(self):
        with (
            paramiko.Transport(self._listener.accept()[0]) as transport,
            contextlib.suppress(OSError, EOFError),
        ):
            transport.add_server_key(self.key)
            transport.start_server(server=self)
            if (channel := transport.accept(60)) and self._asked.wait(60):
                self.behave(channel)
                transport.join(60)

    def get_allowed_auths(self, username):
        return "publickey"

    def check_auth_publickey(self, username, key):
        return paramiko.common.AUTH_SUCCESSFUL

    def check_channel_request(self, kind, number):
        return paramiko.common.OPEN_SUCCEEDED

    def check_channel_exec_request(self, channel, command):
        self.commands.append(command.decode())
        self._asked.set()
        return True


@pytest.fixture
def worker(tmp_path, monkeypatch):
    monkeypatch.setenv("APPLIANCE_VAULT_KEY_FILE", str(tmp_path / "key"))
    site = Site(clusters.written(tmp_path))
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption())
    (site.folder / "ssh_key").write_bytes(Ed25519PrivateKey.generate().private_bytes(*form))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setattr(shell, "ssh_address", lambda *_: f"127.0.0.1:{listener.getsockname()[1]}")
        made = Worker(site, listener)
        made.known_by(made.key)
        yield made


def echoing(status):
    def behave(channel):
        fed = channel.makefile("rb").read()
        (channel.sendall_stderr if status else channel.sendall)(fed)
        channel.send_exit_status(status)
        channel.close()

    return behave


def test_a_secret_travels_as_input_and_not_in_the_command(worker):
    worker.behave = echoing(0)
    assert worker.run("cat; echo 'done'", "a secret") == "a secret"
    assert worker.commands == ["""sudo -n sh -ec 'cat; echo '"'"'done'"'"''"""]


def test_a_failure_names_the_host_and_its_reason(worker):
    worker.behave = echoing(1)
    with pytest.raises(shell.HostFault, match="failed on worker-01: the disk is full"):
        worker.run("true", "the disk is full\n")


def test_a_host_that_trickles_its_output_is_cut_off(worker, monkeypatch):
    def trickle(channel):
        channel.makefile("rb").read()
        for _ in range(600):
            channel.sendall(b".")
            time.sleep(0.05)
        channel.send_exit_status(0)
        channel.close()

    worker.behave = trickle
    monkeypatch.setattr(shell, "_SCRIPT_SECONDS", 1)
    with pytest.raises(shell.HostFault, match="worker-01"):
        worker.run("true")


def test_a_host_with_another_key_gets_no_command(worker):
    worker.known_by(paramiko.ECDSAKey.generate())
    with pytest.raises(shell.HostFault, match="another SSH host key"):
        worker.run("true", "a secret")
    assert worker.commands == []


def test_a_host_that_was_never_met_gets_no_command(worker):
    worker.site.known_hosts.unlink()
    with pytest.raises(shell.HostFault, match=r"run site\.yml"):
        worker.run("true", "a secret")
    assert worker.commands == []
