import http.client
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import ollama
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from prometheus_client.parser import text_string_to_metric_families

from appliance.ollama.gateway import rules, upstream
from appliance.schema.grant import issue
from support.gateways import gateway_before
from support.scripted import Scripted, reply
from support.terminal import until

SECRET = "planted-7f3a"
CHAT = {"model": "small", "messages": [{"role": "user", "content": SECRET}], "stream": False}
KEY = Ed25519PrivateKey.generate()


class Recording(Scripted):
    """Notes each request, and answers generate as Ollama does."""

    def answer(self, path, request):
        self.seen.append((path, request))
        if path == "/api/generate":
            return {"response": "hi", "done": True, "context": [1, 2], "_debug_info": {"a": SECRET}}
        return super().answer(path, request)


@pytest.fixture
def server():
    with Recording(lambda request: f"{SECRET} back") as server:
        server.seen = []
        server.models["far"] = {"digest": "0", "remote_host": "http://127.0.0.1:9"}
        server.models["big:1t-cloud"] = {"digest": "1"}
        yield server


@pytest.fixture
def log():
    return []


@pytest.fixture
def url(server, log):
    with gateway_before(server.url, say=log.append) as url:
        yield url


def send(url, path, body=None, method=None, **headers):
    """Sends the path and the bytes exactly as given."""
    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
        content = json.dumps(body) if isinstance(body, dict) else body
        content = content.encode() if isinstance(content, str) else content
        connection.request(method or ("GET" if body is None else "POST"), path, content, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def metric(url, name, **labels):
    families = text_string_to_metric_families(send(url, "/metrics")[1])
    samples = [one for family in families for one in family.samples]
    wanted = [one for one in samples if one.name == f"appliance_gateway_{name}"]
    return sum(one.value for one in wanted if labels.items() <= one.labels.items())


def test_the_stock_client_works_through_it(url):
    client = ollama.Client(url, trust_env=False)
    assert client.chat("small", CHAT["messages"]).message.content == f"{SECRET} back"
    assert client.generate("small", "say hi").response == "hi"
    assert len(client.embed("embedder", ["a", "b"]).embeddings) == 2
    local = ["small:latest", "large:latest", "embedder:latest"]
    assert [one.model for one in client.list().models] == [one.model for one in client.ps().models] == local
    with pytest.raises(ollama.ResponseError, match="passes only") as refused:
        client.pull("small")
    assert refused.value.status_code == 403


@pytest.mark.parametrize(
    "asked",
    [
        *(f"POST /api/{name}" for name in ("pull", "push", "create", "copy", "embeddings", "me", "tags")),
        *("POST /api/delete", "POST /api/blobs/sha256:00", "GET /api/chat", "POST /metrics", "GET /"),
        *("POST /api/experimental/web_fetch", "POST /api/experimental/web_search", "POST /v1/completions"),
        *("POST /api/chat/", "POST /api/chat/../pull", "POST //api/chat", "POST /api/%63hat"),
        *("POST /API/chat", "POST /api/chat?x=1"),
    ],
)
def test_no_other_route_reaches_ollama(url, server, asked):
    method, path = asked.split()
    assert send(url, path, CHAT, method)[0] == 403
    assert server.seen == []


def test_a_cloud_model_is_refused_however_it_is_spelled(url, server):
    names = ("small:cloud", "big:1t-cloud", "small:CLOUD ", "x: cloud", "far", "FAR:latest", "library/far")
    shapes = (
        '{"model": %s}',
        '{"MODEL": %s}',
        '{"\\u006dodel": %s}',
        '{"model": "small", "model": %s}',
        '{"model": "small", "Model": %s}',
        '{"model": "small", "Model": "small", "model": %s}',
    )
    for route in ("chat", "generate", "embed", "show"):
        for body in (shape % json.dumps(name) for shape in shapes for name in names):
            status, text = send(url, f"/api/{route}", body)
            assert (status, "off site" in text) == (403, True), body
    assert send(url, "/api/show", {"Name": "far"})[0] == 403
    assert {path for path, _ in server.seen} == {"/api/tags"}


def test_ollama_is_sent_only_what_was_checked(url, server):
    body = (
        '{"Model": "x:cloud", "MODEL": "Library/Small", "meſſages": [], "new": 1, "format": {"b":1, "a":2}}'
    )
    assert send(url, "/api/chat", body)[0] == 200
    assert server.chats == [{"model": "small:latest", "messages": [], "format": {"b": 1, "a": 2}}]
    assert list(server.chats[0]["format"]) == ["b", "a"]


def test_the_list_of_models_follows_ollama(url, server, monkeypatch):
    assert send(url, "/api/chat", CHAT | {"model": "new"})[0] == 404
    server.models["new"] = {"digest": "2"}
    assert send(url, "/api/chat", CHAT | {"model": "new"})[0] == 200
    monkeypatch.setattr(upstream, "_LIST_SECONDS", 0)
    server.models["new"]["remote_host"] = "http://127.0.0.1:9"
    assert send(url, "/api/chat", CHAT | {"model": "new"})[0] == 403
    assert len(server.chats) == 1


def test_prompt_tokens_and_renderings_pass_in_neither_direction(url):
    for extra in ({"context": [1]}, {"Context": [1]}, {"_DEBUG_render_only": True}):
        assert send(url, "/api/generate", {"model": "small"} | extra)[0] == 403
    assert json.loads(send(url, "/api/generate", {"model": "small"})[1]) == {"response": "hi", "done": True}


def test_bad_bodies_are_refused_and_never_logged(url, server, log, caplog, capfd):
    for body in (
        *(SECRET, "", "[]", b"\xff\xfe\xfd", "[" * 100_000, f'{{"model": "{SECRET} x"}}', '{"model": 3}'),
        *('{"model": "small", "options": NaN}', '{"model": "small", "options": 1e999}'),
    ):
        assert send(url, "/api/chat", body)[0] == 400
    assert send(url, "/api/chat", CHAT, Origin="http://127.0.0.1:9")[0] == 403
    assert server.chats == []
    assert send(url, "/api/chat", CHAT | {"model": SECRET})[0] == 404
    assert send(url, f"/{SECRET}")[0] == 403
    assert send(url, "/api/chat", CHAT)[0] == 200
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as raw:
        raw.sendall(f"POST /api/chat HTTP/1.1\r\n{SECRET} no header\r\n\r\n".encode())
        assert b"400" in raw.recv(100)
    assert len(log) == 12
    assert SECRET not in "".join([*log, caplog.text, *capfd.readouterr(), send(url, "/metrics")[1]])


def test_a_large_body_is_refused_with_or_without_a_length(url, server, monkeypatch):
    monkeypatch.setattr(rules, "MAX_REQUEST_BYTES", 1000)
    body = json.dumps(CHAT | {"pad": "x" * 1000}).encode()
    assert send(url, "/api/chat", body)[0] == 413
    assert send(url, "/api/chat", iter([body[:600], body[600:]]))[0] == 413
    assert server.seen == []


def test_a_grant_opens_its_models_until_it_expires(server):
    def status(token, path="/api/chat", body=CHAT):
        return send(url, path, body, Authorization=f"Bearer {token}")[0]

    later = time.time() + 3600
    with gateway_before(server.url, [KEY.public_key()]) as url:
        forged = issue(Ed25519PrivateKey.generate(), ["small"], later)
        for token in ("", "é", "e30=", forged, issue(KEY, ["small"], time.time() - 1)):
            assert status(token) == status(token, "/api/tags", None) == 401
        assert send(url, "/api/version")[0] == 401
        assert server.seen == []
        small, none = issue(KEY, ["small"], later), issue(KEY, [], later)
        assert status(small) == status(none, "/api/show") == status(none, "/api/tags", None) == 200
        assert status(none) == status(small, body=CHAT | {"MODEL": "large"}) == 403
        assert len(server.chats) == 1


def test_ollamas_errors_pass_and_its_absence_is_told(url, server):
    server.script = lambda request: (500, {"error": "out of memory"})
    assert send(url, "/api/chat", CHAT) == (500, '{"error": "out of memory"}')
    server.script = lambda request: (200, b"<html>")
    assert send(url, "/api/chat", CHAT)[0] == 502
    server.stop()
    assert send(url, "/api/tags")[0] == send(url, "/api/chat", CHAT)[0] == 503
    assert metric(url, "upstream_up") == 0


def test_metrics_give_the_queue_and_ollamas_own_timings(url, server):
    go = threading.Event()
    timings = {"total_duration": 900_000_000, "eval_duration": 400_000_000, "eval_count": 8}
    server.script = lambda request: go.wait(60) and reply("x", **timings)
    server.models["small"] |= {"size": 100, "size_vram": 70}
    with ThreadPoolExecutor(4) as pool:
        for model in ("small", "small", "small", "large"):
            pool.submit(send, url, "/api/chat", CHAT | {"model": model})
        until(lambda: len(server.chats) == 4)
        busy = metric(url, "in_flight"), metric(url, "queue_depth")
        go.set()
    assert busy == (4, 2)
    assert metric(url, "in_flight") == metric(url, "queue_depth") == 0
    assert metric(url, "time_to_first_token_seconds_sum", model="small:latest") == pytest.approx(1.5)
    assert metric(url, "inter_token_latency_seconds_sum", model="large:latest") == pytest.approx(0.05)
    assert metric(url, "requests_total", route="chat", outcome="ok") == 4
    assert metric(url, "loaded_models") == len(server.models)
    assert metric(url, "loaded_model_bytes", model="small:latest", place="cpu") == 30


class ByHand:
    """An Ollama whose one reply the test writes, piece by piece."""

    def __init__(self, listener):
        self.listener, self.connection = listener, None

    def accept(self):
        while True:
            self.connection, _ = self.listener.accept()
            self.connection.settimeout(60)
            asked = self.connection.recv(65536)
            if asked.startswith(b"POST"):
                while not asked.endswith(b"}"):
                    asked += self.connection.recv(65536)
                return
            with self.connection:
                self.connection.sendall(b'HTTP/1.0 200 OK\r\n\r\n{"models": [{"name": "small:latest"}]}')

    def begin(self):
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/x-ndjson\r\nTransfer-Encoding: chunked\r\n\r\n"
        self.connection.sendall(head)

    def write(self, text):
        self.connection.sendall(b"%x\r\n%b\r\n" % (len(text), text.encode()))


@pytest.fixture
def streaming():
    """The server, which has been asked to generate, the caller's connection, and the gateway's URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        server = ByHand(listener)
        with (
            gateway_before(f"http://127.0.0.1:{listener.getsockname()[1]}") as url,
            closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as caller,
        ):
            caller.request("POST", "/api/generate", '{"model": "small"}')
            server.accept()
            listener.close()
            with server.connection:
                yield server, caller, url


def test_a_stream_passes_line_by_line_without_its_context(streaming):
    server, caller, url = streaming
    server.begin()
    server.write('{"response": "a", "done": false}\n{"respo')
    response = caller.getresponse()
    assert json.loads(response.readline())["response"] == "a"
    last = {"done": True, "eval_count": 2, "eval_duration": 10**9}
    server.write('nse": "b", "done": false}\n' + json.dumps(last | {"context": [7] * 100_000}) + "\n")
    server.write("")
    assert list(map(json.loads, response)) == [{"response": "b", "done": False}, last]
    assert metric(url, "time_to_first_token_seconds_count") == 1
    assert metric(url, "inter_token_latency_seconds_sum") == 0.5


def test_a_stream_that_ollama_breaks_off_ends_in_an_error(streaming):
    server, caller, _ = streaming
    server.begin()
    server.write('{"response": "a", "done": false}\n')
    response = caller.getresponse()
    response.readline()
    server.connection.close()
    assert "broke off" in json.loads(response.read())["error"]


@pytest.mark.parametrize("begun", [False, True])
def test_hanging_up_stops_ollama(streaming, begun):
    server, caller, url = streaming
    if begun:
        server.begin()
        server.write('{"response": "a", "done": false}\n')
        caller.getresponse().close()
    caller.close()
    assert server.connection.recv(1) == b""
    assert metric(url, "requests_total", outcome="cancelled") == 1
    assert metric(url, "in_flight") == 0
