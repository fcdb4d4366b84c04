import socket
import subprocess
import sys

import httpx
import psutil
import pytest

from appliance.ollama.server import local_endpoint, own_ollama, running_ollama
from appliance.schema.errors import ApplianceError, BadInput
from appliance.system.home import cache
from support.processes import gone
from support.terminal import until


@pytest.mark.parametrize(
    ("setting", "endpoint"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("::", "http://[::1]:11434"),
        ("gpu-1", "http://gpu-1:11434"),
        ("https://gpu-1/ollama/", "https://gpu-1:443/ollama"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(setting, endpoint, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", setting)
    assert local_endpoint() == endpoint


@pytest.mark.parametrize("setting", ["gpu:port", "ftp://gpu", "ftp://gpu:21", "[::1"])
def test_a_malformed_ollama_host_is_named(setting, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", setting)
    with pytest.raises(BadInput, match="OLLAMA_HOST"):
        local_endpoint()


@pytest.mark.ollama
def test_our_own_ollama_is_private_and_ends_with_the_block(tmp_path, monkeypatch):
    monkeypatch.setenv("APPLIANCE_CACHE", str(cache()))
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("OLLAMA_DEBUG", "2")
    monkeypatch.setenv("OLLAMA_DEBUG_LOG_REQUESTS", "1")
    with own_ollama(log=tmp_path / "log") as endpoint:
        monkeypatch.setenv("OLLAMA_HOST", endpoint)
        assert endpoint.startswith("http://127.0.0.1:")
        assert running_ollama() == endpoint

    assert running_ollama() is None
    assert not (tmp_path / "user").exists()
    log = (tmp_path / "log").read_text()
    assert all(s in log for s in ("OLLAMA_DEBUG:INFO", "OLLAMA_DEBUG_LOG_REQUESTS:false", "NO_CLOUD:true"))


def test_our_own_ollama_and_its_runners_die_with_a_killed_parent(embed_model):
    script = (
        "from appliance.ollama.server import *\nwith own_ollama() as url: print(url, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        endpoint = parent.stdout.readline().strip()
        body = {"model": embed_model, "input": "x"}
        httpx.post(f"{endpoint}/api/embed", json=body, timeout=120, trust_env=False)
        family = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()

    assert len(family) >= 2
    until(lambda: gone(family), 30)


@pytest.fixture
def broken_ollama(tmp_path, monkeypatch):
    (tmp_path / "ollama").write_text("#!/bin/sh\necho no good; exit 7\n")
    (tmp_path / "ollama").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("APPLIANCE_CACHE", str(tmp_path / "cache"))


@pytest.mark.usefixtures("broken_ollama")
def test_an_ollama_that_cannot_start_points_to_its_log(tmp_path):
    with (
        pytest.raises(ApplianceError, match=r"exit code 7. Read .*start.log"),
        own_ollama(log=tmp_path / "start.log"),
    ):
        pass
    assert (tmp_path / "start.log").read_text() == "no good\n"


@pytest.mark.usefixtures("broken_ollama")
def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(BadInput, match=f"port {port}"), own_ollama(port):
            pass
