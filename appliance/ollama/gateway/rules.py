"""What may pass, in each direction. No message here quotes a request."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

MAX_REQUEST_BYTES = 16 * 2**20

_NAME = re.compile(r"\w[\w./:-]{0,350}", re.ASCII)
_CLOUD = re.compile(r"[:-]\s*cloud\s*(:|$)", re.IGNORECASE)
# Both turn a prompt into something that the caller keeps: its tokens, or its rendered text.
_FORBIDDEN = ("context", "_debug_render_only")
_WITHHELD = ("context", "_debug_info")


class Refusal(Exception):
    """`reason` is a word for logs and metrics."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status, self.reason = status, reason


@dataclass(frozen=True)
class Route:
    name: str
    fields: tuple[str, ...] = ()
    """The keys of the body that are passed on. A route with none has no body."""
    runs_model: bool = False


_ANY_MODEL = ("model", "options", "keep_alive", "truncate")
_TEXT_MODEL = (*_ANY_MODEL, "stream", "format", "think", "shift", "logprobs", "top_logprobs")

ROUTES = {
    ("POST", "/api/chat"): Route("chat", (*_TEXT_MODEL, "messages", "tools"), runs_model=True),
    ("POST", "/api/generate"): Route(
        "generate", (*_TEXT_MODEL, "prompt", "suffix", "system", "template", "raw", "images"), runs_model=True
    ),
    ("POST", "/api/embed"): Route("embed", (*_ANY_MODEL, "input", "dimensions"), runs_model=True),
    ("POST", "/api/show"): Route("show", ("model", "verbose")),
    ("DELETE", "/api/delete"): Route("delete", ("model",)),
    ("GET", "/api/version"): Route("version"),
    ("GET", "/api/tags"): Route("tags"),
    ("GET", "/api/ps"): Route("ps"),
}


def admitted(route: Route, raw: bytes) -> dict[str, Any]:
    """The body to send on, which has each known key once, in Ollama's spelling.

    Ollama matches keys without regard to case and takes the last of several. It is sent this body and
    never the caller's bytes, so it cannot read a request differently from the gateway.
    """
    try:
        given = json.loads(raw, object_pairs_hook=_in_order_of_last_mention, parse_constant=_not_json)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise malformed()
    body = {key.casefold(): value for key, value in given.items()}
    for key in _FORBIDDEN:
        if body.get(key):
            raise Refusal(403, "field", f"The gateway does not pass {key}. Leave it out.")
    model = body.get("model") or (body.get("name") if route.name == "show" else None)
    if isinstance(model, str) and _CLOUD.search(model[-400:]):
        raise off_site()
    if not isinstance(model, str) or not _NAME.fullmatch(model):
        raise Refusal(400, "malformed", "The request has no valid model name. Give one from /api/tags.")
    return {key: value for key, value in body.items() if key in route.fields} | {"model": model}


def encoded(body: Mapping[str, Any]) -> bytes:
    try:
        return json.dumps(body, separators=(",", ":"), allow_nan=False).encode()
    except (ValueError, RecursionError):
        raise malformed() from None


def released(raw: bytes) -> tuple[bytes, dict[str, Any]]:
    """A reply, or one line of a stream, as the caller may have it: the bytes, and their content."""
    reply = parsed(raw)
    if is_remote(reply):
        raise off_site()
    if not any(key in reply for key in _WITHHELD):
        return raw, reply
    reply = {key: value for key, value in reply.items() if key not in _WITHHELD}
    return json.dumps(reply).encode(), reply


def parsed(raw: bytes) -> dict[str, Any]:
    try:
        reply = json.loads(raw)
    except (ValueError, RecursionError):
        reply = None
    if not isinstance(reply, dict):
        raise bad_reply()
    return reply


def listed(raw: bytes) -> list[dict[str, Any]]:
    """The models in a reply of `tags` or `ps`."""
    models = parsed(raw).get("models") or []
    if not isinstance(models, list) or not all(
        isinstance(model, dict) and isinstance(model.get("name"), str) for model in models
    ):
        raise bad_reply()
    return models


def is_remote(model: Mapping[str, Any]) -> bool:
    """Whether a reply, or an entry in a list of models, belongs to a model on another machine."""
    return bool(model.get("remote_host") or model.get("remote_model") or _CLOUD.search(model.get("name", "")))


def off_site() -> Refusal:
    return Refusal(403, "cloud", "That model sends prompts off site. Choose one from /api/tags.")


def malformed() -> Refusal:
    return Refusal(400, "malformed", "The body is not one JSON object, or is nested too deeply.")


def bad_reply() -> Refusal:
    return Refusal(502, "bad_reply", "The server behind the gateway did not answer as Ollama does.")


def _in_order_of_last_mention(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        found.pop(key, None)
        found[key] = value
    return found


def _not_json(_: str) -> None:
    raise ValueError
