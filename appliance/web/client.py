"""Calling a use case on a server."""

import json
import math
import ssl
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar, cast
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter

from appliance.schema.errors import ApplianceError, BadInput
from appliance.settings import settings
from appliance.web.credentials import token_for
from appliance.web.operation import PREFIX, Operation
from appliance.web.operations import operation_of
from appliance.web.problem import NoAnswer, Problem, Unavailable, error_of

Result = TypeVar("Result")

_TIMEOUT = httpx.Timeout(600, connect=10)


def normal_url(text: str) -> str:
    """One spelling per server, since tokens are saved by URL."""
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
        raise BadInput("APPLIANCE_URL is not a server's address. Write https://HOST:PORT, with no password.")
    return str(url).rstrip("/").removesuffix(PREFIX)


class Client:
    def __init__(self, url: str, token: str | None = None, authority: str | None = None) -> None:
        """`token` defaults to APPLIANCE_TOKEN or the saved login, and `authority` to APPLIANCE_CA_FILE."""
        self.url, self._token, self._authority = normal_url(url), token, authority

    def call(self, function: Callable[..., Result], /, **arguments: Any) -> Result:
        operation = operation_of(function)
        reply = self._send(operation, arguments)
        try:
            if not reply.is_success:
                raise error_of(reply.status_code, Problem.model_validate_json(reply.content))
            raw = operation.result is bytes
            return cast(Result, reply.content if raw else _adapter(operation).validate_json(reply.content))
        except ValueError:
            # A proxy answers in its own words while the server behind it restarts.
            kind = Unavailable if reply.status_code in (502, 503, 504) else ApplianceError
            raise kind(
                f"{self.url} gave an answer that this appliance cannot read (HTTP {reply.status_code}). "
                "Check APPLIANCE_URL, and that both ends run the same version."
            ) from None

    def _send(self, operation: Operation, arguments: Mapping[str, Any]) -> httpx.Response:
        path, query, kind, content = _encoded(operation, arguments)
        if len(content) > operation.max_body_bytes:
            raise BadInput(f"The request is larger than {operation.max_body_bytes // 1024:,} KiB, its limit.")
        headers = {"Content-Type": kind}
        if operation.role and (token := self._token or token_for(self.url)):
            headers["Authorization"] = f"Bearer {token}"
        secure = self.url.startswith("https:")
        authority = self._authority or settings().ca_file
        try:
            # A proxy from the environment would read the token of a plain request.
            with httpx.Client(timeout=_TIMEOUT, trust_env=secure, verify=secure and trust(authority)) as http:
                url = self.url + PREFIX + path
                return http.request(operation.method, url, params=query, content=content, headers=headers)
        except httpx.TransportError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise ApplianceError(
                    f"The certificate of {self.url} is not trusted: {error}. "
                    "Set APPLIANCE_CA_FILE to the PEM file of the authority that signed it."
                ) from None
            raise NoAnswer(
                f"No answer from {self.url}: {error}. Check APPLIANCE_URL, and that `appliance serve` runs."
            ) from None


def _encoded(operation: Operation, arguments: Mapping[str, Any]) -> tuple[str, dict[str, Any], str, bytes]:
    """The path, the query, and the body's type and content."""
    placed: dict[str, dict[str, Any]] = {"path": {}, "query": {}, "json": {}, "raw": {}}
    for name, value in arguments.items():
        argument = operation.arguments[name]
        if isinstance(value, float) and not math.isfinite(value):
            raise BadInput(f"{name} is {value}. Give a finite number.")
        if isinstance(value, str):
            value = value.encode(errors="replace").decode()
        elif argument.place != "raw":
            value = TypeAdapter(argument.annotation).dump_python(value, mode="json", warnings=False)
        placed[argument.place][name] = value
    for name, value in placed["path"].items():
        if "/" in str(value) or not str(value).strip("."):
            raise BadInput(f'"{value}" cannot be a {name.replace("_", " ")}. Check it.')
    path = operation.path.format_map({name: quote(str(part)) for name, part in placed["path"].items()})
    query = {name: value for name, value in placed["query"].items() if value is not None}
    if placed["raw"]:
        return path, query, "application/octet-stream", next(iter(placed["raw"].values()))
    has_body = any(argument.place == "json" for argument in operation.arguments.values())
    return path, query, "application/json", json.dumps(placed["json"]).encode() if has_body else b""


@cache
def _adapter(operation: Operation) -> TypeAdapter[Any]:
    return TypeAdapter(operation.result)


@cache
def trust(chosen: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=chosen) if chosen else httpx.create_ssl_context()
    except OSError:
        raise BadInput(f"APPLIANCE_CA_FILE names {chosen}, which is no readable PEM certificate.") from None
