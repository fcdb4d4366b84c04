"""One request's way through the gateway."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from aiohttp import ClientResponse, web
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from prometheus_client import CONTENT_TYPE_LATEST

from appliance.ollama.gateway import rules
from appliance.ollama.gateway.metrics import Metrics
from appliance.ollama.gateway.rules import Refusal, Route
from appliance.ollama.gateway.upstream import Upstream, lines, whole
from appliance.schema.grant import Grant, check

_STREAM = "application/x-ndjson"
_BODY_SECONDS = 60
_SCRAPE_SECONDS = 5


class Relay:
    """With no `keys`, no grant is asked for. `say` gets a line for each request that the gateway ends."""

    def __init__(
        self, upstream: Upstream, keys: Sequence[Ed25519PublicKey], slots: int, say: Callable[[str], None]
    ) -> None:
        self._upstream, self._keys, self._say = upstream, keys, say
        self._metrics = Metrics(slots)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        asked = (request.method, request.raw_path)
        if asked == ("GET", "/metrics"):
            return await self._scrape()
        route = rules.ROUTES.get(asked)
        stream = web.StreamResponse(headers={"Content-Type": _STREAM})
        name = route.name if route else "other"
        try:
            response = await self._answer(request, route, stream)
        except asyncio.CancelledError:
            self._metrics.ended(name, "cancelled")
            raise
        except Refusal as refusal:
            return await self._refuse(request, name, stream, refusal)
        except Exception as error:
            # Only the type is told, because the message could quote a body.
            fault = Refusal(500, type(error).__name__, "The gateway failed. Its log names the fault.")
            return await self._refuse(request, name, stream, fault)
        self._metrics.ended(name, "ok" if response.status == 200 else "ollama_error")
        return response

    async def _answer(
        self, request: web.Request, route: Route | None, stream: web.StreamResponse
    ) -> web.StreamResponse:
        began = time.monotonic()
        if route is None:
            passed = ", ".join(" ".join(pair) for pair in rules.ROUTES)
            raise Refusal(403, "route", f"The gateway passes only {passed}.")
        if "Origin" in request.headers:
            # Ollama keeps web pages out by this header, which does not reach it through us.
            raise Refusal(403, "browser", "The gateway does not serve web pages' requests.")
        grant = self._grant(request)
        if route.name in ("tags", "ps"):
            models = await self._upstream.models(route.name)
            return web.json_response({"models": [one for one in models if not rules.is_remote(one)]})
        if not route.fields:
            return await self._fetch(route, None)

        body = rules.admitted(route, await _read(request))
        if grant and route.runs_model and not grant.covers(body["model"]):
            raise Refusal(403, "not_granted", "The grant does not cover that model.")
        if route.name == "delete" and not (grant and grant.removes == body["model"]):
            raise Refusal(
                403,
                "not_granted",
                "Deleting a model takes a grant that names it. Use `ollama rm` on its host.",
            )
        model = await self._upstream.local_name(body["model"])
        # Replies repeat the name, so a plain spelling is kept. Any other could mean another model to Ollama.
        if model != f"{body['model']}:latest":
            body["model"] = model
        if not route.runs_model:
            return await self._fetch(route, rules.encoded(body))
        with self._metrics.running(model):
            async with self._upstream.ask(route.name, rules.encoded(body)) as response:
                if response.content_type == _STREAM and response.status == 200:
                    await self._pour(request, response, stream, model, began)
                    return stream
                raw = await whole(response)
        # Vectors are most of the bytes that pass, and come with nothing to withhold or to measure.
        if response.status == 200 and route.name != "embed":
            raw, reply = rules.released(raw)
            self._metrics.finished(model, reply, streamed=False)
        return _reply(response.status, raw)

    def _grant(self, request: web.Request) -> Grant | None:
        if not self._keys:
            return None
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (grant := check(token.strip(), self._keys, time.time())):
            return grant
        raise Refusal(401, "no_grant", "The request needs a grant that is signed and has not expired.")

    async def _fetch(self, route: Route, body: bytes | None) -> web.Response:
        async with self._upstream.ask(route.name, body) as response:
            return _reply(response.status, await whole(response))

    async def _pour(
        self,
        request: web.Request,
        source: ClientResponse,
        stream: web.StreamResponse,
        model: str,
        began: float,
    ) -> None:
        async for line in lines(source):
            raw, reply = rules.released(line)
            if not stream.prepared and (reply.get("done") is False or reply.get("eval_count")):
                self._metrics.first_token(model, time.monotonic() - began)
            if reply.get("done"):
                self._metrics.finished(model, reply, streamed=True)
            try:
                await stream.prepare(request)
                await stream.write(raw + b"\n")
            except ConnectionError:
                raise Refusal(499, "cancelled", "The caller hung up.") from None

    async def _refuse(
        self, request: web.Request, name: str, stream: web.StreamResponse, refusal: Refusal
    ) -> web.StreamResponse:
        self._metrics.ended(name, refusal.reason)
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        self._say(f"{now} {request.remote} {name} {refusal.status} {refusal.reason}")
        error = rules.encoded({"error": str(refusal)})
        if not stream.prepared:
            return _reply(refusal.status, error)
        # The status has gone out, so the stream ends as Ollama ends one that fails.
        with suppress(ConnectionError):
            await stream.write(error + b"\n")
        return stream

    async def _scrape(self) -> web.Response:
        loaded = None
        with suppress(Refusal, TimeoutError):
            loaded = await asyncio.wait_for(self._upstream.models("ps"), _SCRAPE_SECONDS)
        return web.Response(body=self._metrics.page(loaded), headers={"Content-Type": CONTENT_TYPE_LATEST})


async def _read(request: web.Request) -> bytes:
    limit = rules.MAX_REQUEST_BYTES
    content = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            while max(request.content_length or 0, len(content)) <= limit:
                if not (chunk := await request.content.readany()):
                    return bytes(content)
                content += chunk
    except TimeoutError:
        raise Refusal(408, "slow", f"The body did not arrive within {_BODY_SECONDS} s.") from None
    raise Refusal(413, "too_large", f"The body is over {limit // 2**20} MiB. Send less at a time.")


def _reply(status: int, content: bytes) -> web.Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return web.Response(status=status, body=content, content_type="application/json", headers=headers)
