"""A Modelfile's PARAMETER lines, as /api/show prints them."""

import json
import re
from typing import Any

_LINE = re.compile(r'^(\w+)[ \t]+(".*"|true|false|-?\d[\d.e+-]*)[ \t]*$', re.M)


def read_parameters(shown: str) -> dict[str, Any]:
    """By name, as /api/create takes them: `stop` is a list."""
    found: dict[str, Any] = {}
    for name, text in _LINE.findall(shown):
        # Go quotes control characters as \xNN, and writes a large whole number as 1e+06.
        value = json.loads(re.sub(r"(?<!\\)\\x", r"\\u00", text))
        if name == "stop":
            found.setdefault(name, []).append(value)
        else:
            found[name] = int(value) if isinstance(value, float) and value.is_integer() else value
    return found
