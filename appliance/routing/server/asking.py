"""Reading a chat request. No message here quotes one."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from appliance.ollama.gateway.rules import Refusal
from appliance.routing.schema.spec import LONGEST_BUDGET

DEADLINE_HEADER = "X-Deadline"

_ROLES = ("system", "user", "assistant")


@dataclass(frozen=True, repr=False)
class Chat:
    query: str
    earlier: list[dict[str, str]]
    deadline: float
    stream: bool


def body_of(raw: bytes) -> dict[str, Any]:
    try:
        body = json.loads(raw)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise _bad("The body is not one JSON object.")
    return body


def chat_of(body: Mapping[str, Any], header: str | None, usual: float) -> Chat | None:
    """None for a request with no messages, by which clients ask Ollama to load a model."""
    for key in ("tools", "format", "logprobs"):
        if body.get(key):
            raise _bad(f"A router answers as it was measured, so it takes no {key}. Leave that out.")
    options, messages = body.get("options") or {}, body.get("messages") or []
    if not isinstance(options, dict) or not isinstance(messages, list):
        raise _bad("options must be an object, and messages a list.")
    if not isinstance(stream := body.get("stream"), bool | None):
        raise _bad("stream must be true or false.")
    given = header if options.get("deadline") is None else options["deadline"]
    deadline = usual if given is None else _seconds(given)
    if not messages:
        return None
    *earlier, last = map(_message, messages)
    if last["role"] != "user" or not last["content"].strip():
        raise _bad("The last message must be the user's, and hold the question.")
    return Chat(last["content"], earlier, deadline, stream is not False)


def _message(given: object) -> dict[str, str]:
    if (
        not isinstance(given, dict)
        or given.get("role") not in _ROLES
        or not isinstance(given.get("content", ""), str)
    ):
        raise _bad(f"Each message needs a role ({', '.join(_ROLES)}), and text as its content.")
    if given.get("images") or given.get("tool_calls"):
        raise _bad("A router takes text alone. Leave images and tool calls out.")
    # A lone surrogate is legal in JSON, and cannot be encoded again.
    return {"role": given["role"], "content": given.get("content", "").encode(errors="replace").decode()}


def _seconds(given: Any) -> float:
    try:
        if not isinstance(given, bool) and 0 < (seconds := float(given)) <= LONGEST_BUDGET:
            return seconds
    except (TypeError, ValueError, OverflowError):
        pass
    raise _bad(
        f"A deadline is a number of seconds, above 0 and at most {LONGEST_BUDGET:,}. "
        f"Give it as options.deadline, or in the header {DEADLINE_HEADER}."
    )


def _bad(message: str) -> Refusal:
    return Refusal(400, "malformed", message)
