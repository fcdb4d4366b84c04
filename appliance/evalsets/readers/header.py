"""Matching wanted columns to a file's names, and saying which are missing without quoting an item."""

import difflib
from collections.abc import Sequence
from functools import lru_cache

from appliance.evalsets.item import normalise
from appliance.evalsets.readers.source import Source
from appliance.schema.errors import BadInput

PLACEHOLDER = "a placeholder"
"""Stands for the flag of a column that only the prompt names."""

_MAX_NAME = 40
_MAX_LISTED = 30
_SPACED = str.maketrans({"_": " ", "-": " ", "\ufeff": None, "\u200b": None})

# The first row of a file with no header is an item. These words are safe to show even then.
_USUAL_NAMES = frozenset(
    "answer answers body category choices class content context description document expected gold id input "  # noqa: SIM905
    "intent label labels message name options output problem prompt query question reference response "
    "segment sentence sentiment solution subject target test text ticket title topic type utterance".split()
)


class NoColumn(BadInput):
    """A file lacks a wanted column."""

    names: Sequence[str] = ()
    """Those that it has. In a file with no header they are an item's cells, so no message holds them."""


@lru_cache(maxsize=1024)
def folded(name: str) -> str:
    """The form in which two column names count as the same."""
    return normalise(name.translate(_SPACED))


def position(source: Source, wanted: str, names: Sequence[str]) -> int | None:
    """Where `wanted` stands among `names`. Its exact spelling goes before another letter case."""
    found = [index for index, name in enumerate(names) if name.strip() == wanted]
    found = found or [index for index, name in enumerate(names) if folded(name) == folded(wanted)]
    if len(found) > 1:
        raise BadInput(
            f'{source.name} has "{wanted}" twice, as columns {found[0] + 1} and {found[1] + 1}. Rename one.'
        )
    return found[0] if found else None


def matches(source: Source, names: Sequence[str]) -> int:
    """How many of the wanted columns are among `names`."""
    present = {folded(name) for name in names if len(name) < 1000}
    return sum(folded(column.name) in present for column in source.columns)


def missing(source: Source, names: Sequence[str], trusted: bool) -> BadInput:
    """The error for the first wanted column that `names` lacks. Untrusted names may be an item's cells."""
    present = {folded(name): name.strip() for name in names if name.strip()}
    wanted = {folded(column.name) for column in source.columns}
    column = next((each for each in source.columns if folded(each.name) not in present), source.columns[0])
    shown = {
        key: name
        for key, name in present.items()
        if (trusted and len(name) <= _MAX_NAME)
        or key in _USUAL_NAMES
        or difflib.get_close_matches(key, wanted, cutoff=0.85)
    }
    listed = list(shown.values())[:_MAX_LISTED]
    message = f'{source.name} has no column "{column.name}".'
    if listed:
        more = f" and {len(present) - len(listed)} more" if len(listed) < len(present) else ""
        message += f" Its columns are {', '.join(listed)}{more}."
    free = [key for key in shown if key not in wanted]
    only_one_fits = len(free) == 1 and len(wanted - present.keys()) == 1
    close = free if only_one_fits else difflib.get_close_matches(folded(column.name), free, n=1)
    if column.flag == PLACEHOLDER:
        name = f"{{{column.name}}}"
        message += f" The prompt names it as {name}. Correct that, or write {{{name}}} to send the braces."
    elif close:
        name = shown[close[0]]
        message += f' Pass {column.flag} "{name}".' if " " in name else f" Pass {column.flag} {name}."
    else:
        message += f" Pass the column's name to {column.flag}."
    if not trusted and len(listed) < len(present):
        message += " If the file has no header, pass --no-header and number the columns from 1."
    error = NoColumn(message)
    error.names = [name for name in present.values() if len(name) <= _MAX_NAME]
    return error
