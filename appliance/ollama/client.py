"""The adapter: Ollama's native API, with retries and a cap on requests.

The `ollama` package cannot send `truncate` and `shift`, and drops the `remote_host` that marks a cloud model.
"""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import httpx

from appliance.ollama.reply import Reply
from appliance.ollama.tokens import authorization
from appliance.ollama.wire import Faulted, Messages, chat_body, content_of, faulted, reply_of
from appliance.schema.candidate import Decoding
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import Pin
from appliance.system.http import direct_client

_PAUSES = (0.2, 0.6, 1.8)
PASSING = (Failure.UNREACHABLE, Failure.BUSY, Failure.SERVER_ERROR, Failure.UNFINISHED, Failure.BAD_REPLY)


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

    def send(self, body: Mapping[str, Any], stop: tuple[str, ...]) -> Reply:
        try:
            return reply_of(self._retrying("chat", body), body, stop)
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

    def _retrying(self, route: str, body: Mapping[str, Any] | None, counted: bool = True) -> dict[str, Any]:
        allowance = self.allowance if counted else Allowance()
        for pause in _PAUSES if counted else _PAUSES[:1]:
            try:
                return self._send(route, body, allowance)
            except Failed as error:
                if error.failure not in PASSING:
                    raise
                if error.failure is Failure.BUSY:
                    self.on_busy()
            time.sleep(pause)
        return self._send(route, body, allowance)

    def _send(self, route: str, body: Mapping[str, Any] | None, allowance: Allowance) -> dict[str, Any]:
        allowance.take()
        try:
            response = self._http.request("GET" if body is None else "POST", f"/api/{route}", json=body)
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
