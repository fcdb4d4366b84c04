"""One reply in Ollama's words, or in OpenAI's."""

import json
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from appliance.serving.model import Said


class Ollama:
    streams_unasked = True
    content_type = "application/x-ndjson"

    def __init__(self, model: str) -> None:
        self._model = model

    def whole(self, said: Said) -> dict[str, Any]:
        return self._ending(said, said.reply.text)

    def piece(self, text: str) -> bytes:
        return self._line(self._message({"content": text}) | {"done": False})

    def ending(self, said: Said, body: Mapping[str, Any]) -> bytes:
        return self._line(self._ending(said, ""))

    def error(self, message: str) -> dict[str, Any]:
        return {"error": message}

    def broken(self, message: str) -> bytes:
        return self._line(self.error(message))

    def _ending(self, said: Said, text: str) -> dict[str, Any]:
        reply = said.reply
        calls = {"tool_calls": [{"function": call} for call in reply.calls]} if reply.calls else {}
        return self._message({"content": text} | calls) | {
            "done": True,
            "done_reason": "length" if reply.fault else "stop",
            "total_duration": round(reply.seconds * 1e9),
            "prompt_eval_count": reply.tokens - reply.written,
            "eval_count": reply.written,
            **said.more,
        }

    def _message(self, parts: dict[str, Any]) -> dict[str, Any]:
        now = datetime.now(UTC).isoformat()
        return {"model": self._model, "created_at": now, "message": {"role": "assistant"} | parts}

    def _line(self, value: object) -> bytes:
        return json.dumps(value).encode() + b"\n"


class OpenAI:
    streams_unasked = False
    content_type = "text/event-stream"

    def __init__(self, model: str) -> None:
        now = int(datetime.now(UTC).timestamp())
        self._head = {"id": f"chatcmpl-{secrets.token_hex(8)}", "created": now, "model": model}
        self._role = {"role": "assistant"}

    def whole(self, said: Said) -> dict[str, Any]:
        message = self._role | {"content": said.reply.text} | _calls(said)
        choice = {"index": 0, "message": message, "finish_reason": _reason(said)}
        return {**self._head, "object": "chat.completion", "choices": [choice], **_usage(said), **said.more}

    def piece(self, text: str) -> bytes:
        return self._delta({"content": text}, None)

    def ending(self, said: Said, body: Mapping[str, Any]) -> bytes:
        options = body.get("stream_options")
        counted = isinstance(options, dict) and options.get("include_usage")
        usage = self._chunk({"choices": []} | _usage(said)) if counted else b""
        return self._delta(_calls(said), _reason(said)) + usage + b"data: [DONE]\n\n"

    def error(self, message: str) -> dict[str, Any]:
        return {"error": {"message": message, "type": "api_error", "param": None, "code": None}}

    def broken(self, message: str) -> bytes:
        return _event(self.error(message))

    def _delta(self, parts: dict[str, Any], reason: str | None) -> bytes:
        # Clients join the strings of all deltas, so the role is told once.
        delta, self._role = self._role | parts, {}
        return self._chunk({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})

    def _chunk(self, parts: dict[str, Any]) -> bytes:
        return _event(self._head | {"object": "chat.completion.chunk"} | parts)


def _calls(said: Said) -> dict[str, Any]:
    calls = [
        {
            "index": index,
            "id": f"call_{secrets.token_hex(6)}",
            "type": "function",
            "function": {"name": call["name"], "arguments": json.dumps(call["arguments"])},
        }
        for index, call in enumerate(said.reply.calls)
    ]
    return {"tool_calls": calls} if calls else {}


def _reason(said: Said) -> str:
    return "length" if said.reply.fault else "tool_calls" if said.reply.calls else "stop"


def _usage(said: Said) -> dict[str, Any]:
    whole, written = said.reply.tokens, said.reply.written
    return {"usage": {"prompt_tokens": whole - written, "completion_tokens": written, "total_tokens": whole}}


def _event(value: object) -> bytes:
    return f"data: {json.dumps(value)}\n\n".encode()
