"""Chats and tools in the layouts that people have, put into Ollama's."""

import json
from typing import Any, NamedTuple

from appliance.evalsets import cells
from appliance.evalsets.cells import CellError

Turn = dict[str, Any]

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bot", "model", "ai", "function_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "ipython", "function_response"), "tool"),
}
_TYPES = {"dict": "object", "float": "number", "int": "integer", "tuple": "array", "list": "array"}
_TYPES |= {"str": "string", "bool": "boolean", "any": "string"}
"""Python's names for types, which the leaderboard's files use and Ollama does not know."""


class Chat(NamedTuple):
    turns: list[Turn]
    reply: Turn | None
    """A last turn by the assistant, which is not among `turns`."""

    @property
    def question(self) -> str:
        return str(self.turns[last_question(self.turns)]["content"])


def last_question(turns: list[Turn]) -> int:
    return max(index for index, turn in enumerate(turns) if turn["role"] == "user")


def chat(cell: Any, system: str = "") -> Chat | None:
    """None where the cell is no chat. ShareGPT keeps the `system` message in a column of its own."""
    held = cells.structured(cell)
    if isinstance(held, dict):
        held = held.get("messages") or held.get("conversations")
    if isinstance(held, list) and len(held) == 1 and isinstance(held[0], list):
        held = held[0]
    if not (isinstance(held, list) and held and isinstance(held[0], dict)):
        return None
    if held[0].keys() >= {"user", "bot"} or held[0].keys() >= {"user", "assistant"}:
        pairs = (pair for exchange in held if isinstance(exchange, dict) for pair in exchange.items())
        held = [{"role": role, "content": text} for role, text in pairs if role in _ROLES and text]
    elif not any(held[0].keys() >= keys for keys in ({"role", "content"}, {"from", "value"})):
        return None
    names: dict[str, str] = {}
    turns = [_turn(message, names) for message in held]
    if system and turns and turns[0]["role"] != "system":
        turns.insert(0, {"role": "system", "content": system})
    reply = turns.pop() if turns and turns[-1]["role"] == "assistant" else None
    if not any(turn["role"] == "user" for turn in turns):
        raise CellError("the chat has no message from the user. Add one, or remove the row.")
    return Chat(turns, reply)


def _turn(message: Any, names: dict[str, str]) -> Turn:
    """`names` collects each call's tool by the call's id, since Ollama names the tool in a result."""
    said = cells.text(message.get("role") or message.get("from")).lower() if isinstance(message, dict) else ""
    if said not in _ROLES:
        raise CellError("a turn of the chat has no role such as system, user, assistant or tool. Mend it.")
    if message.get("images"):
        raise CellError("a turn of the chat holds an image, and only text is sent. Remove it.")
    content, calls = message.get("content", message.get("value")), message.get("tool_calls")
    if said == "function_call":
        content, calls = "", cells.structured(content)
    calls = calls or message.get("function_call") or []
    turn: Turn = {"role": _ROLES[said], "content": _text(content)}
    for call in calls if isinstance(calls, list) else [calls]:
        turn.setdefault("tool_calls", []).append(tool_call(call))
        names[cells.text(call.get("id"))] = turn["tool_calls"][-1]["function"]["name"]
    name = (
        message.get("tool_name") or message.get("name") or names.get(cells.text(message.get("tool_call_id")))
    )
    return turn | {"tool_name": cells.text(name)} if name and turn["role"] == "tool" else turn


def _text(content: Any) -> str:
    if not (isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)):
        return cells.text(content)
    if any(not isinstance(part.get("text"), str) for part in content):
        raise CellError("a turn of the chat holds an image or a file, and only text is sent. Remove it.")
    return cells.text("\n".join(part["text"] for part in content))


def tool_call(call: Any) -> dict[str, Any]:
    function = (call.get("function") or call) if isinstance(call, dict) else None
    if isinstance(function, dict) and isinstance(function.get("name"), str):
        stated: Any = next(
            (function[key] for key in ("arguments", "args", "parameters") if function.get(key)), {}
        )
        if isinstance(arguments := cells.structured(stated), dict):
            return {"function": {"name": function["name"], "arguments": arguments}}
    raise CellError('a tool call is not readable. Write it as {"name": "tool", "arguments": {"key": 1}}.')


def tools(cell: Any) -> list[dict[str, Any]]:
    held = cells.structured(cell)
    if isinstance(held, dict):
        held = held.get("tools") or held.get("functions") or [held]
    found = []
    for tool in held if isinstance(held, list) else [held] * bool(held):
        function = (tool.get("function") or tool) if isinstance(tool, dict) else {}
        named = isinstance(function, dict) and isinstance(function.get("name"), str)
        stated = named and (function.get("parameters") or function.get("input_schema") or {})
        if not isinstance(stated, dict) or not isinstance(stated.get("properties") or {}, dict):
            raise CellError('a tool is not readable. Write it as {"name": "tool", "parameters": {SCHEMA}}.')
        described = {"name": function["name"], "description": cells.text(function.get("description"))}
        parameters = {"type": "object", "properties": {}} | _standard(stated)
        found.append({"type": "function", "function": described | {"parameters": parameters}})
    return found


def _standard(schema: Any) -> Any:
    """With JSON Schema's types, and without the nulls that Parquet gives every object."""
    if isinstance(schema, list):
        return list(map(_standard, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: _TYPES.get(value, value) if key == "type" and isinstance(value, str) else _standard(value)
        for key, value in schema.items()
        if value is not None
    }


def written(value: Any) -> str:
    """As an item holds it. Empty for nothing."""
    return json.dumps(value, ensure_ascii=False) if value else ""
