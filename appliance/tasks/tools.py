"""Tool calls: the right tools with the right arguments, in any order, or rightly none. Nothing is executed.

A target is stored as the Berkeley Function Calling Leaderboard writes one: a list of `{tool: arguments}`,
where each argument lists its accepted values, and "" says that it may be left out.
"""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from appliance.evalsets import cells, vocabulary
from appliance.evalsets.chats import tool_call
from appliance.evalsets.draft import Draft, Drafts, Shaped
from appliance.evalsets.item import Item, normalise
from appliance.ollama.reply import Reply
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.tasks.base import AskJudge, Grade, Task, with_room
from appliance.tasks.matching import best_pairs

_Expected = tuple[str, dict[str, list[Any]] | None]
"""A tool's name and its arguments. None accepts any."""

_NO_CALL = ("", "none", "null", "-", "no call")


class ToolsTask(Task):
    target = "The calls to make, or none"
    metrics = ("accuracy", "right_tools")
    reply_tokens = 256
    instructions = (
        "Call a tool only if it fits the request.",
        "Make every call that the request needs, with the values that it gives.",
    )
    empty_is_an_answer = True
    takes_lists = True
    may_ask_about_spelling = False

    @classmethod
    def shape(cls, drafts: Drafts) -> Shaped:
        shared = drafts.settings.attachments.get("tools")
        if not shared and not any(row.tools for row in drafts.rows):
            raise BadInput("The task tools needs tools to offer. Pass --tools with a column or a file.")
        everywhere = {tool["function"]["name"] for tool in json.loads(shared or "[]")}
        called: Counter[str] = Counter()

        def item(row: Draft) -> Item:
            expected = _expected(row.target)
            offered = everywhere.union(tool["function"]["name"] for tool in row.tools)
            if any(name not in offered for name, _ in expected):
                raise cells.CellError(
                    "the target calls a tool that is not offered. Mend it, or check --tools."
                )
            called.update(name for name, _ in expected)
            return row.item(_written(expected))

        items = drafts.each(item)
        return Shaped(
            items, fields=() if vocabulary.objection(called, rare_is_fine=True) else tuple(sorted(called))
        )

    @classmethod
    def usual_reply(cls, shaped: Shaped) -> int:
        return with_room(cls.reply_tokens, shaped)

    def __init__(self, manifest: Manifest, ask_judge: AskJudge | None = None) -> None:
        super().__init__(manifest)
        self._indexes = {name: index for index, name in enumerate(manifest.fields)}

    def copied(self, item: Item) -> list[str]:
        return [item.target]

    def grade(self, item: Item, reply: Reply) -> Grade:
        expected, calls = _stored(item), reply.calls
        if not calls and not reply.text.strip():
            return self.zero(item)
        defaults = _defaults(json.loads(item.tools or self.manifest.attachments.get("tools", "[]")))

        def fits(wanted: _Expected, call: dict[str, Any]) -> float:
            name, arguments = wanted
            return call["name"] == name and (
                arguments is None or _fit(call["arguments"], arguments, defaults.get(name, {}))
            )

        met = best_pairs(expected, calls[: 2 * len(expected) + 10], fits)
        same_tools = Counter(name for name, _ in expected) == Counter(call["name"] for call in calls)
        return Grade(
            scores=(float(same_tools and all(met)), float(same_tools)), fields=self._per_tool(expected, met)
        )

    def answer(self, item: Item, reply: Reply) -> str | None:
        said = reply.calls or reply.text.strip()
        return (
            _written([(call["name"], _accepting(call["arguments"])) for call in reply.calls])
            if said
            else None
        )

    def zero(self, item: Item) -> Grade:
        expected = _stored(item)
        return Grade(
            scores=(0.0, 0.0), answered=False, fields=self._per_tool(expected, [0.0] * len(expected))
        )

    def _per_tool(self, expected: Sequence[_Expected], met: Sequence[float]) -> tuple[tuple[int, float], ...]:
        missed = {name for (name, _), right in zip(expected, met, strict=True) if not right}
        names = sorted(self._indexes.keys() & {name for name, _ in expected})
        return tuple((self._indexes[name], name not in missed) for name in names)


def _fit(given: Any, accepted: dict[str, Any], defaults: dict[str, Any]) -> bool:
    """An argument that is null is left out. One that is not expected may only repeat its default."""
    if not isinstance(given, dict):
        return False
    stated = {name: value for name, value in given.items() if value is not None}
    return all(_same(stated[name], defaults.get(name)) for name in stated.keys() - accepted.keys()) and all(
        any(_same(stated.get(name, ""), "" if one is None else one) for one in _alternatives(values))
        for name, values in accepted.items()
    )


def _alternatives(values: Any) -> list[Any]:
    return values if isinstance(values, list) else [values]


def _same(given: Any, accepted: Any) -> bool:
    """Types count, as they do for the program that gets the call. Case and spacing do not."""
    if isinstance(accepted, dict):
        return _fit(given, accepted, {})
    if isinstance(accepted, list):
        return isinstance(given, list) and len(given) == len(accepted) and all(map(_same, given, accepted))
    if isinstance(accepted, str):
        return isinstance(given, str) and normalise(given).replace(" ", "") == normalise(accepted).replace(
            " ", ""
        )
    return bool(given == accepted) and isinstance(given, bool) == isinstance(accepted, bool)


def _defaults(tools: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    return {
        function["name"]: {
            name: schema.get("default")
            for name, schema in function["parameters"].get("properties", {}).items()
            if isinstance(schema, dict)
        }
        for function in (tool["function"] for tool in tools)
    }


def _expected(target: Any) -> list[_Expected]:
    held = cells.structured(target)
    if isinstance(held, dict) and ("tool_calls" in held or "role" in held):
        held = held.get("tool_calls")
    if not isinstance(held, list | dict) and cells.text(held).lower() in _NO_CALL:
        return []
    return [_call(call) for call in (held if isinstance(held, list) else [held] * bool(held))]


def _call(call: Any) -> _Expected:
    if isinstance(call, str):
        return call.strip(), None
    if isinstance(call, dict) and len(call) == 1 and not call.keys() & {"name", "function"}:
        ((name, arguments),) = call.items()
        if isinstance(arguments, dict):
            listed = all(isinstance(values, list) for values in arguments.values())
            return name, arguments if listed else _accepting(arguments)
    function = tool_call(call)["function"]
    return function["name"], _accepting(function["arguments"])


def _accepting(value: Any) -> Any:
    """Arguments in the stored form, which accepts just these values."""
    if isinstance(value, dict):
        return {name: [_accepting(inner)] for name, inner in value.items()}
    return list(map(_accepting, value)) if isinstance(value, list) else value


def _written(expected: Sequence[_Expected]) -> str:
    return json.dumps([{name: arguments} for name, arguments in expected], ensure_ascii=False)


def _stored(item: Item) -> list[_Expected]:
    return [pair for call in json.loads(item.target) for pair in call.items()]


TASK = ToolsTask
