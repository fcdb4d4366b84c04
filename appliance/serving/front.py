"""The routes of a served model. Nothing of a request is stored, logged or quoted in an error."""

import asyncio
import hmac
import ipaddress
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from aiohttp import web

from appliance.evalsets import cells, chats
from appliance.ollama.gateway.rules import Refusal
from appliance.ollama.pinning import OLDEST_OLLAMA
from appliance.ollama.reply import Reply
from appliance.schema.failure import Failed
from appliance.schema.tally import Fault
from appliance.serving.dialects import Ollama, OpenAI
from appliance.serving.model import Asking, Model, Said, malformed

MAX_BODY_BYTES = 2**20
MOST_OPEN = 512

_BODY_SECONDS = 30


class Front:
    """`private` is for a server on loopback, which answers only to the names of loopback."""

    def __init__(self, model: Model, token: str | None, private: bool) -> None:
        self._model, self._token, self._private, self._open = model, token, private, 0
        self._name = f"{model.name}:latest"
        self._names = {model.name, self._name, f"{model.name}:{model.tag}"}
        facts = {key: model.shown[key] for key in ("modified_at", "digest", "details")}
        held = {"models": [{"name": self._name, "model": self._name, "size": 0} | facts]}
        listed = {"id": model.name, "object": "model", "created": 0, "owned_by": "appliance"}
        self._documents = {
            "/api/tags": held,
            "/api/ps": held,
            "/api/version": {"version": ".".join(map(str, OLDEST_OLLAMA))},
            "/v1/models": {"object": "list", "data": [listed]},
            f"/v1/models/{model.name}": listed,
        }

    async def handle(self, request: web.Request) -> web.StreamResponse:
        dialect = OpenAI(self._model.name) if request.path.startswith("/v1/") else Ollama(self._name)
        stream = web.StreamResponse(headers={"Content-Type": dialect.content_type})
        try:
            self._check_caller(request)
            return await self._answer(request, stream, dialect)
        except Refusal as refused:
            refusal = refused
        except Failed as error:
            refusal = Refusal(502, "ollama", f"Ollama failed behind this server: {error.failure.advice}.")
        except Exception as error:
            # Only the type is told, because the message could quote a request.
            refusal = Refusal(500, "fault", f"The server failed ({type(error).__name__}). Please report it.")
        if not stream.prepared:
            return web.json_response(dialect.error(str(refusal)), status=refusal.status)
        with suppress(ConnectionError):
            await stream.write(dialect.broken(str(refusal)))
        return stream

    def _check_caller(self, request: web.Request) -> None:
        if "Origin" in request.headers:
            raise Refusal(403, "browser", "This server does not serve web pages' requests.")
        if self._private and not is_loopback(request.url.host or ""):
            raise Refusal(403, "host", "This server listens on loopback. Call it as localhost or 127.0.0.1.")
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer"
            and hmac.compare_digest(given.strip().encode(errors="replace"), self._token.encode())
        ):
            raise Refusal(401, "token", "Send the token that the server printed, as a bearer token.")

    async def _answer(
        self, request: web.Request, stream: web.StreamResponse, dialect: Ollama | OpenAI
    ) -> web.StreamResponse:
        match request.method, request.path:
            case "POST", "/api/chat" | "/v1/chat/completions":
                return await self._chat(request, stream, dialect)
            case "POST", "/api/show":
                await self._body(request)
                return web.json_response(self._model.shown)
            case "GET", path if path in self._documents:
                return web.json_response(self._documents[path])
            case "GET", path if path in self._model.routes:
                return web.json_response(self._model.routes[path]())
            case "GET" | "HEAD", "/":
                return web.Response(text="Ollama is running")
        raise Refusal(404, "route", "There is no such route. POST to /api/chat or /v1/chat/completions.")

    async def _body(self, request: web.Request) -> dict[str, Any]:
        try:
            if (request.content_length or 0) > MAX_BODY_BYTES:
                raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, 0)
            async with asyncio.timeout(_BODY_SECONDS):
                body = json.loads(await request.read())
        except web.HTTPRequestEntityTooLarge:
            raise Refusal(
                413, "size", f"The body is larger than {MAX_BODY_BYTES // 1024:,} KiB. Send less."
            ) from None
        except TimeoutError:
            raise Refusal(408, "slow", f"The body did not arrive within {_BODY_SECONDS} s.") from None
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise malformed("The body is not one JSON object.")
        model = body.get("model") or body.get("name")
        if not isinstance(model, str) or model not in self._names:
            raise Refusal(
                404, "model", f'That model is not found. This server has one: "{self._model.name}".'
            )
        return body

    async def _chat(
        self, request: web.Request, stream: web.StreamResponse, dialect: Ollama | OpenAI
    ) -> web.StreamResponse:
        async def listener(piece: str) -> None:
            await stream.prepare(request)
            await stream.write(dialect.piece(piece))

        body = await self._body(request)
        if not isinstance(streams := body.get("stream"), bool | None):
            raise malformed("stream must be true or false.")
        streams = dialect.streams_unasked if streams is None else streams
        if isinstance(dialect, Ollama) and not body.get("messages"):
            # That is how clients ask Ollama to load a model.
            return web.json_response(dialect.whole(Said(Reply(), {"done_reason": "load"})))
        asking = _asking(body, request.headers)
        if self._open >= MOST_OPEN:
            raise Refusal(503, "busy", f"The server has {MOST_OPEN} requests open. Try again later.")
        self._open += 1
        try:
            said = await self._model.answer(asking, listener if streams else None)
        finally:
            self._open -= 1
        if said.reply.fault is Fault.CONTEXT_OVERFLOW:
            raise Refusal(400, "context", "The messages exceed the model's context. Send less.")
        if not streams:
            return web.json_response(dialect.whole(said))
        if not stream.prepared:
            await listener(said.reply.text)
        await stream.write(dialect.ending(said, body))
        return stream


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _asking(body: Mapping[str, Any], headers: Mapping[str, str]) -> Asking:
    """Messages and tools are read as an import reads them, so that the same ones give the same request."""
    messages = body.get("messages")
    try:
        chat = chats.chat(cells.plain(messages)) if isinstance(messages, list) else None
        tools = chats.tools(cells.plain(body.get("tools")))
    except cells.CellError as error:
        raise malformed(f"The request cannot be used: {error}") from None
    if chat is None:
        raise malformed("messages must be a list, and each needs a role and its content.")
    if chat.reply or not chat.question:
        raise malformed("The messages must hold the user's question, and not end with the assistant's turn.")
    return Asking(chat, tools, body, headers)
