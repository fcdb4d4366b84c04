"""The Ollama behind the gateway."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp

from appliance.ollama.gateway import rules
from appliance.ollama.gateway.rules import Refusal
from appliance.ollama.tokens import authorization
from appliance.schema.failure import Failure
from appliance.schema.grant import full_name

MAX_REPLY_BYTES = 256 * 2**20

_LIST_SECONDS = 1.0
"""How long the list of models is believed."""


class Upstream:
    """Made inside the event loop. Every failure is a `Refusal`."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            # A reply may take any time. The caller sets the limit, by hanging up.
            timeout=aiohttp.ClientTimeout(total=None, connect=10),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Content-Type": "application/json", "Accept-Encoding": "identity"},
        )
        self._local: dict[str, str] = {}
        self._listed_at = float("-inf")

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def ask(self, route: str, body: bytes | None = None) -> AsyncIterator[aiohttp.ClientResponse]:
        """Leaving the block before the reply has ended closes the connection, which makes Ollama stop."""
        method = next(method for (method, _), known in rules.ROUTES.items() if known.name == route)
        url = f"{self._url}/api/{route}"
        try:
            async with self._session.request(
                method, url, data=body, headers=authorization(self._url), allow_redirects=False
            ) as response:
                if response.status in (401, 403):
                    # A proxy's own words may quote the token, so they go no further.
                    raise Refusal(403, "upstream_denied", f"Behind the gateway, {Failure.DENIED.advice}.")
                yield response
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise _away() from None
        except aiohttp.ClientError:
            raise Refusal(502, "cut_off", "Ollama broke off its reply. Read its log.") from None

    async def models(self, route: str) -> list[dict[str, Any]]:
        """The list of `tags` or `ps`, remote models included."""
        try:
            async with self.ask(route) as response:
                raw = await whole(response)
        except Refusal as refusal:
            raise (refusal if refusal.status == 403 else _away()) from None
        if response.status != 200:
            raise rules.bad_reply()
        return rules.listed(raw)

    async def local_name(self, model: str) -> str:
        """The name under which Ollama lists the model. Only a listed model is known to stay on site."""
        wanted = full_name(model)
        if wanted not in self._local or time.monotonic() - self._listed_at > _LIST_SECONDS:
            asked_at = time.monotonic()
            models = await self.models("tags")
            remote = {full_name(one["name"]) for one in models if rules.is_remote(one)}
            names = {full_name(one["name"]): one["name"] for one in models}
            self._local = {full: name for full, name in names.items() if full not in remote}
            self._listed_at = asked_at
            if wanted in remote:
                raise rules.off_site()
        if wanted not in self._local:
            raise Refusal(404, "no_model", "model not found. Choose one from /api/tags.")
        return self._local[wanted]


async def whole(response: aiohttp.ClientResponse) -> bytes:
    content = bytearray()
    async for chunk in response.content.iter_any():
        content += chunk
        if len(content) > MAX_REPLY_BYTES:
            raise rules.bad_reply()
    return bytes(content)


async def lines(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """Each line as it arrives. aiohttp's own reader refuses the long last line of a long prompt."""
    pending = bytearray()
    async for chunk in response.content.iter_any():
        pending += chunk
        if b"\n" in chunk:
            *complete, pending = pending.split(b"\n")
            for line in filter(None, complete):
                yield bytes(line)
        if len(pending) > MAX_REPLY_BYTES:
            raise rules.bad_reply()
    if pending:
        yield bytes(pending)


def _away() -> Refusal:
    return Refusal(503, "unreachable", "The Ollama behind the gateway does not answer. Start it.")
