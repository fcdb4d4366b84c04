"""What a chat request looks like, and what Ollama's answers mean, in every release that we support."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from appliance.ollama.reply import Reply
from appliance.schema.candidate import Decoding
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import CHARACTERS_PER_TOKEN, Pin
from appliance.schema.tally import Fault

Messages = Sequence[Mapping[str, Any]]

_STATUS = {
    400: Failure.REJECTED,
    401: Failure.DENIED,
    403: Failure.DENIED,
    404: Failure.MODEL_MISSING,
    429: Failure.BUSY,
    503: Failure.BUSY,
}
_TOO_LONG = re.compile(r"exceeds (the |model's |maximum |available )*context|longer than the context", re.I)
_NO_MEMORY = re.compile(
    r"requires more system memory|out.?of.?(device.?)?memory|(not enough|insufficient) memory"
    r"|(malloc|allocation) failed|failed to allocate",
    re.I,
)
_BAD_CALL = re.compile(r"(error parsing|failed to parse|invalid) tool call", re.I)
_ABORTED = "token repeat limit"
_REPEATS = 30
"""Ollama aborts a reply after so many equal tokens. White space around a token makes no difference to it."""
_LOOP = re.compile(r"(.{1,40}?)\1{9}", re.S)
"""Matched against the end of a reply, read backwards."""


class Faulted(Exception):
    """An error from Ollama that is the candidate's own doing."""

    fault: Fault


class TooLong(Faulted):
    """The input does not fit the model's context."""

    fault = Fault.CONTEXT_OVERFLOW


class Looping(Faulted):
    """Ollama aborted the reply with an error, because it repeated one token."""

    fault = Fault.REPETITION


class BadCall(Faulted):
    """The model wrote a tool call that Ollama cannot read."""

    fault = Fault.NO_ANSWER


def release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def chat_body(
    model: Pin,
    messages: Messages,
    decoding: Decoding,
    seed: int,
    schema: Mapping[str, Any] | None,
    alternatives: int,
    tools: Sequence[Mapping[str, Any]] = (),
) -> dict[str, Any]:
    """It holds no option that `decoding` leaves open, so that the server applies its own."""
    options = decoding.given() | {"seed": seed}
    body: dict[str, Any] = {"model": model.name, "messages": messages, "stream": False, "truncate": False}
    if "think" in options:
        body["think"] = options.pop("think")
    if "max_tokens" in options:
        options["num_predict"] = options.pop("max_tokens")
    # Ollama's stop strings also fire inside a thinking trace, so for such models `reply_of` applies them.
    if decoding.stop and not model.can_think:
        options["stop"] = list(dict.fromkeys(model.stop + decoding.stop))
    # From 0.30 on, `truncate` alone protects the prompt, and `shift` would reload the model for everyone.
    if release(model.ollama_version) < (0, 30):
        body["shift"] = False
    if schema is not None:
        body["format"] = schema
    if tools:
        body["tools"] = tools
    if alternatives:
        body |= {"logprobs": True, "top_logprobs": alternatives}
    return body | {"options": options}


def content_of(route: str, status: int, raw: bytes) -> dict[str, Any]:
    """An answer of `route`, or a line of a `stream`. What it raises holds none of the text."""
    try:
        content = json.loads(raw)
    except (ValueError, RecursionError):
        content = None
    error = content.get("error") if isinstance(content, dict) else None
    if status == 200 and isinstance(content, dict) and not error:
        if route in ("chat", "stream") and not isinstance(content.get("message"), dict):
            raise Failed(Failure.BAD_REPLY)
        if route != "show" and content.get("remote_host"):
            raise Failed(Failure.MODEL_CHANGED)
        return finished(content) if route == "chat" else content
    if status in (200, 400, 500):
        if _TOO_LONG.search(str(error)):
            raise TooLong
        if route in ("chat", "stream") and _ABORTED in str(error):
            raise Looping
        if "does not support tools" in str(error):
            raise Failed(Failure.NO_TOOLS)
        if route in ("chat", "stream") and _BAD_CALL.search(str(error)):
            raise BadCall
        if _NO_MEMORY.search(str(error)):
            raise Failed(Failure.OUT_OF_MEMORY)
    other = Failure.SERVER_ERROR if error or status >= 500 else Failure.BAD_REPLY
    raise Failed(_STATUS.get(status, other))


