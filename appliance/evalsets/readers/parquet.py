"""Parquet, of which only the wanted columns are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from appliance.evalsets.readers import header, records
from appliance.evalsets.readers.source import MAX_BYTES, Row, Source, Table, too_large
from appliance.schema.errors import BadInput

_BATCH_ROWS = 128


def read(source: Source) -> Table:
    return Table("row", _rows(source))


@contextmanager
def opened(source: Source) -> Iterator[pq.ParquetFile]:
    """Refuses a file that would unpack to more than the limit."""
    with pq.ParquetFile(source.path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > MAX_BYTES:
            raise too_large(source)
        yield file


def _rows(source: Source) -> Iterator[Row]:
    try:
        with opened(source) as file:
            columns = _wanted(source, file.schema_arrow.names)
            yield from records.pick(source, "row", enumerate(_records(file, columns), 1))
    except (pa.ArrowException, OSError, ValueError, OverflowError):
        raise BadInput(f"{source.name} is a broken or cut-off Parquet file. Export it again.") from None


def _wanted(source: Source, names: list[str]) -> list[str]:
    positions = {at for at, name in enumerate(names) if source.optional(name)}
    for column in source.columns:
        at = header.position(source, column.name, names)
        if at is None:
            at = header.position(source, column.name.partition(".")[0], names)
        if at is None:
            raise header.missing(source, names, trusted=True)
        positions.add(at)
    return [names[at] for at in sorted(positions)]


def _records(file: pq.ParquetFile, columns: list[str]) -> Iterator[dict[str, Any]]:
    for batch in file.iter_batches(_BATCH_ROWS, columns=columns, use_threads=False):
        values = [_values(batch.column(name)) for name in columns]
        yield from (dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True))


def _values(column: pa.Array) -> Any:
    if pa.types.is_float32(column.type):
        # Widened as it is, 0.1 would become 0.10000000149.
        column = column.cast(pa.string()).cast(pa.float64())
    return column.to_pylist()
