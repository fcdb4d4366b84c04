"""JSON and JSON Lines, read one record at a time."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, TextIO

from appliance.evalsets.readers import header
from appliance.evalsets.readers.source import MAX_DEPTH, MAX_RECORD, Row, Source, Table
from appliance.evalsets.readers.text import TextFile
from appliance.schema.errors import BadInput

_CHUNK = 2**18
_SPACE = re.compile(r"[ \t\n\ufeff]*")
_ABSENT = object()

_Records = Iterator[tuple[int, Any]]


class _KeyTwiceError(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise _KeyTwiceError
    return mapping


_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def read(file: TextFile) -> Table:
    if _is_sequence(file):
        return Table("line", pick(file.source, "line", _sequence(file)))
    return Table("record", pick(file.source, "record", enumerate(_unnested(_document(file)), 1)))


def pick(source: Source, unit: str, records: _Records) -> Iterator[Row]:
    """The wanted values of each record. A column that no record has is an error."""
    unseen = {column.name for column in source.columns}
    keys: Counter[str] = Counter()
    count = 0
    for count, (number, record) in enumerate(records, 1):
        if isinstance(record, list) and not source.header:
            record = {str(at): value for at, value in enumerate(record, 1)}
        if not isinstance(record, dict):
            fix = 'Write each as {"column": value}, or pass --no-header if each is a list.'
            raise BadInput(f"{source.name}, {unit} {number}: a record must be an object. {fix}")
        values = [_lookup(source, record, column.name) for column in source.columns]
        if unseen:
            unseen -= {
                c.name for c, value in zip(source.columns, values, strict=True) if value is not _ABSENT
            }
            if count <= 100:
                keys.update(record.keys())
        if record:
            optional = {key: value for key, value in record.items() if source.optional(key)}
            yield Row(number, tuple(None if value is _ABSENT else value for value in values), optional)
    if count and unseen:
        # A key that one record alone has may be data.
        seen = [column.name for column in source.columns if column.name not in unseen]
        shared = [key for key, times in keys.items() if times > 1 or (seen and count == 1)]
        raise header.missing(source, [*seen, *shared], trusted=True)


def _lookup(source: Source, record: Any, name: str) -> Any:
    if isinstance(record, list):
        index, dot, inner = name.partition(".")
        if not (re.fullmatch(r"-?\d{1,6}", index) and -len(record) <= int(index) < len(record)):
            return _ABSENT
        return _lookup(source, record[int(index)], inner) if dot else record[int(index)]
    if not isinstance(record, dict):
        return _ABSENT
    if name in record:
        return record[name]
    keys = [str(key) for key in record]
    if (at := header.position(source, name, keys)) is not None:
        return list(record.values())[at]
    outer, dot, inner = name.partition(".")
    return _lookup(source, _lookup(source, record, outer), inner) if dot else _ABSENT


class _Cursor:
    """A place in JSON text, of which only the current value is in memory."""

    def __init__(self, source: Source, stream: TextIO) -> None:
        self._source = source
        self._stream = stream
        self._text = ""
        self._at = 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not a space. Empty at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._move(space.end() if space else self._at)
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def expect(self, mark: str) -> None:
        if not self.take(mark):
            raise self.fault(
                f'not valid JSON: "{mark}" is expected. Mend the line, or export the file again.'
            )

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 20
                if cut_off and self._fill():
                    continue
                self._move(len(self._text[: error.pos].rstrip()) if cut_off else error.pos)
                cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
                raise self.fault(
                    f"not valid JSON: {cause}. Mend the line, or export the file again."
                ) from None
            except _KeyTwiceError:
                raise self.fault("an object has the same key twice. Keep one.") from None
            except RecursionError:
                raise self.fault(f"nested deeper than {MAX_DEPTH} levels, the limit. Flatten it.") from None
            except ValueError:
                raise self.fault("a number is too long to read. Put it in quotes.") from None
            # A number near the end of the buffer may go on.
            if end < len(self._text) - 2 or not self._fill():
                self._move(end)
                return value

    def members(self, closing: str) -> Iterator[None]:
        """Stops before each member of the array or object that was just opened."""
        while not self.take(closing):
            yield
            if not self.take(","):
                self.expect(closing)
                return

    def fault(self, message: str) -> BadInput:
        return BadInput(f"{self._source.name}, line {self.line}: {message}")

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def _fill(self) -> bool:
        held = len(self._text) - self._at
        if held > MAX_RECORD:
            raise self.fault(f"a record passes the limit of {MAX_RECORD:,} characters. Split or shorten it.")
        more = self._stream.read(max(_CHUNK, held))
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)


def _is_sequence(file: TextFile) -> bool:
    """Whether the file is records one after another, whatever its name says."""
    named_so = any(ending in file.source.name.lower() for ending in (".jsonl", ".ndjson"))
    with file.open() as stream:
        cursor = _Cursor(file.source, stream)
        if cursor.peek() == "[" and file.source.header:
            return False
        try:
            first = cursor.value()
        except BadInput:
            return named_so
        if cursor.peek():
            return True
    # One value is the whole file: a lone record, or a wrapper around the list of them.
    if not isinstance(first, dict):
        return False
    if all(_lookup(file.source, first, column.name) is not _ABSENT for column in file.source.columns):
        return named_so or not all(isinstance(value, list | dict) for value in first.values())
    return named_so and not any(isinstance(value, list) for value in first.values())


def _sequence(file: TextFile) -> _Records:
    with file.open() as stream:
        cursor = _Cursor(file.source, stream)
        while cursor.peek():
            yield cursor.line, cursor.value()
            cursor.take(",")


def _document(file: TextFile) -> Iterator[Any]:
    with file.open() as stream:
        cursor = _Cursor(file.source, stream)
        if cursor.take("["):
            yield from (cursor.value() for _ in cursor.members("]"))
        elif cursor.peek():
            cursor.expect("{")
            yield from _wrapped(file.source, cursor)
        if cursor.peek():
            raise cursor.fault("more text follows the end of the JSON. Join the records into one list.")


def _wrapped(source: Source, cursor: _Cursor) -> Iterator[Any]:
    lists = 0
    for _ in cursor.members("}"):
        cursor.value()
        cursor.expect(":")
        if not cursor.take("["):
            cursor.value()
            continue
        holds_records = cursor.peek() == "{"
        lists += holds_records
        if lists > 1:
            raise cursor.fault(
                "a second list of records starts. Save the one to import as a file of its own."
            )
        values = (cursor.value() for _ in cursor.members("]"))
        yield from (value for value in values if holds_records)
    if not lists:
        raise BadInput(
            f'{source.name} holds no list of records. Write it as [{{"column": value}}, ...] or one object '
            'to a line. In pandas that is to_json(orient="records").'
        )


def _unnested(records: Iterator[Any]) -> Iterator[Any]:
    """The records, but for an article in SQuAD's layout one record per question."""
    for record in records:
        paragraphs = record.get("paragraphs") if isinstance(record, dict) else None
        if paragraphs and isinstance(paragraphs, list) and all(map(_has_questions, paragraphs)):
            yield from (record | part | question for part in paragraphs for question in part["qas"])
        else:
            yield record


def _has_questions(paragraph: Any) -> bool:
    questions = paragraph.get("qas") if isinstance(paragraph, dict) else None
    return isinstance(questions, list) and all(isinstance(question, dict) for question in questions)
