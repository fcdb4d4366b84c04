"""Ollama's routes, answered by a router. Nothing of a request is stored or logged."""

import asyncio
import ipaddress
import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from aiohttp import web

from appliance.evalsets.item import Item
from appliance.ollama.gateway.rules import Refusal
from appliance.ollama.pinning import OLDEST_OLLAMA
from appliance.ollama.reply import Reply
from appliance.routing.model.scheduler import Request
from appliance.routing.server.asking import DEADLINE_HEADER, Chat, body_of, chat_of
from appliance.routing.serving import Service
from appliance.schema.base import digest
from appliance.schema.failure import Failed
from appliance.schema.tally import Fault

MAX_BODY_BYTES = 2**20
MOST_OPEN = 512

_BODY_SECONDS = 30


class Front:
    """`private` is for a server on loopback, which answers only to the names of loopback."""

    def __init__(self, service: Service, deadline: float | None, private: bool) -> None:
        self._live, self._private, checkpoint = service.live, private, service.checkpoint
        self._checkpoint, self._menu, self._open = checkpoint, checkpoint.menu, 0
        self._deadline = deadline or checkpoint.menu.budget.high
        self._name = f"{checkpoint.name}:latest"
        self._names = {checkpoint.name, self._name, f"{checkpoint.name}:{checkpoint.version}"}
        self._entry = {
            "name": self._name,
            "model": self._name,
            "modified_at": checkpoint.created_at.isoformat(),
            "size": 0,
            "digest": digest(checkpoint),
            "details": {"format": "router", "family": "router", "families": ["router"]},
        }

    async def handle(self, request: web.Request) -> web.StreamResponse:
        stream = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        try:
            self._check_caller(request)
            return await self._answer(request, stream)
        except Refusal as refused:
            refusal = refused
        except Failed as error:
            refusal = Refusal(502, "ollama", f"Ollama failed behind the router: {error.failure.advice}.")
        except Exception as error:
            # Only the type is told, because the message could quote a request.
            refusal = Refusal(500, "fault", f"The router failed ({type(error).__name__}). Please report it.")
        if not stream.prepared:
            return web.json_response({"error": str(refusal)}, status=refusal.status)
        with suppress(ConnectionError):
            await _write(stream, {"error": str(refusal)})
        return stream

    def _check_caller(self, request: web.Request) -> None:
        if "Origin" in request.headers:
            raise Refusal(403, "browser", "The router does not serve web pages' requests.")
        if self._private and not is_loopback(request.url.host or ""):
            raise Refusal(403, "host", "The router listens on loopback. Call it as localhost or 127.0.0.1.")

    async def _answer(self, request: web.Request, stream: web.StreamResponse) -> web.StreamResponse:
        match request.method, request.path:
            case "POST", "/api/chat":
                arrival = self._live.now()
                chat = chat_of(
                    await self._body(request), request.headers.get(DEADLINE_HEADER), self._deadline
                )
                if chat is None:
                    return web.json_response(self._said("") | {"done": True, "done_reason": "load"})
                return await self._chat(request, stream, chat, Request(arrival, chat.deadline))
            case "POST", "/api/show":
                await self._body(request)
                return web.json_response(self._shown())
            case "GET", "/api/tags" | "/api/ps":
                return web.json_response({"models": [self._entry]})
            case "GET", "/api/version":
                return web.json_response({"version": ".".join(map(str, OLDEST_OLLAMA))})
            case "GET", "/api/load":
                return web.json_response(self._load())
            case "GET" | "HEAD", "/":
                return web.Response(text="Ollama is running")
        raise Refusal(
            404,
            "route",
            "A router serves POST /api/chat and /api/show, "
            "and GET /api/tags, /api/ps, /api/version and /api/load.",
        )

    async def _body(self, request: web.Request) -> dict[str, Any]:
        try:
            if (request.content_length or 0) > MAX_BODY_BYTES:
                raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, 0)
            async with asyncio.timeout(_BODY_SECONDS):
                body = body_of(await request.read())
        except web.HTTPRequestEntityTooLarge:
            raise Refusal(
                413, "size", f"The body is larger than {MAX_BODY_BYTES // 1024:,} KiB. Send less."
            ) from None
        except TimeoutError:
            raise Refusal(408, "slow", f"The body did not arrive within {_BODY_SECONDS} s.") from None
        model = body.get("model") or body.get("name")
        if not isinstance(model, str) or model not in self._names:
            raise Refusal(
                404, "model", f'That model is not found. This server has one: "{self._checkpoint.name}".'
            )
        return body

    async def _chat(
        self, request: web.Request, stream: web.StreamResponse, chat: Chat, routed: Request
    ) -> web.StreamResponse:
        async def send(line: dict[str, Any]) -> None:
            await stream.prepare(request)
            await _write(stream, line)

        async def listener(piece: str) -> None:
            await send(self._said(piece) | {"done": False})

        if self._open >= MOST_OPEN:
            raise Refusal(503, "busy", f"The router has {MOST_OPEN} requests open. Try again later.")
        self._open += 1
        try:
            reply = await self._live.answer(
                routed, Item(chat.query), chat.earlier, listener if chat.stream else None
            )
        finally:
            self._open -= 1
        _check_ending(routed, reply)
        if not chat.stream:
            return web.json_response(self._said(reply.text) | self._ending(routed, reply))
        if not stream.prepared:
            await listener(reply.text)
        await send(self._said("") | self._ending(routed, reply))
        return stream

    def _said(self, text: str) -> dict[str, Any]:
        message = {"role": "assistant", "content": text}
        return {"model": self._name, "created_at": datetime.now(UTC).isoformat(), "message": message}

    def _ending(self, routed: Request, reply: Reply) -> dict[str, Any]:
        assert routed.plan is not None
        topology, role = self._menu.plans[routed.plan]
        turns = [
            dict(zip(("model", "strategy"), self._menu.moves[move], strict=True)) for move in routed.moves
        ]
        return {
            "done": True,
            "done_reason": "length" if reply.fault else "stop",
            "total_duration": round(routed.seconds * 1e9),
            "prompt_eval_count": routed.tokens - routed.written,
            "eval_count": routed.written,
            "route": {"topology": topology, "role": role, "turns": turns, "on_time": routed.on_time},
        }

    def _shown(self) -> dict[str, Any]:
        checkpoint, budget = self._checkpoint, self._menu.budget
        facts = {
            "general.architecture": "router",
            "router.version": checkpoint.version,
            "router.models": list(self._menu.endpoints),
            "router.trained_deadlines": [budget.low, budget.high],
        }
        known = {key: self._entry[key] for key in ("details", "modified_at")}
        return known | {
            "model_info": facts,
            "parameters": f"deadline {self._deadline:g}",
            "capabilities": ["completion"],
        }

    def _load(self) -> dict[str, Any]:
        watcher, now = self._live.scheduler.watcher, self._live.now()
        lanes = [lane._asdict() | watcher.reading(lane, now)._asdict() for lane in watcher.lanes]
        return {"window_seconds": watcher.window, "requests_per_second": watcher.rate(now), "lanes": lanes}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _check_ending(routed: Request, reply: Reply) -> None:
    if routed.ending == "declined":
        raise Refusal(
            503,
            "declined",
            f"The router expects no useful answer within {routed.budget:g} s at this load. "
            "Try again later, or give a longer deadline.",
        )
    if routed.ending == "cancelled":
        raise Refusal(
            504, "late", f"There was no answer within the deadline of {routed.budget:g} s. Give a longer one."
        )
    if reply.fault is Fault.CONTEXT_OVERFLOW:
        raise Refusal(
            400, "context", "The messages exceed the context that the router's spec gives. Send less."
        )


async def _write(stream: web.StreamResponse, line: dict[str, Any]) -> None:
    await stream.write(json.dumps(line).encode() + b"\n")
