"""Whether a reply was really held to its schema. Some servers and models ignore `format` without a word."""

import json
from collections.abc import Mapping
from typing import Any

from appliance.tasks.replies.text import without_thinking

_JSON_STARTS = tuple('"{[-0123456789')


def follows(text: str, schema: Mapping[str, Any], cut: bool) -> bool:
    """A reply that may have been `cut` is judged by how it starts. An empty one shows nothing."""
    from jsonschema import Draft202012Validator

    # A JSON string may hold what looks like a thinking tag.
    said = text.strip() if text.lstrip().startswith(_JSON_STARTS) else without_thinking(text).strip()
    try:
        return bool(Draft202012Validator(schema).is_valid(json.loads(said, strict=False)))
    except (ValueError, RecursionError):
        return not said or (cut and said.startswith(_JSON_STARTS))
