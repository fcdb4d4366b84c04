"""Opening a text file, perhaps gzipped, in the encoding that it was saved in."""

import gzip
import io
import zlib
from collections.abc import Iterator
from typing import IO, TextIO, cast

from appliance.evalsets.readers.source import MAX_BYTES, MAX_RECORD, Source, too_large
from appliance.schema import charset
from appliance.schema.errors import BadInput

_GZIP = b"\x1f\x8b"
_FIX = " Or name its encoding, as in --encoding cp1251."


class TextFile:
    """A file whose size and encoding have been checked. It can be read any number of times."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with source.path.open("rb") as file:
            self._packed = file.read(2) == _GZIP
        text, encoding = charset.decode(self._content(), source.name, source.encoding, _FIX)
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise BadInput(
                f"{source.name}, line {line}: a NUL character, so this is not plain text. "
                "Remove it, or name the file's encoding, as in --encoding utf-16-le."
            )
        if encoding == charset.WINDOWS and not source.encoding:
            source.notices.append(f"Read {source.name} as Windows-1252. If that is wrong, pass --encoding.")
        self._encoding, self._marked = encoding, text.startswith("\ufeff")

    def open(self) -> TextIO:
        """The text, with every line end as a line feed."""
        stream = io.TextIOWrapper(self._open_bytes(), self._encoding)
        stream.read(self._marked)
        return stream

    def lines(self) -> Iterator[str]:
        with self.open() as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD + 1), ""), 1):
                if len(line) > MAX_RECORD:
                    raise BadInput(
                        f"{self.source.name}, line {number}: longer than {MAX_RECORD:,} characters, "
                        "the limit for a row. Put one row on each line."
                    )
                # Files that were joined end to end have byte-order marks inside.
                yield line.lstrip("\ufeff")

    def _open_bytes(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.source.path)) if self._packed else self.source.path.open("rb")

    def _content(self) -> bytes:
        try:
            with self._open_bytes() as file:
                raw = file.read(MAX_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise BadInput(f"{self.source.name} is a broken or cut-off gzip file. Pack it again.") from None
        if len(raw) > MAX_BYTES:
            raise too_large(self.source)
        return raw
