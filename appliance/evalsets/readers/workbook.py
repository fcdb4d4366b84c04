"""Excel workbooks. A cell is read as its owner sees it."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from decimal import Decimal
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils.datetime import from_excel
from openpyxl.utils.escape import unescape

from appliance.evalsets.readers import grid
from appliance.evalsets.readers.source import MAX_BYTES, Row, Source, Table, too_large
from appliance.schema.documents import near_miss
from appliance.schema.errors import ApplianceError, BadInput

_LAST_ROW = 2**20
_MAX_CELLS = 10_000_000
_PLAIN_FORMAT = re.compile(r"(0+)(?:\.(0+))?(%?)")
_ASIAN_DATES = frozenset((*range(27, 37), *range(50, 59), *range(71, 82)))
"""Built-in formats of Chinese, Japanese, Korean and Thai Excel. A file gives only their numbers."""


class _Unreadable:
    """Stands for a cell that holds no value, until it turns out to be wanted."""

    def __init__(self, fault: str) -> None:
        self.fault = fault


def read(source: Source) -> Table:
    return Table("row", _rows(source))


def _rows(source: Source) -> Iterator[Row]:
    try:
        with zipfile.ZipFile(source.path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise too_large(source)
        # openpyxl's warnings and errors can quote a cell.
        with warnings.catch_warnings(action="ignore"), ExitStack() as stack:
            book = _Book(source, stack)
            title, heading = _choose_sheet(source, book)
            for row in grid.pick(source, heading, book.lines(title), typed=False):
                for cell in row.cells:
                    if isinstance(cell, _Unreadable):
                        raise BadInput(f"{source.name}, row {row.number}: {cell.fault}")
                optional = {
                    name: cell for name, cell in row.optional.items() if not isinstance(cell, _Unreadable)
                }
                yield row._replace(optional=optional)
    except (ApplianceError, MemoryError):
        raise
    except Exception:
        raise BadInput(
            f"{source.name} is not a readable xlsx workbook. Open it and save it again as xlsx or CSV."
        ) from None


class _Book:
    def __init__(self, source: Source, stack: ExitStack) -> None:
        self._source = source
        self._stack = stack
        self._loaded: dict[bool, Any] = {}
        self.sheets = {sheet.title: sheet.sheet_state == "visible" for sheet in self._load(False).worksheets}

    def lines(self, title: str) -> Iterator[grid.Line]:
        """The rows that are not blank."""
        # openpyxl gives formulas or their results. Results alone would hide a formula that has none.
        results = self._cells(title, results=True)
        seen = 0
        for number, cells in self._cells(title, results=False):
            if (seen := seen + len(cells)) > _MAX_CELLS:
                raise BadInput(
                    f"{self._source.name} spans more than {_MAX_CELLS:,} cells, the limit for a sheet. "
                    "Copy the columns to import into a new workbook."
                )
            values = [_shown(cell) for cell in cells]
            if any(cell.data_type == "f" for cell in cells):
                computed = next(row for at, row in results if at == number)
                values = [_result(*pair) for pair in zip(cells, computed, strict=True)]
            if not all(map(grid.is_blank, values)):
                yield number, values

    def _cells(self, title: str, results: bool) -> Iterator[tuple[int, Any]]:
        sheet = self._load(results)[title]
        # Some programs state a wrong size, and openpyxl would stop there.
        sheet.reset_dimensions()
        yield from enumerate(islice(sheet.iter_rows(), _LAST_ROW), 1)

    def _load(self, results: bool) -> Any:
        if results not in self._loaded:
            file = self._stack.enter_context(self._source.path.open("rb"))
            book = openpyxl.load_workbook(file, read_only=True, data_only=results, keep_links=False)
            self._loaded[results] = self._stack.enter_context(closing(book))
        return self._loaded[results]


def _choose_sheet(source: Source, book: _Book) -> tuple[str, grid.Heading]:
    titles = [title for title, visible in book.sheets.items() if visible]
    if source.sheet is not None:
        titles = [
            title for title in book.sheets if title.strip().casefold() == source.sheet.strip().casefold()
        ]
        if not titles:
            raise BadInput(
                f'{source.name} has no sheet "{source.sheet}".{near_miss(source.sheet, book.sheets)} '
                f"Pass --sheet with one of {', '.join(book.sheets)}."
            )
    headings = {
        title: grid.heading_of(source, list(islice(book.lines(title), grid.TOP_ROWS))) for title in titles
    }
    fitting = [title for title in titles if headings[title].matches == len(source.columns)]
    if len(fitting) > 1:
        raise BadInput(f"{source.name} has these columns on the sheets {', '.join(fitting)}. Pass --sheet.")
    title = max(titles, key=lambda each: (headings[each].matches, headings[each].width))
    if len(titles) > 1:
        source.notices.append(f'Read the sheet "{title}".')
    return title, headings[title]


def _result(cell: Any, computed: Any) -> Any:
    if cell.data_type == "f" and computed.value is None and computed.data_type != "str":
        return _Unreadable("a formula has no saved result. Open the workbook and save it, or paste values.")
    return _shown(computed)


def _shown(cell: Any) -> Any:
    value = cell.value
    if cell.data_type == "e":
        return _Unreadable("a cell holds a formula's error. Mend the formula, or clear the cell.")
    if isinstance(value, str):
        return unescape(value) if "_x" in value else value
    if type(value) in (int, float) and cell.style_array.numFmtId in _ASIAN_DATES:
        return from_excel(value, cell.parent.parent.epoch)
    if type(value) in (int, float) and (style := _PLAIN_FORMAT.fullmatch(cell.number_format or "")):
        # 7 formatted as 000 is the label 007. Digits that the format hides are kept.
        number = (Decimal(f"{value:.15g}") * (100 if style[3] else 1)).normalize()
        whole, _, fraction = f"{abs(number):f}".partition(".")
        fraction = fraction.ljust(len(style[2] or ""), "0")
        sign = "-" if number < 0 else ""
        return f"{sign}{whole.zfill(len(style[1]))}{'.' if fraction else ''}{fraction}{style[3]}"
    return value
