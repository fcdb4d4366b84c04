"""Requests that are timed, may be many at once, and end when their caller gives up. Nothing is retried."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, Self

import aiohttp

from appliance.ollama.client import Allowance
from appliance.ollama.reply import Reply
from appliance.ollama.tokens import authorization
from appliance.ollama.wire import Faulted, TooLong, content_of, faulted, finished, reply_of
from appliance.routing.schema.trial import Timing
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import CHARACTERS_PER_TOKEN, Pin

Listener = Callable[[str], Awaitable[None]]


class AsyncClient:
    """To any number of endpoints. Cancelling a call closes its connection, at which Ollama drops the work."""

    def __init__(self, timeout: float, grant: Callable[[], str], allowance: Allowance | None = None) -> None:
        self._grant, self.allowance = grant, allowance or Allowance()
        self._http = aiohttp.ClientSession(
            # With a limit, requests would queue here, where nothing measures them.
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=timeout),
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=2**20,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.close()

    async def chat(
        self, endpoint: str, body: Mapping[str, Any], stop: tuple[str, ...], listener: Listener | None = None
    ) -> tuple[Reply, Timing]:
        """`body` is from `chat_body`. A listener gets the text piece by piece."""
        began = time.monotonic()
        self.allowance.take()
        try:
            async with self._request(endpoint, "chat", {**body, "stream": bool(listener)}) as response:
                if listener and response.status == 200:
                    answer = await _relayed(response, listener)
                else:
                    answer = content_of("chat", response.status, await response.read())
            reply = reply_of(answer, body, stop)
            return reply, _timing(answer, time.monotonic() - began, reply.tokens)
        except Faulted as error:
            reply = faulted(error.fault, body)
            return reply, Timing(time.monotonic() - began, 0, 0, reply.tokens)
        except (KeyError, TypeError, ValueError):
            raise Failed(Failure.BAD_REPLY) from None

    async def embed(
        self, endpoint: str, model: Pin, texts: Sequence[str]
    ) -> tuple[list[list[float]], Timing]:
        """One vector per text, from as much of its start as the model reads."""
        began, context = time.monotonic(), min(model.context_length or 512, 2048)
        starts = [text[: 2 * CHARACTERS_PER_TOKEN * context] or " " for text in texts]
        body = {"model": model.name, "input": starts, "truncate": True, "options": {"num_ctx": context}}
        self.allowance.take()
        try:
            async with self._request(endpoint, "embed", body) as response:
                answer = content_of("embed", response.status, await response.read())
        except TooLong:
            raise Failed(Failure.REJECTED) from None
        vectors = answer.get("embeddings")
        if not isinstance(vectors, list) or len(vectors) != len(texts):
            raise Failed(Failure.BAD_REPLY)
        return vectors, _timing(answer, time.monotonic() - began, 0)

    async def describe(self, endpoint: str, route: str) -> dict[str, Any]:
        """Ask `version`, `tags` or `ps`."""
        async with self._request(endpoint, route, None) as response:
            return content_of(route, response.status, await response.read())

    @asynccontextmanager
    async def _request(
        self, endpoint: str, route: str, body: Mapping[str, Any] | None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with self._http.request(
                "GET" if body is None else "POST",
                f"{endpoint}/api/{route}",
                json=body,
                headers=authorization(endpoint, self._grant()),
                allow_redirects=False,
            ) as response:
                yield response
        except aiohttp.SocketTimeoutError:
            raise Failed(Failure.TIMEOUT) from None
        except aiohttp.ClientError:
            raise Failed(Failure.UNREACHABLE) from None


async def _relayed(response: aiohttp.ClientResponse, listener: Listener) -> dict[str, Any]:
    """The stream's last line, with the whole text in it."""
    pieces: list[str] = []
    last: dict[str, Any] = {}
    async for line in response.content:
        if line.strip():
            last = content_of("stream", 200, line)
            if piece := str(last["message"].get("content") or ""):
                pieces.append(piece)
                await listener(piece)
    return finished(last | {"message": {"content": "".join(pieces)}})


def _timing(answer: Mapping[str, Any], waited: float, tokens: int) -> Timing:
    # Ollama counts its work before the queue as loading, even for a model that is in memory.
    prepare = min(int(answer.get("load_duration", 0)) / 1e9, waited)
    write = min(int(answer.get("eval_duration", 0)) / 1e9, waited - prepare)
    return Timing(prepare, max(waited - prepare - write, 0), write, tokens, int(answer.get("eval_count", 0)))
