"""Choosing the reader. A file's first bytes count for more than its name."""

from collections.abc import Iterator
from dataclasses import replace

from appliance.evalsets.readers import delimited, prose, records
from appliance.evalsets.readers.header import NoColumn
from appliance.evalsets.readers.source import MAX_BYTES, MAX_ROWS, Column, Row, Source, Table, too_large
from appliance.evalsets.readers.text import TextFile
from appliance.schema.errors import BadInput

_MOST_COLUMNS = 200
_FORMATS = "CSV, TSV, JSON, JSONL, xlsx or Parquet"
_UNREAD = {b"\xd0\xcf\x11\xe0": "an .xls or password-protected workbook", b"%PDF": "a PDF"}


def read(source: Source) -> Table:
    """The rows of a table, or with no wanted column the documents in a file or folder."""
    try:
        table = _open(source)
    except OSError as error:
        raise _unreadable(source, error) from None
    return Table(table.unit, _limited(source, table.rows))


def columns(source: Source) -> list[str]:
    """The names in a table's header, wherever that stands. Documents have none."""
    # A reader finds them when it is asked for one that is not there.
    absent = replace(source, columns=(Column("--input", "99999", required=True),), notices=[])
    try:
        for _ in () if prose.is_prose(source.path) else read(absent).rows:
            continue
    except NoColumn as error:
        return list(error.names)[:_MOST_COLUMNS]
    return []


def _open(source: Source) -> Table:
    path = source.path
    size = path.stat().st_size
    if not source.columns and (path.is_dir() or (path.is_file() and prose.is_prose(path))):
        return prose.read(source)
    if not path.is_file():
        raise BadInput(f"{path} is a folder, pipe or device. Give one file: {_FORMATS}.")
    if not source.columns:
        raise BadInput(f"{source.name} is not a {prose.KINDS} file. Pass --input with its column of text.")
    if size > MAX_BYTES:
        raise too_large(source)
    with path.open("rb") as stream:
        magic = stream.read(4)
    if magic == b"PK\x03\x04":
        from appliance.evalsets.readers import workbook

        return workbook.read(source)
    if magic in _UNREAD:
        raise BadInput(f"{source.name} is {_UNREAD[magic]}. Save it as {_FORMATS}.")
    if source.sheet is not None:
        raise BadInput(f"{source.name} is not an xlsx workbook, so it has no sheets. Leave --sheet out.")
    if magic == b"PAR1":
        from appliance.evalsets.readers import parquet

        return parquet.read(source)
    file = TextFile(source)
    return records.read(file) if _is_json(file) else delimited.read(file)


def _is_json(file: TextFile) -> bool:
    name = file.source.name.lower().removesuffix(".gz")
    if name.endswith((".json", ".jsonl", ".ndjson")):
        return True
    with file.open() as stream:
        start = "".join(stream.read(1000).split())
    return file.source.header and start.startswith(('{"', '[{"'))


def _limited(source: Source, rows: Iterator[Row]) -> Iterator[Row]:
    try:
        for count, row in enumerate(rows, 1):
            if count > MAX_ROWS:
                raise BadInput(f"{source.name} has more than {MAX_ROWS:,} rows, the limit. Import a sample.")
            yield row
    except OSError as error:
        raise _unreadable(source, error) from None


def _unreadable(source: Source, error: OSError) -> BadInput:
    return BadInput(f"Cannot read {error.filename or source.path}: {error.strerror}. Check the path.")
