"""JSON as models write it: inside prose or a fence, and a little off the standard."""

import json
import re
from collections import deque
from collections.abc import Iterator
from typing import Any

MAX_DEPTH = 64
MAX_OBJECTS = 100

# A string that is never closed still matches, so that no text is scanned twice.
_STRING = r'"(?>(?:[^"\\]++|\\.)*)"?' r"|(?<!\w)'(?>(?:[^'\\\n]++|\\.)*)'?"
_STRUCTURE = re.compile(_STRING + r"|[][{}]", re.DOTALL)
_OBJECT_START = re.compile(r"""\{(?=\s*+(?:["'}]|\w++ ?:|//))""")
_SLIPS = re.compile(
    _STRING + r"|//[^\n]*+|,(?=\s*+[]}])|(?P<key>\b[^\W\d]\w*+)(?= ?:)|\b(?:True|False|None)\b", re.DOTALL
)
_LITERALS = {"True": "true", "False": "false", "None": "null"}


class Numeral(str):
    """A JSON number as written. It is never converted, since a huge one takes quadratic time."""

    __slots__ = ()


def parsed(text: str) -> Any:
    """The value of a JSON document, its numbers as `Numeral`s. None if it is not one, or is too deep."""
    text = text.strip()
    if text.startswith(("[", "{")) and _close(text, 0)[1] > MAX_DEPTH:
        return None
    try:
        return json.loads(text, parse_int=Numeral, parse_float=Numeral, parse_constant=str, strict=False)
    except (ValueError, RecursionError):
        return None


def objects(text: str) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """The last `MAX_OBJECTS` outermost JSON objects in a text, each with its start and end."""
    spans: deque[tuple[int, int]] = deque(maxlen=MAX_OBJECTS)
    position = 0
    while opening := _OBJECT_START.search(text, position):
        position, _ = _close(text, opening.start())
        spans.append((opening.start(), position))
    for start, end in spans:
        source = text[start:end]
        value = parsed(source)
        if value is None:
            value = parsed(_SLIPS.sub(_mended, source))
        if isinstance(value, dict):
            yield start, end, value


def _close(text: str, start: int) -> tuple[int, int]:
    """Where the bracket at `start` closes, and the greatest depth on the way."""
    depth = deepest = 0
    for token in _STRUCTURE.finditer(text, start):
        if token[0] in ("[", "{"):
            depth += 1
            deepest = max(deepest, depth)
        elif token[0] in ("]", "}"):
            depth -= 1
            if not depth:
                return token.end(), deepest
    return len(text), deepest


def _mended(slip: re.Match[str]) -> str:
    token = slip[0]
    if token.startswith('"'):
        return token
    if token.startswith("'"):
        return '"' + re.sub(r'\\.|"', lambda c: {"\\'": "'", '"': '\\"'}.get(c[0], c[0]), token[1:-1]) + '"'
    return f'"{token}"' if slip["key"] else _LITERALS.get(token, "")
