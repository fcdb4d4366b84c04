"""Results go to standard output, and messages to standard error."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Text in which no character can steer a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(message: str) -> None:
    print(inert(message), file=sys.stderr, flush=True)


class Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def show(text: str) -> None:
    print(inert(text))


def show_json(document: object) -> None:
    """Print a value in which pydantic models, dates and paths may appear anywhere."""
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(document), indent=2))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """Print aligned columns, or say `empty` if there is no row."""
    lines = [["-" if cell is None else " ".join(inert(str(cell)).split()) for cell in row] for row in rows]
    if not lines:
        say(empty)
        return
    lines.insert(0, [title.upper() for title in header])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
