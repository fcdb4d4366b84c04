"""A scripted Ollama on loopback, for faults, scale and replay."""

import hashlib
import json
import re
import socket
import threading
import time
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from appliance.cluster.stack.service import free_port


def question(request):
    return request["messages"][-1]["content"]


def chance(*parts):
    """A number in [0, 1) that depends on the parts alone."""
    return int(hashlib.sha256(repr(parts).encode()).hexdigest()[:12], 16) / 16**12


def reply(text, **fields):
    """A whole /api/chat body."""
    return {
        "message": {"role": "assistant", "content": text},
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": 20,
        "eval_count": 1 + len(text) // 4,
        "prompt_eval_duration": 10_000_000,
        "eval_duration": 20_000_000,
    } | fields


class Scripted:
    """`script(request)` gives a reply's text, a whole body, or a pair of status and body.

    With `seconds`, each chat request holds the server's one slot for that long. With `token` set, it acts as
    a proxy that wants that one. `bearers` are the Authorization headers that it has seen.
    """

    def __init__(self, script=lambda request: "", models=("small", "large", "embedder"), seconds=0.0):
        self.script, self.seconds, self.version = script, seconds, "0.24.0"
        self.models = {name: {"digest": hashlib.sha256(name.encode()).hexdigest()} for name in models}
        self.chats, self.embeds, self.keep = [], [], True
        self.token, self.bearers = None, set()
        self.port = free_port()
        self._slot, self._connections, self._server = threading.Lock(), set(), None
        self.start()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def uri(self, model="small"):
        return f"ollama://{model}@{self.url}"

    def start(self):
        """Also after `stop`, on the same port."""
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.owner, self.port = self, self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        """Dies as a killed server does, with its connections cut."""
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.server_close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def answer(self, path, request):
        if path == "/api/version":
            return {"version": self.version}
        if path in ("/api/tags", "/api/ps"):
            names = {name: name if ":" in name else f"{name}:latest" for name in self.models}
            return {"models": [{"name": full, "model": full} | self.models[n] for n, full in names.items()]}
        name = request.get("model", "").removesuffix(":latest")
        if name not in self.models:
            return 404, {"error": f"model '{name}' not found"}
        if path == "/api/show":
            return {"capabilities": ["embedding" if "embed" in name else "completion"]} | self.models[name]
        if path == "/api/delete":
            return self.models.pop(name) and {}
        if path == "/api/embed":
            self.embeds.append(request)
            seen = [text * (not self.models[name].get("blind")) or "nothing" for text in request["input"]]
            return {"embeddings": list(map(_bag_of_words, seen))}
        if path != "/api/chat":
            return 404, {"error": "no such route"}
        self.chats.append(request if self.keep else None)
        if self.seconds:
            with self._slot:
                time.sleep(self.seconds)
        return self.chat(request)

    def chat(self, request):
        said = self.script(request)
        return reply(constrained(said, request)) if isinstance(said, str) else said


def ruling(request, accepted):
    """That of a judge that passes its controls."""
    case = json.loads(question(request))
    return "correct" if case["response"] in (case["reference"], accepted) else "incorrect"


def constrained(text, request):
    """Under a schema for a string, Ollama's reply is one in JSON."""
    return json.dumps(text) if request.get("format", {}).get("type") == "string" and text[:1] != '"' else text


def _bag_of_words(text):
    vector = [0.0] * 256
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % 256] += 1
    return vector


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self):
        self.server.owner._connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.owner._connections.discard(self.connection)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or b"{}")
        owner, bearer = self.server.owner, self.headers.get("Authorization")
        owner.bearers.add(bearer)
        denied = owner.token and bearer != f"Bearer {owner.token}"
        said = (401, {"error": f"{bearer} is not valid"}) if denied else owner.answer(self.path, request)
        status, body = said if isinstance(said, tuple) else (200, said)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_DELETE = do_POST

    def log_message(self, *_):
        pass
