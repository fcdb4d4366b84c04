import asyncio
import json
import select
import socket

import httpx
import pytest

from appliance.cluster.stack.service import free_port
from appliance.ollama import tokens
from appliance.ollama.library import held_models
from appliance.ollama.server import running_ollama
from appliance.routing.worker.async_client import AsyncClient
from appliance.schema.errors import ApplianceError, BadInput
from support.gateways import gateway_before
from support.leaks import PLANTED, leaking
from support.scripted import Scripted

SENT = f"Bearer {PLANTED}"


@pytest.fixture
def guarded(scripted):
    scripted.token = PLANTED
    return scripted


def test_a_run_sends_the_token_to_its_endpoint_alone_and_writes_it_nowhere(desk, guarded, tmp_path):
    desk.evalset()
    assert "appliance models token" in desk.run(code=2)
    kept = desk.appliance("models", "token", f"{guarded.url}/v1/", input=f"Bearer {PLANTED}\r\n")
    guarded.bearers.clear()

    with Scripted(guarded.script) as other:
        done = desk.appliance("run", desk.spec(mode="v1", change={"model": other.uri("large")}), "--json")
    summary = json.loads(done.stdout)
    desk.appliance("runs", "export", summary["run_id"], "--out", "pack.zip")
    listed = desk.appliance("models", "token")

    assert summary["verdict"] == "switch"
    assert guarded.bearers == {SENT}
    assert other.chats
    assert SENT not in other.bearers
    assert guarded.url in listed.stdout
    assert not any(PLANTED in one.stdout + one.stderr for one in (kept, done, listed))
    assert leaking(tmp_path) == ["home/endpoint-tokens.json"]
    assert (tmp_path / "home/endpoint-tokens.json").stat().st_mode & 0o777 == 0o600


def test_the_other_clients_send_it_too(appliance, guarded, monkeypatch):
    async def version():
        async with AsyncClient(10, lambda: "a-grant") as line:
            return await line.describe(guarded.url, "version")

    tokens.keep(guarded.url, PLANTED)
    monkeypatch.setenv("OLLAMA_HOST", guarded.url)

    assert running_ollama() == guarded.url
    assert "small" in appliance("models", "list").stdout
    assert asyncio.run(version()) == {"version": guarded.version}
    with gateway_before(guarded.url) as url:
        assert httpx.get(f"{url}/api/tags", trust_env=False).json()["models"]
    assert guarded.bearers == {SENT}


def test_listing_models_over_tls_ignores_a_proxy_in_the_environment(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "")
        with pytest.raises(ApplianceError, match="No answer"):
            held_models(f"https://127.0.0.1:{free_port()}")
        assert not select.select([proxy], [], [], 0)[0]


def test_a_refused_token_is_explained_and_never_quoted(appliance, guarded, monkeypatch):
    tokens.keep(guarded.url, f"{PLANTED}-expired")
    monkeypatch.setenv("OLLAMA_HOST", guarded.url)

    said = [appliance("models", "list", code=1).stderr]
    with gateway_before(guarded.url) as url:
        said += [httpx.get(f"{url}/api/{route}", trust_env=False).text for route in ("tags", "version")]

    assert all("appliance models token" in text and PLANTED not in text for text in said)


def test_a_token_belongs_to_one_scheme_host_port_and_path():
    tokens.keep("https://gpu.example/ollama", PLANTED)

    assert tokens.authorization("https://gpu.example:443/ollama", "grant") == {"Authorization": SENT}
    for other in ("http://gpu.example/ollama", "https://gpu.example:8443/ollama", "https://gpu.example"):
        assert tokens.authorization(other, "grant") == {"Authorization": "Bearer grant"}
    tokens.keep("https://gpu.example/ollama", None)
    assert tokens.authorization("https://gpu.example/ollama") == {}


@pytest.mark.parametrize("given", ["", f"{PLANTED}\nmore", f"{PLANTED}é"])
def test_what_is_no_token_leaves_the_old_one(appliance, given):
    tokens.keep("https://gpu.example", "old")

    refusal = appliance("models", "token", "https://gpu.example", input=given, code=2).stderr

    assert "no token" in refusal
    assert PLANTED not in refusal
    assert tokens.authorization("https://gpu.example") == {"Authorization": "Bearer old"}


def test_a_file_that_was_written_by_hand_may_spell_the_endpoint_otherwise(home):
    home.mkdir()
    document = {"format": 1, "tokens": {"https://GPU.example:443/": PLANTED}}
    (home / "endpoint-tokens.json").write_text(json.dumps(document))

    assert tokens.authorization("https://gpu.example") == {"Authorization": SENT}


@pytest.mark.parametrize(("content", "words"), [('{"format": 2}', "newer format"), (PLANTED, "is damaged")])
def test_an_unreadable_file_is_named_and_not_quoted(home, content, words):
    home.mkdir()
    (home / "endpoint-tokens.json").write_text(content)

    with pytest.raises(BadInput, match=words) as raised:
        tokens.authorization("https://gpu.example")
    assert PLANTED not in str(raised.value)
