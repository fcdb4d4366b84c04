"""Examples and passages from a corpus. Vectors are as private as their text, so they lie under its key."""

import io
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from appliance.evalsets import keys
from appliance.evalsets.item import Item
from appliance.evalsets.quotations import Inputs
from appliance.ollama.client import Client
from appliance.ollama.settings import prefixes_for
from appliance.ollama.wire import TooLong
from appliance.schema.base import digest
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import CHARACTERS_PER_TOKEN, EMBED_BATCH, Bundle, Job, Pin, Vectors
from appliance.store import locations
from appliance.worker.chunks import chunks
from appliance.worker.transfer import MAX_BYTES, BundleCache, upload

Matrix = NDArray[np.float32]
T = TypeVar("T")

_KEPT_INDEXES = 12
_KEPT_PAGES, _PAGES_AHEAD = 512, 32


class Index(NamedTuple):
    entries: list[Item]
    vectors: Matrix
    top_k: int
    query_prefix: str

    def nearest(self, query: Matrix) -> list[Item]:
        return [self.entries[at] for at in np.argsort(-(self.vectors @ query), kind="stable")[: self.top_k]]


class Corpora:
    """A worker's corpora and indexes. Each is built on first use and kept for the jobs that follow."""

    def __init__(self, bundles: BundleCache) -> None:
        self._bundles = bundles
        self._indexes: OrderedDict[Hashable, Any] = OrderedDict()
        self._pages: OrderedDict[Hashable, Any] = OrderedDict()

    def left_out(self, job: Job) -> int:
        return sum(corpus.manifest.rows - len(self.rows(job, corpus)) for corpus in job.corpora.values())

    def examples(self, job: Job) -> list[Item]:
        """The candidate's fixed examples, less any that match an evaluation item."""
        wanted = job.candidate.examples
        if wanted is None:
            return []
        rows = self.rows(job, job.corpora[wanted.corpus])
        return [rows[example] for example in wanted.ids if example in rows]

    def similar(
        self, job: Job, client: Client, read: Callable[[Sequence[int]], list[Item]]
    ) -> dict[str, list[Item]]:
        """Per item of the job, by key, the corpus's nearest rows or chunks, the nearest first."""
        assert job.embedder
        index = self.index(job, client)
        if not index.entries:
            return {}
        queries = self._queries(job, client, job.embedder, index.query_prefix, read)
        return {key: index.nearest(query) for key, query in queries.items()}

    def index(self, job: Job, client: Client) -> Index:
        retrieval, embedder = job.candidate.retrieval, job.embedder
        assert retrieval
        assert embedder
        corpus = job.corpora[retrieval.corpus]
        size = retrieval.chunk_size if corpus.manifest.documents else None
        asking, stating = prefixes_for(retrieval, embedder)

        def built() -> tuple[list[Item], Matrix]:
            # The vectors that are kept are of every row, whichever of them this run must leave out.
            usable, rows = {row.key for row in self.rows(job, corpus).values()}, self._bundles.open(corpus)
            entries = [piece for row in rows for piece in _pieces(row, size)]
            place = job.vectors.get(digest(retrieval))
            if (vectors := _fetched(place, corpus, len(entries))) is None:
                batches = (entries[at : at + EMBED_BATCH] for at in range(0, len(entries), EMBED_BATCH))
                vectors = np.concatenate([embed(client, embedder, batch, stating) for batch in batches])
                _store(place, corpus, vectors)
            chosen = [at for at, entry in enumerate(entries) if entry.key in usable]
            return [entries[at] for at in chosen], vectors[chosen]

        key = (_use(job, corpus), embedder.digest, size, stating)
        return Index(*_kept(self._indexes, _KEPT_INDEXES, key, built), retrieval.top_k, asking)

    def _queries(
        self,
        job: Job,
        client: Client,
        embedder: Pin,
        prefix: str,
        read: Callable[[Sequence[int]], list[Item]],
    ) -> dict[str, Matrix]:
        # Items are embedded in fixed pages, so that the number of requests is known before the run.
        manifest, wanted = job.bundle.manifest, set(job.blocks)
        per_page, seed = max(1, EMBED_BATCH // manifest.blocks.size), job.seed if job.perturbed else None

        def key(first: int) -> Hashable:
            return manifest.file_digest, embedder.digest, prefix, first, seed

        def page(first: int) -> list[tuple[int, str, Matrix]]:
            items = read(range(first, min(first + per_page, manifest.blocks.count)))
            vectors = embed(client, embedder, items, prefix)
            return [(item.block, item.key, vector) for item, vector in zip(items, vectors, strict=True)]

        firsts = sorted({block - block % per_page for block in wanted})
        # The embedder may evict the model, so it does the work of later jobs too while it is loaded.
        if len(job.model.endpoints) == 1 and not all(key(first) in self._pages for first in firsts):
            near = range(job.reach[0] - job.reach[0] % per_page, job.reach[1], per_page)
            fresh = (first for first in near if key(first) not in self._pages)
            firsts = sorted({*firsts, *sorted(fresh, key=lambda one: abs(one - firsts[0]))[:_PAGES_AHEAD]})
        rows = (
            row
            for first in firsts
            for row in _kept(self._pages, _KEPT_PAGES, key(first), partial(page, first))
        )
        return {item: vector for block, item, vector in rows if block in wanted}

    def rows(self, job: Job, corpus: Bundle) -> dict[str, Item]:
        """By id and in stored order, less any that match an evaluation item."""
        reader = self._bundles.open(corpus)

        def usable() -> dict[str, Item]:
            unseen = Inputs(
                item
                for bundle in job.unseen
                for start in range(0, bundle.manifest.rows, 4096)
                for item in self._bundles.open(bundle).rows(start, min(start + 4096, bundle.manifest.rows))
            )
            # A document may well hold a question, and is there to answer it.
            matches = unseen.equal if corpus.manifest.documents else unseen.within
            rows = enumerate(reader.rows(0, corpus.manifest.rows))
            return {corpus.manifest.example_id(at): row for at, row in rows if not matches(row.input)}

        return _kept(self._indexes, _KEPT_INDEXES, _use(job, corpus), usable)


def _pieces(row: Item, size: int | None) -> list[Item]:
    """A document's chunks. A labelled example is never cut."""
    if size is None:
        return [row]
    return [Item(chunk, id=row.id, key=row.key) for chunk in chunks(row.input, size * CHARACTERS_PER_TOKEN)]


def _fetched(place: Vectors | None, corpus: Bundle, count: int) -> Matrix | None:
    """None where none are kept, or they cannot be had. They can always be made again."""
    with suppress(OSError, keys.Unreadable, ValueError, EOFError):
        if place and place.read:
            stored = keys.decrypt(corpus.secret, locations.read(place.read, MAX_BYTES))
            vectors: Matrix = np.load(io.BytesIO(stored), allow_pickle=False)
            return vectors if vectors.ndim == 2 and len(vectors) == count else None
    return None


def _store(place: Vectors | None, corpus: Bundle, vectors: Matrix) -> None:
    if place and place.write and vectors.nbytes < MAX_BYTES // 2:
        np.save(content := io.BytesIO(), vectors, allow_pickle=False)
        with suppress(Failed):
            upload(place.write, keys.encrypt(corpus.secret, content.getvalue()))


def _use(job: Job, corpus: Bundle) -> tuple[str, ...]:
    return (corpus.manifest.file_digest, *(bundle.manifest.file_digest for bundle in job.unseen))


def _kept(memory: OrderedDict[Hashable, Any], most: int, key: Hashable, make: Callable[[], T]) -> T:
    if key not in memory:
        memory[key] = make()
    memory.move_to_end(key)
    if len(memory) > most:
        memory.popitem(last=False)
    value: T = memory[key]
    return value


def embed(client: Client, embedder: Pin, items: Sequence[Item], prefix: str) -> Matrix:
    """Unit vectors. A text longer than the embedder's context is the mean of its windows, never cut."""
    context = min(embedder.context_length or 512, 2048)
    window = 3 * context
    while window >= context // 4:
        parts = [chunks(item.input, window) or [" "] for item in items]
        try:
            vectors = client.embed(embedder, [prefix + text for texts in parts for text in texts], context)
        except TooLong:
            window //= 2
            continue
        weights = np.array([len(text) for texts in parts for text in texts], np.float32)[:, None]
        starts = np.cumsum([0, *map(len, parts[:-1])])
        sums = np.add.reduceat(np.array(vectors, np.float32) * weights, starts)
        unit: Matrix = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)
        return unit
    raise Failed(Failure.REJECTED)
