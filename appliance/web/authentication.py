"""What every request passes, in this order: identity, role, size limit, and only then parsing."""

import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any
from urllib.parse import unquote

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message

from appliance.accounts import front_end_keys, tokens
from appliance.governance import audit
from appliance.governance.policy import require_role
from appliance.schema.errors import ApplianceError, Refused
from appliance.schema.person import Person
from appliance.server.supervisor import log_fault
from appliance.store.outages import is_outage
from appliance.store.store import Store
from appliance.web.metrics import Metrics
from appliance.web.operation import Operation
from appliance.web.problem import Problem, status_of

STRANGERS_PER_MINUTE = 60
"""Requests without a working token that the audit log takes, per user named. The rest are counted."""

_AWAY = "The server's database or object store is away. Runs wait for it. Try again in a while."
_FAULT = "The server hit a fault. Its log says where."


def problem(status: int, message: str, rule: str | None = None) -> Response:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}.get(status)
    return Response(
        Problem(message=message, rule=rule).model_dump_json(), status, headers, "application/json"
    )


class Authentication:
    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store, self._metrics = store, metrics
        self._front_ends = front_end_keys.configured_front_ends()
        self._strangers: dict[str, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def route_class(self, operation: Operation) -> type[APIRoute]:
        """A dependency would not do: FastAPI reads and parses the body before it runs one."""
        serve = self._serve

        class Route(APIRoute):
            def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
                handler = super().get_route_handler()
                return partial(serve, operation, handler)

        return Route

    async def _serve(
        self, operation: Operation, handler: Callable[[Request], Awaitable[Response]], request: Request
    ) -> Response:
        started = time.monotonic()
        try:
            request.state.person = operation.role and await run_in_threadpool(self._admit, operation, request)
            response = await handler(limited(request, operation.max_body_bytes))
        except Exception as error:
            response = await run_in_threadpool(self._answer, operation, request, error)
        response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
        self._metrics.observe(operation, response.status_code, time.monotonic() - started)
        return response

    def _admit(self, operation: Operation, request: Request) -> Person:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        secret = given.strip() if scheme.lower() == "bearer" else ""
        if front_end := next((one for one in self._front_ends if one.has(secret)), None):
            email = unquote(request.headers.get("X-Appliance-Email", ""))
            person = front_end_keys.identify(
                self._store, front_end, email, f"{operation.method} {operation.path}"
            )
        else:
            person = tokens.identify(self._store, secret)
        self.authorize(operation, person)
        return person

    def authorize(self, operation: Operation, person: Person, doing: str = "") -> None:
        role = next((role for role in operation.roles if role in person.roles), operation.roles[0])
        with audit.refusals(self._store, person):
            require_role(person, role, doing or f"use {operation.method} {operation.path}")

    def _answer(self, operation: Operation, request: Request, error: Exception) -> Response:
        if isinstance(error, RequestValidationError):
            return problem(422, _invalid(operation, error))
        status, said = self.explain(f"{operation.method} {operation.path}", request, error)
        return problem(status, said.message, said.rule)

    def explain(self, route: str, request: Request, error: Exception) -> tuple[int, Problem]:
        """The status and the words for a failed request. A refusal is audited, and a fault is logged."""
        try:
            if isinstance(error, tokens.Unidentified):
                self._record_stranger(route, request, error)
            elif isinstance(error, Refused) and (person := getattr(request.state, "person", None)):
                audit.record_refusal(self._store, person, error)
        except Exception as unrecorded:
            error = unrecorded
        if is_outage(error):
            return 503, Problem(message=_AWAY)
        if isinstance(error, ApplianceError):
            rule = error.rule if isinstance(error, Refused) else None
            return status_of(error), Problem(message=str(error), rule=rule)
        if isinstance(error, HTTPException):
            return error.status_code, Problem(message=error.detail)
        if not isinstance(error, ClientDisconnect):
            log_fault(f"{route} failed", error)
        return 500, Problem(message=_FAULT)

    def _record_stranger(self, route: str, request: Request, refusal: tokens.Unidentified) -> None:
        """Anyone who reaches the port can send these, so they must not be able to fill the disk."""
        minute = int(time.monotonic() // 60)
        with self._lock:
            last, count = self._strangers.get(refusal.user, (minute, 0))
            self._strangers[refusal.user] = (minute, count + 1 if last == minute else 1)
        if last == minute and count >= STRANGERS_PER_MINUTE:
            return
        audit.record(
            self._store,
            Person(name=refusal.user, roles=frozenset()),
            "refusal",
            rule=refusal.rule,
            message=str(refusal),
            route=route,
            address=request.client and request.client.host,
            unrecorded_before=max(0, count - STRANGERS_PER_MINUTE),
        )


class _StrictJson(Request):
    async def json(self) -> Any:
        # Unlike the standard parser, this one limits nesting and refuses escapes that are not text.
        return from_json(await self.body(), allow_inf_nan=False)


def limited(request: Request, limit: int) -> Request:
    if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
        raise HTTPException(400, "The address holds a NUL character, which no name or id does.")
    too_large = HTTPException(413, f"The request is larger than {limit // 1024:,} KiB, its limit.")
    if int(request.headers.get("Content-Length", 0)) > limit:
        raise too_large
    seen = 0

    async def receive() -> Message:
        nonlocal seen
        message = await request.receive()
        seen += len(message.get("body", b""))
        if seen > limit:
            raise too_large
        return message

    return _StrictJson(request.scope, receive)


def _invalid(operation: Operation, error: RequestValidationError) -> str:
    """Only our own names and pydantic's kinds of fault: a deeper key or a message can quote the input."""
    faults = []
    for fault in error.errors():
        place, name = [*fault["loc"], None][:2]
        faults.append(f"{name if name in operation.arguments else place}: {fault['type'].replace('_', ' ')}")
    listed = "; ".join(list(dict.fromkeys(faults))[:10])
    return f"The request is not valid ({listed}). Compare it with /api/v1/openapi.json."
