"""Writing items as a bundle, and reading them back by block or by row."""

import hashlib
import hmac
import io
import threading
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq

from appliance.evalsets import catalog
from appliance.evalsets.cells import comparable
from appliance.evalsets.item import Item, identity
from appliance.schema.base import canonical
from appliance.schema.documents import validate
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Blocks, Manifest
from appliance.tasks import metrics_of

_GROUP_ROWS = 1_000
_GROUP_CHARACTERS = 2_000_000
_GROUPS_KEPT = 4
_MOST_GROUPED_BLOCKS = 2_000
"""The manifest lists each block of another size, and groups make nearly all of them so."""
_PUBLIC_KEY = bytes(catalog.KEY_BYTES)
"""A public set has nothing to hide, and every site should draw the same sample from it."""

_TYPES = {"choices": pa.list_(pa.string()), "block": pa.int32(), "duplicate": pa.bool_()}
_COLUMNS = [field.name for field in fields(Item)]
_OPTIONAL = ("columns", "chat", "tools", "sources")
"""A file has these only if an item needs them."""


_TEXTS = itemgetter("input", "target", "extra", "columns", "chat", "tools")


class _Entry(NamedTuple):
    place: bytes
    """Equal for duplicates, and within a group."""
    identity: bytes
    content: bytes
    item: Item


