"""Texts that a user keeps in files of their own, such as prompts."""

import re
from pathlib import Path
from typing import Any

from appliance.schema import documents
from appliance.system.files import read_limited

_MAX_PROMPT = 500_000
_PROMPT_KEYS = ("system", "task", "template", "instruction")


def read_text(path: Path, limit: int) -> str:
    return documents.decode(read_limited(path, limit), str(path)).replace("\r\n", "\n")


def with_files(document: Any, folder: Path) -> Any:
    """A spec or an import's settings, with each prompt that is given as `{file: PATH}` read in."""

    def read(key: str, value: Any) -> Any:
        if key in _PROMPT_KEYS and isinstance(value, dict) and value.keys() == {"file"}:
            return read_text(folder / Path(str(value["file"])).expanduser(), _MAX_PROMPT).rstrip("\n")
        return with_files(value, folder)

    if isinstance(document, dict):
        return {key: read(key, value) for key, value in document.items()}
    return [with_files(one, folder) for one in document] if isinstance(document, list) else document


def sentences(text: str) -> list[str]:
    """Lines, cut further where a sentence ends. Each keeps the space after it, so they join to the text."""
    return re.findall(r"(?s).+?(?:\n\s*|(?<=[^\d\s][.!?])[ \t]\s*|(?<=。)\s*|\Z)", text)