def finished(answer: dict[str, Any]) -> dict[str, Any]:
    """The answer, unless the server broke it off. Only a loop at its end makes that the model's doing."""
    if not answer.get("done"):
        backwards = "".join(_said(answer))[:-1000:-1]
        if not (_LOOP.match(backwards) or _LOOP.match("".join(backwards.split())) or _blank(backwards)):
            raise Failed(Failure.UNFINISHED)
    return answer


def faulted(fault: Fault, body: Mapping[str, Any], written: int = _REPEATS) -> Reply:
    """A reply that came with no counts, and must not look free."""
    asked = sum(len(message["content"]) for message in body["messages"]) // CHARACTERS_PER_TOKEN
    return Reply(fault=fault, tokens=asked + written * (fault is Fault.REPETITION))


def reply_of(answer: Mapping[str, Any], body: Mapping[str, Any], stop: tuple[str, ...]) -> Reply:
    trace, text = _said(answer)
    if not answer.get("done"):
        tokens = faulted(Fault.REPETITION, body, len(trace + text) // CHARACTERS_PER_TOKEN).tokens
        return Reply(text, Fault.REPETITION, tokens=tokens, thought=bool(trace))
    if answer.get("done_reason") in ("load", "unload"):
        raise Failed(Failure.BAD_REPLY)
    # The blank line after a trace is not part of the answer, and would match a stop at a line's end.
    start = len(text) - len(text.rpartition("</think>")[2].lstrip()) if "</think>" in text else 0
    cuts = [at for string in stop if (at := text.find(string, start)) >= 0]
    tokens, seconds = _cost(answer, trace if "format" in body else "")
    return Reply(
        text=text[: min(cuts)] if cuts else text,
        fault=Fault.TOKEN_CAP if answer.get("done_reason") == "length" and not cuts else None,
        alternatives=tuple(
            tuple((str(one["token"]), float(one["logprob"])) for one in at.get("top_logprobs") or [at])
            for at in answer.get("logprobs") or ()
        ),
        tokens=tokens,
        seconds=seconds,
        thought=bool(trace.strip()),
        constrained="format" in body,
        calls=tuple(
            {"name": str(call["function"]["name"]), "arguments": call["function"].get("arguments") or {}}
            for call in answer["message"].get("tool_calls") or ()
        ),
        written=int(answer.get("eval_count", 0)),
        writing=int(answer.get("eval_duration", 0)) / 1e9,
    )


def _cost(answer: Mapping[str, Any], first_pass: str) -> tuple[int, float]:
    """Tokens and seconds. Under a schema Ollama thinks in a pass of its own, and leaves that out of both."""
    read, written, reading, writing, whole, loading = (
        int(answer.get(name, 0))
        for name in (
            *("prompt_eval_count", "eval_count", "prompt_eval_duration", "eval_duration"),
            *("total_duration", "load_duration"),
        )
    )
    hidden = len(first_pass) // CHARACTERS_PER_TOKEN
    if hidden <= 2 * written:
        return read + written, (reading + writing) / 1e9
    estimate = reading + writing + hidden * writing / max(written, 1)
    # The whole time may hold queueing, so it is only a bound.
    return read + written + hidden, (min(estimate, whole - loading) if whole else estimate) / 1e9


def _said(answer: Mapping[str, Any]) -> tuple[str, str]:
    """The trace and the text. A lone surrogate is legal in JSON, and cannot be encoded again."""
    trace, text = (str(answer["message"].get(part) or "") for part in ("thinking", "content"))
    return trace, text.encode(errors="replace").decode()


def _blank(backwards: str) -> bool:
    return len(backwards) >= _REPEATS and backwards[:_REPEATS].isspace()
