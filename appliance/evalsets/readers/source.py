"""What a reader is asked for, what it gives back, and the limits that all readers share."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from appliance.schema.errors import BadInput

MAX_BYTES = 256 * 2**20
"""For a file, for what it unpacks to, and for the characters in its wanted cells."""
MAX_ROWS = 500_000
MAX_CELL = 1_000_000
MAX_RECORD = 16_000_000
MAX_DEPTH = 20


class Column(NamedTuple):
    flag: str
    name: str
    required: bool = False
    """Whether a row means nothing without it."""


@dataclass(frozen=True)
class Source:
    path: Path
    columns: tuple[Column, ...]
    header: bool = True
    sheet: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    optional: Callable[[str], bool] = lambda name: False
    """Says by a column's name whether to read it too, where the file has it."""
    notices: list[str] = field(default_factory=list)
    """Readers add what they assumed or skipped."""

    @property
    def name(self) -> str:
        return self.path.name or str(self.path)


class Row(NamedTuple):
    number: int
    cells: tuple[Any, ...]
    """One per wanted column, with the type that the format gave it."""
    optional: Mapping[str, Any] = {}
    """By their columns' names."""


class Table(NamedTuple):
    unit: str
    """What a row's number counts: line, row, record or file."""
    rows: Iterator[Row]


def too_large(source: Source) -> BadInput:
    return BadInput(
        f"{source.name} holds more than {MAX_BYTES // 2**20} MiB once unpacked, the limit for an import. "
        "Split it, or import a sample."
    )
