"""Turning the bytes of a user's file into text."""

import math
import re

from charset_normalizer import from_bytes

from appliance.schema.errors import BadInput

WINDOWS = "cp1252"

_USUAL = ["ascii", "utf_8", "utf_16", "utf_32", WINDOWS]
_MOST_CHAOS = 0.2
_MIXED = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80")
"""UTF-8's accents and quotes, which Windows-1252 would garble."""


def decode(raw: bytes, name: str, encoding: str | None = None, fix: str = "") -> tuple[str, str]:
    """The text and its encoding. UTF-8's byte order mark stays. `fix` is added to a refusal."""
    encoding = encoding or _encoding_of(raw)
    try:
        return raw.decode(encoding), encoding
    except UnicodeError as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise BadInput(f"{name}, line {line}: not valid {encoding}. Save the file as UTF-8.{fix}") from None
    except (LookupError, ValueError):
        raise BadInput(f'--encoding "{encoding}" is unknown. Give one such as utf-8 or cp1251.') from None


def _encoding_of(raw: bytes) -> str:
    # The library's own ranking takes valid UTF-8 such as "€6" for Windows-1252, so only the latter is judged.
    matches = from_bytes(raw, cp_isolation=_USUAL, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda one: one.encoding == WINDOWS, default=None)
    if not match or (match.encoding == WINDOWS and (match.chaos > _MOST_CHAOS or _MIXED.search(raw))):
        return "utf-8"
    return match.encoding
