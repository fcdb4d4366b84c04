"""The files that go with a set's rows: a schema, tools, a scorer or a rubric. Each is checked and tidied."""

import ast
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from appliance.evalsets import cells, chats, schemas
from appliance.schema import documents
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Attachment

_MOST_CRITERIA = 20


def checked(texts: Mapping[Attachment, str]) -> dict[Attachment, str]:
    """As the bundle keeps them: the scorer as it was written, and the others as JSON."""
    return {kind: _CHECKS[kind](text, f"The file for --{kind}") for kind, text in sorted(texts.items())}


def _json(text: str, file: str) -> Any:
    try:
        return cells.plain(json.loads(text))
    except json.JSONDecodeError as error:
        raise BadInput(f"{file} is not valid JSON at line {error.lineno}. Mend it.") from None
    except (cells.CellError, ValueError, RecursionError):
        raise BadInput(f"{file} nests too deeply, or holds a value that is too large. Simplify it.") from None


def _schema(text: str, file: str) -> str:
    return json.dumps(schemas.checked(_json(text, file), file), ensure_ascii=False)


def _tools(text: str, file: str) -> str:
    try:
        if found := chats.tools(_json(text, file)):
            return chats.written(found)
    except cells.CellError as error:
        raise BadInput(f"{file}: {error}") from None
    raise BadInput(f"{file} holds no tool. Give a JSON list of them.")


def _scorer(text: str, file: str) -> str:
    try:
        ast.parse(text)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise BadInput(f"{file} is not Python: see line {getattr(error, 'lineno', 1)}. Mend it.") from None
    if not re.search(r"\bscore\b", text):
        raise BadInput(f"{file} must define score(reply, target, row). Add that function.")
    return text.replace("\r\n", "\n")


def _rubric(text: str, file: str) -> str:
    held = documents.parse_value(text.encode(), file)
    if isinstance(held, dict) and isinstance(held.get("criteria"), dict | list):
        held = held["criteria"]
    if isinstance(held, list) and all(isinstance(one, dict) for one in held):
        held = dict(pair for one in held for pair in ([_criterion(one)] if "name" in one else one.items()))
    fine = isinstance(held, dict) and all(
        re.fullmatch(r"[\w -]{1,40}", str(name))
        and name != "rubric"
        and isinstance(asks, str)
        and asks.strip()
        for name, asks in held.items()
    )
    if not fine or not 0 < len(held) <= _MOST_CRITERIA:
        raise BadInput(
            f"{file} must give 1 to {_MOST_CRITERIA} criteria, each with a short name. "
            'Write one to a line, as in "polite: The reply is polite."'
        )
    return json.dumps({str(name): asks.strip() for name, asks in held.items()}, ensure_ascii=False)


def _criterion(entry: dict[str, Any]) -> tuple[Any, Any]:
    return entry["name"], next((value for key, value in entry.items() if key != "name"), None)


_CHECKS: dict[Attachment, Callable[[str, str], str]] = {
    "schema": _schema,
    "tools": _tools,
    "scorer": _scorer,
    "rubric": _rubric,
}
