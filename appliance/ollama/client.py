"""The adapter: Ollama's native API, with retries and a cap on requests.

The `ollama` package cannot send `truncate` and `shift`, and drops the `remote_host` that marks a cloud model.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import httpx

from appliance.ollama.reply import Reply
from appliance.ollama.tokens import authorization
from appliance.ollama.wire import Faulted, Messages, chat_body, content_of, faulted, finished, reply_of
from appliance.schema.candidate import Decoding
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import Pin
from appliance.system.http import direct_client

_PAUSES = (0.2, 0.6, 1.8)
PASSING = (Failure.UNREACHABLE, Failure.BUSY, Failure.SERVER_ERROR, Failure.UNFINISHED, Failure.BAD_REPLY)

Heard = Callable[[int, str], None]
"""Is told each piece of a reply's text as it comes, after its offset."""


class Allowance:
    """Counts inference requests, and stops the one that would pass the cap."""

    def __init__(self, cap: int | None = None) -> None:
        self.spent = 0
        self.unserved = 0
        """Of those spent, the ones that failed on the server's side. They leave the cap as it was."""
        self._cap = cap
        self._lock = threading.Lock()

    def take(self) -> None:
        with self._lock:
            if self._cap is not None and self.spent - self.unserved >= self._cap:
                raise Failed(Failure.OVER_BUDGET)
            self.spent += 1

    def give_back(self, sent: bool = False) -> None:
        """For a request that was not served. One that no model ever saw was not `sent`."""
        with self._lock:
            self.spent -= not sent
            self.unserved += sent


class Client:
    """One endpoint. Safe to share between threads. Every failure is a `Failed`."""

    def __init__(
        self, endpoint: str, timeout: float = 600, allowance: Allowance | None = None, grant: str = ""
    ) -> None:
        self.endpoint = endpoint
        self.allowance = allowance or Allowance()
        self.on_busy: Callable[[], None] = lambda: None
        self._http = direct_client(endpoint, timeout, authorization(endpoint, grant))

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def describe(self, route: str, body: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Ask a route that runs no model: `version`, `tags`, `ps` or `show`."""
        return self._retrying(route, body, counted=False)

    def chat(
        self,
        model: Pin,
        messages: Messages,
        decoding: Decoding,
        *,
        seed: int,
        schema: Mapping[str, Any] | None = None,
        alternatives: int = 0,
    ) -> Reply:
        """One reply, to one request. `decoding` is sent as it is: see `settings` and `room`."""
        return self.send(chat_body(model, messages, decoding, seed, schema, alternatives), decoding.stop)

    def renew(self, grant: str) -> None:
        self._http.headers.update(authorization(self.endpoint, grant))

    def send(self, body: Mapping[str, Any], stop: tuple[str, ...], heard: Heard | None = None) -> Reply:
        try:
            return reply_of(self._retrying("chat", body, heard=heard), body, stop)
        except Faulted as error:
            return faulted(error.fault, body)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise Failed(Failure.BAD_REPLY) from None

    def embed(self, model: Pin, texts: Sequence[str], num_ctx: int) -> list[list[float]]:
        """One vector per text. Raises `TooLong` where Ollama would otherwise cut a text."""
        body = {"model": model.name, "input": texts, "truncate": False, "options": {"num_ctx": num_ctx}}
        vectors = self._retrying("embed", body).get("embeddings")
        if not isinstance(vectors, list) or len(vectors) != len(texts):
            raise Failed(Failure.BAD_REPLY)
        return vectors

    def _retrying(
        self, route: str, body: Mapping[str, Any] | None, counted: bool = True, heard: Heard | None = None
    ) -> dict[str, Any]:
        allowance = self.allowance if counted else Allowance()
        for pause in _PAUSES if counted else _PAUSES[:1]:
            try:
                return self._send(route, body, allowance, heard)
            except Failed as error:
                if error.failure not in PASSING:
                    raise
                if error.failure is Failure.BUSY:
                    self.on_busy()
            time.sleep(pause)
        return self._send(route, body, allowance, heard)

    def _send(
        self, route: str, body: Mapping[str, Any] | None, allowance: Allowance, heard: Heard | None
    ) -> dict[str, Any]:
        allowance.take()
        try:
            if heard and body:
                return self._streamed(body, heard)
            response = self._http.send(self._request(route, body))
            return content_of(route, response.status_code, response.content)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            failure, sent = Failure.UNREACHABLE, False
        except httpx.HTTPError as error:
            failure, sent = (
                Failure.TIMEOUT if isinstance(error, httpx.TimeoutException) else Failure.UNREACHABLE,
                True,
            )
        except Failed as error:
            failure, sent = error.failure, error.failure is not Failure.BUSY
        allowance.give_back(sent)
        raise Failed(failure)

    def _request(self, route: str, body: Mapping[str, Any] | None) -> httpx.Request:
        """The client's own would parse the address and merge cookies, at a sixth of a worker's time."""
        method, waits = "GET" if body is None else "POST", {"timeout": self._http.timeout.as_dict()}
        url = _url(self.endpoint, route)
        return httpx.Request(method, url, json=body, headers=self._http.headers, extensions=waits)

    def _streamed(self, body: Mapping[str, Any], heard: Heard) -> dict[str, Any]:
        """The answer that Ollama would have given in one piece."""
        last: dict[str, Any] = {}
        message: dict[str, Any] = {"content": "", "thinking": "", "tool_calls": []}
        with self._http.stream("POST", "/api/chat", json={**body, "stream": True}) as response:
            if response.status_code != 200:
                return content_of("chat", response.status_code, response.read())
            for line in _lines(response):
                last = content_of("stream", 200, line)
                if piece := last["message"].get("content"):
                    heard(len(message["content"]), piece)
                for part, held in message.items():
                    message[part] = held + (last["message"].get(part) or held[:0])
        return finished(last | {"message": message})


@cache
def _url(endpoint: str, route: str) -> httpx.URL:
    return httpx.URL(f"{endpoint.rstrip('/')}/api/{route}")


def _lines(response: httpx.Response) -> Iterator[bytes]:
    """httpx would also break at U+2028 and U+0085, which JSON may hold."""
    rest = b""
    for chunk in response.iter_bytes():
        *whole, rest = (rest + chunk).split(b"\n")
        yield from filter(None, whole)
    yield from filter(None, [rest])
