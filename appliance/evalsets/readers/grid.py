"""Rows of cells, as in a CSV file or a sheet: finding the header, and picking the wanted cells below it."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import multimode
from typing import Any, NamedTuple

from appliance.evalsets.readers import header
from appliance.evalsets.readers.source import Row, Source
from appliance.schema.errors import BadInput

TOP_ROWS = 50
"""The header is among this many rows that are not blank."""

Line = tuple[int, Sequence[Any]]


class Heading(NamedTuple):
    """The row that is most like the wanted header."""

    matches: int
    width: int
    number: int
    names: list[str]
    trusted: bool
    """False where the row may well be an item."""


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def best_heading(source: Source, top: Sequence[Line]) -> Heading:
    rows = [(number, _names(cells)) for number, cells in top]
    scores = [(header.matches(source, names), sum(map(bool, names))) for _, names in rows]
    if not rows:
        return Heading(0, 0, 0, [], trusted=False)
    most = max(count for count, _ in scores)
    # A title can hold a column's name, but it is narrower than the header.
    index = max(range(len(rows)), key=lambda at: (scores[at][0], min(scores[at][1], 2), -at))
    if not most:
        ends = [max((at for at, name in enumerate(names) if name), default=0) for _, names in rows]
        index = next(at for at, end in enumerate(ends) if end >= max(multimode(ends)))
    number, names = rows[index]
    above_is_data = any(width >= scores[index][1] > 1 for _, width in scores[:index])
    recurs = any(a and a == b for _, other in rows[index + 1 :] for a, b in zip(names, other, strict=False))
    named = header.matches(source, [name for name in names if not name.isdecimal()]) > 0
    return Heading(most, scores[index][1], number, names, trusted=named and not (recurs or above_is_data))


def numbered_positions(source: Source) -> list[int]:
    for column in source.columns:
        if not (column.name.isdecimal() and len(column.name) < 6 and int(column.name) >= 1):
            raise BadInput(
                f"With --no-header the columns are 1, 2 and so on. Pass a number to {column.flag}."
            )
    return [int(column.name) - 1 for column in source.columns]


def numbered_heading(source: Source, top: Sequence[Line]) -> Heading:
    """What stands in for the header of a file that has none."""
    widths = [len(cells) for _, cells in top]
    width = max(widths, key=widths.count, default=0)
    fitting = sum(at < width for at in numbered_positions(source))
    return Heading(fitting, width, 0, [str(at + 1) for at in range(width)], trusted=True)


def heading_of(source: Source, top: Sequence[Line]) -> Heading:
    return best_heading(source, top) if source.header else numbered_heading(source, top)


def pick(source: Source, heading: Heading, lines: Iterable[Line], *, typed: bool) -> Iterator[Row]:
    """The wanted cells of the rows below the heading.

    In text that was `typed` with delimiters, a row of another width means that cells have slipped.
    """
    if not heading.names:
        raise BadInput(f"{source.name} is empty. Give a file with a header and at least one row.")
    found = [header.position(source, column.name, heading.names) for column in source.columns]
    positions = [at for at in found if at is not None]
    if len(positions) < len(found):
        raise header.missing(source, heading.names, heading.trusted)
    width = max(at for at, name in enumerate(heading.names) if name) + 1
    needed = max(at for at, column in zip(positions, source.columns, strict=True) if column.required) + 1
    wanted_names = [header.folded(column.name) for column in source.columns]
    optional = {name: at for at, name in enumerate(heading.names) if source.optional(name)}
    first_short, repeats, above = None, 0, 0
    for number, cells in lines:
        if number <= heading.number:
            above += number < heading.number
            continue
        if typed and len(cells) != len(heading.names) and not all(map(is_blank, cells[width:])):
            raise BadInput(
                f"{source.name}, line {number}: {len(cells)} cells where {width} are expected. "
                "Put a cell that holds the delimiter in double quotes."
            )
        # Short rows at the very end are a footer. They are left out later, as rows with an empty cell.
        if typed and len(cells) < needed:
            first_short = first_short or number
        elif first_short:
            raise BadInput(
                f"{source.name}, line {first_short}: fewer cells than the {width} expected. "
                "Add the missing ones, or put a cell that holds a line break in double quotes."
            )
        picked = tuple(cells[at] if at < len(cells) else None for at in positions)
        if source.header and _repeats(picked, wanted_names):
            repeats += 1
        else:
            yield Row(number, picked, {name: cells[at] for name, at in optional.items() if at < len(cells)})
    if above:
        source.notices.append(f"Skipped {above} row(s) above the header.")
    if repeats:
        source.notices.append(f"Skipped {repeats} repeat(s) of the header.")


def _names(cells: Sequence[Any]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in cells]


def _repeats(cells: Sequence[Any], names: Sequence[str]) -> bool:
    return all(
        isinstance(cell, str) and len(cell) < len(name) + 10 and header.folded(cell) == name
        for cell, name in zip(cells, names, strict=True)
    )
