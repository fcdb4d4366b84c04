"""Whether a reply was really held to its schema. Some servers and models ignore `format` without a word."""

import json
from collections.abc import Mapping
from typing import Any

from appliance.tasks.replies.text import without_thinking

_HELD = ("type", "enum", "const", "required", "additionalProperties")
"""Ollama's grammars leave out much else that a schema can ask, such as a range of numbers."""
_JSON_STARTS = tuple('"{[-0123456789')


def follows(text: str, schema: Mapping[str, Any], cut: bool) -> bool:
    """A reply that may have been `cut` is judged by how it starts. An empty one shows nothing."""
    from jsonschema import Draft202012Validator
    from referencing.exceptions import Unresolvable

    # A JSON string may hold what looks like a thinking tag.
    said = text.strip() if text.lstrip().startswith(_JSON_STARTS) else without_thinking(text).strip()
    try:
        errors = Draft202012Validator(schema).iter_errors(json.loads(said, strict=False))
        return not any(error.validator in _HELD for error in errors)
    except Unresolvable:
        return True
    except (ValueError, RecursionError):
        return not said or (cut and said.startswith(_JSON_STARTS))