def write_bundle(
    root: Path,
    items: Iterable[Item],
    *,
    anchors: Sequence[str] | None = None,
    block_size: int | None = None,
    announce: catalog.Announce | None = None,
    **stated: Any,
) -> Manifest:
    """Order the items by the set's key, cut them into blocks and store them.

    Items with equal `anchors` are a group: they lie in one block and count once. Duplicates share one.

    `stated` holds the manifest's fields, less the counts and digests. `metrics` and `created_at` may be left
    out. If an equal bundle is there, its manifest is returned and nothing changes.
    """
    defaults = {
        "created_at": datetime.now(UTC),
        "metrics": metrics_of(stated["task"], stated.get("labelled", True)),
    }
    uncounted = {"rows": 1, "characters": 0, "content_digest": "", "file_digest": ""}
    draft = validate(
        Manifest, defaults | stated | uncounted | {"blocks": {"size": 1, "count": 1}}, "The manifest"
    )
    size = block_size or (1 if draft.public else catalog.PRIVATE_BLOCK_SIZE)
    key = catalog.key(root, draft.name)
    with catalog.writing(root):
        order_key = _PUBLIC_KEY if draft.public else key
        entries = list(_entries(items, anchors, order_key))
        if not entries:
            raise BadInput(f"{draft.ref} would hold no items. Give at least one.")
        entries.sort(key=lambda entry: (entry.place, entry.identity, entry.content))
        if draft.public and draft.segments:
            entries = _stratified(entries)
        numbers = _block_numbers(
            entries, max(size, len(entries) // _MOST_GROUPED_BLOCKS) if anchors else size
        )
        unused = [name for name in _OPTIONAL if not any(getattr(entry.item, name) for entry in entries)]
        dataset = _parquet(
            _rows(entries, numbers, order_key), [name for name in _COLUMNS if name not in unused]
        )
        uneven = {block: rows for block, rows in Counter(numbers).items() if rows != size}
        manifest = draft.model_copy(
            update={
                "rows": len(entries),
                "characters": sum(len(part) for entry in entries for part in entry.item.parts),
                "blocks": Blocks(size=size, count=numbers[-1] + 1, uneven=uneven),
                "groups": len(set(anchors)) if anchors else None,
                "content_digest": _digest_of(map(_comparable_content, entries)),
                "file_digest": hashlib.sha256(dataset).hexdigest(),
            }
        )
        return catalog.place(root, manifest, dataset, announce)


def content_digest(items: Iterable[Item]) -> str:
    """A digest of the rows that depends on neither their order nor the set's key."""
    return _digest_of(_content(item, comparable) for item in items)


def _digest_of(contents: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(sorted(contents))).hexdigest()


def _comparable_content(entry: _Entry) -> bytes:
    """Most rows are in that form as they are, and have been hashed already."""
    item = entry.item
    texts = (item.input, item.target, item.id, item.segment, *item.choices)
    return (
        entry.content
        if all(comparable(text) == text for text in texts if text)
        else _content(item, comparable)
    )


class BundleReader:
    """A bundle's items in stored order. It unpacks a few thousand rows at most, and threads may share it."""

    def __init__(self, parquet: bytes, manifest: Manifest) -> None:
        self.manifest = manifest
        self._file = pq.ParquetFile(pa.BufferReader(parquet))
        metadata = self._file.metadata
        sizes = (metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
        self._group_starts = list(accumulate(sizes, initial=0))
        self._uneven = sorted(manifest.blocks.uneven)
        surplus = (manifest.blocks.rows(block) - manifest.blocks.size for block in self._uneven)
        self._surplus_before = list(accumulate(surplus, initial=0))
        self._kept: dict[int, pa.Table] = {}
        self._lock = threading.Lock()

    def blocks(self, blocks: Sequence[int]) -> list[Item]:
        """The items of these blocks, block after block as given."""
        if any(not 0 <= block < self.manifest.blocks.count for block in blocks):
            raise IndexError(f"{self.manifest.ref} has {self.manifest.blocks.count} blocks")
        return [item for block in blocks for item in self.rows(self._start(block), self._start(block + 1))]

    def rows(self, start: int, stop: int) -> list[Item]:
        """The items from row `start` up to row `stop` or the end."""
        items: list[Item] = []
        start, stop = max(start, 0), min(stop, self._group_starts[-1])
        while start < stop:
            group = bisect_right(self._group_starts, start) - 1
            part = self._group(group).slice(start - self._group_starts[group], stop - start)
            items += (Item(**row | {"choices": tuple(row["choices"])}) for row in part.to_pylist())
            start += part.num_rows
        return items

    def __iter__(self) -> Iterator[Item]:
        for start, stop in pairwise(self._group_starts):
            yield from self.rows(start, stop)

    def close(self) -> None:
        self._file.close(force=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self, block: int) -> int:
        return block * self.manifest.blocks.size + self._surplus_before[bisect_left(self._uneven, block)]

    def _group(self, group: int) -> pa.Table:
        with self._lock:
            if group not in self._kept:
                if len(self._kept) == _GROUPS_KEPT:
                    del self._kept[next(iter(self._kept))]
                self._kept[group] = self._file.read_row_group(group, use_threads=False)
            return self._kept[group]


def _keyed(key: bytes, message: bytes) -> bytes:
    return hmac.digest(key, message, "sha256")


def _entries(items: Iterable[Item], anchors: Sequence[str] | None, key: bytes) -> Iterator[_Entry]:
    for index, item in enumerate(items):
        own = _keyed(key, identity(item).encode())
        yield _Entry(_keyed(key, anchors[index].encode()) if anchors else own, own, _content(item), item)


def _content(item: Item, form: Callable[[str], str] = str) -> bytes:
    cells = [form(cell) for cell in (item.input, item.target, item.id, item.segment)]
    optional = [{name: held} for name in _OPTIONAL if (held := getattr(item, name))]
    return hashlib.sha256(canonical([*cells, list(map(form, item.choices)), item.extra, *optional])).digest()


def _stratified(entries: Sequence[_Entry]) -> list[_Entry]:
    """Each segment spread evenly, so that a sample from either end holds it in proportion."""
    strata: dict[str, list[list[_Entry]]] = defaultdict(list)
    for _, duplicates in groupby(entries, lambda entry: entry.place):
        copies = list(duplicates)
        strata[copies[0].item.segment].append(copies)
    spread = [((rank + 0.5) / len(own), copies) for own in strata.values() for rank, copies in enumerate(own)]
    spread.sort(key=lambda pair: (pair[0], pair[1][0].place))
    return [entry for _, copies in spread for entry in copies]


def _block_numbers(entries: Sequence[_Entry], size: int) -> list[int]:
    """A block ends with the group that brings it to `size` distinct inputs. The last takes the remainder."""
    numbers, block, held = [0], 0, 1
    for before, entry in pairwise(entries):
        if held >= size and entry.place != before.place:
            block, held = block + 1, 0
        held += entry.identity != before.identity
        numbers.append(block)
    last = block if held >= size else max(block - 1, 0)
    return [min(number, last) for number in numbers]


def _rows(entries: Sequence[_Entry], numbers: Sequence[int], key: bytes) -> Iterator[dict[str, Any]]:
    previous, copy = None, 0
    for entry, block in zip(entries, numbers, strict=True):
        copy = copy + 1 if previous and previous.content == entry.content else 0
        yield {name: getattr(entry.item, name) for name in _COLUMNS} | {
            # The byte 0xff is in no UTF-8 text, so a row's key never equals an input's place.
            "key": _keyed(key, b"\xff%b%d" % (entry.content, copy)).hex()[:16],
            "block": block,
            "duplicate": previous is not None and previous.place == entry.place,
        }
        previous = entry


def _parquet(rows: Iterable[dict[str, Any]], columns: Sequence[str]) -> bytes:
    file, schema = io.BytesIO(), pa.schema([(name, _TYPES.get(name, pa.string())) for name in columns])
    # Statistics would put whole cells, uncompressed, into the file's footer.
    with pq.ParquetWriter(file, schema, compression="zstd", write_statistics=False) as writer:
        for group in _groups(rows):
            writer.write_table(pa.Table.from_pylist(group, schema))
    return file.getvalue()


def _groups(rows: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    group, characters = [], 0
    for row in rows:
        group.append(row)
        characters += sum(map(len, _TEXTS(row)))
        if len(group) == _GROUP_ROWS or characters >= _GROUP_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group
