"""A file's rows on their way to becoming items."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from appliance.evalsets import cells, chats
from appliance.evalsets.item import Item
from appliance.evalsets.request import Settings
from appliance.schema.errors import BadInput

_Value = TypeVar("_Value")


@dataclass(slots=True, repr=False)
class Draft:
    """A row with an input, whose cells are plain values."""

    number: int
    input: Any
    target: Any = None
    id: Any = None
    segment: Any = None
    entry_point: Any = None
    setup: Any = None
    choices: tuple[Any, ...] = ()
    columns: dict[str, str] | None = None
    chat: chats.Chat | None = None
    tools: Sequence[dict[str, Any]] = ()
    sources: Sequence[str] = ()
    whole: dict[str, Any] | None = None
    """All of the row's cells, for a scorer."""
    relations: dict[str, Any] | None = None
    """The cells that may relate it to other rows, by their columns' names."""

    def item(self, target: str, choices: tuple[str, ...] = (), extra: str = "") -> Item:
        texts = (cells.text(self.input), target, cells.text(self.id), cells.text(self.segment))
        if not any(more := (self.columns, self.chat and self.chat.turns, self.tools, self.sources)):
            return Item(*texts, choices, extra)
        columns, chat, tools, sources = map(chats.written, more)
        return Item(*texts, choices, extra, columns, chat, tools, sources)


@dataclass(frozen=True, repr=False)
class Drafts:
    file: str
    unit: str
    rows: list[Draft]
    settings: Settings
    notices: list[str]

    def each(self, convert: Callable[[Draft], _Value]) -> list[_Value]:
        """Convert every row. A `CellError` becomes bad input with the row's place."""
        values = []
        for row in self.rows:
            try:
                values.append(convert(row))
            except cells.CellError as error:
                raise self.fault(row.number, str(error)) from None
        return values

    def fault(self, number: int, message: str) -> BadInput:
        return BadInput(f"{self.file}, {self.unit} {number}: {message}")


class Shaped(NamedTuple):
    """One item per draft, and the vocabularies that the task declares."""

    items: list[Item]
    classes: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    """Where the task has none of its own."""
    schema: str = ""
