"""A search whose items and replies hold the planted string, and a pool of Ollamas to run it on."""

import hashlib
import threading
from collections import Counter

from appliance.schema.policy import POOL
from support.leaks import PLANTED
from support.scripted import Scripted, chance, question
from support.terminal import knows, tickets

KEY = bytes(range(32))
"""The sets' key, which decides their order."""


def _planted(rows):
    return [row | {"id": f"{PLANTED}-{row['id']}", "text": f"{PLANTED} {row['text']}"} for row in rows]


SETS = (("evalset", "tickets", _planted(tickets(150))), ("corpus", "solved", _planted(tickets(30, 9000))))
_COLUMNS = {"input": "text", "target": "label", "id": "id"}
LAYOUT = {"evalset": _COLUMNS | {"segment": "team"}, "corpus": _COLUMNS}
SPEC = {
    "mode": "v2",
    "model": f"ollama://small@{POOL}",
    "benchmarks": [{"id": "tickets", "source": "internal"}],
    "search": {"retrieval": {"corpus": "solved", "embedding_model": "embedder"}},
    "resources": {"max_requests": 500},
}

_answer = knows(lambda request: 0.3 + 0.2 * ("format" in request) + 0.45 * (len(request["messages"]) > 2))


def script(request):
    answer, said = _answer(request), f"{PLANTED}reply to {question(request)}"
    if "Instruction:" in question(request):
        return answer
    return f"<think>{said}</think>{answer}" if chance(said) < 0.5 else f"{said}. The answer is {answer}."


def outcome(results):
    """All of a run's metrics.json that its tallies decide."""
    return {key: results[key] for key in ("verdict", "comparison", "baseline", "best", "changes", "tree")}


class Pool:
    """Three scripted Ollamas. After `hold_after(n)`, each chat beyond the next n waits for `release()`."""

    def __init__(self):
        self.servers = [Scripted() for _ in range(3)]
        self._alone, self.held = False, Counter()
        """How many chats wait, by server."""
        self._free, self._lock, self._released = None, threading.Lock(), threading.Event()
        for server in self.servers:
            server.script = lambda request, server=server: self._wait(server) or script(request)

    @property
    def urls(self):
        return [server.url for server in self.servers]

    def renew(self, name):
        """Give the model another digest. It answers as before, and the cache knows none of its tallies."""
        for server in self.servers:
            server.models["small"]["digest"] = hashlib.sha256(name.encode()).hexdigest()
            server.chats.clear()

    def hold_after(self, chats, alone=False):
        """With `alone`, only the server that gets the next chat holds. Any given one might get none."""
        self.held.clear()
        self._alone = alone
        self._released, self._free = threading.Event(), chats

    def release(self):
        self._free = None
        self._released.set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.release()
        for server in self.servers:
            server.stop()

    def _wait(self, server):
        with self._lock:
            free, released = self._free, self._released
            if free is None:
                return
            if free:
                self._free = free - 1
                return
            if self._alone and self.held and server not in self.held:
                return
            self.held[server] += 1
        released.wait()
