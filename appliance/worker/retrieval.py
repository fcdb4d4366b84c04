"""Examples and passages from a corpus. Vectors are as private as their text, so they stay in memory."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from appliance.evalsets.item import Item
from appliance.evalsets.quotations import Inputs
from appliance.ollama.client import Client
from appliance.ollama.settings import prefixes_for
from appliance.ollama.wire import TooLong
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import CHARACTERS_PER_TOKEN, EMBED_BATCH, Bundle, Job, Pin
from appliance.worker.chunks import chunks
from appliance.worker.transfer import BundleCache

Vectors = NDArray[np.float32]
T = TypeVar("T")

_KEPT_INDEXES = 12
_KEPT_PAGES = 512


class Corpora:
    """A worker's corpora and indexes. Each is built on first use and kept for the jobs that follow."""

    def __init__(self, shelf: BundleCache) -> None:
        self._shelf = shelf
        self._indexes: OrderedDict[Hashable, Any] = OrderedDict()
        self._pages: OrderedDict[Hashable, Any] = OrderedDict()

    def left_out(self, job: Job) -> int:
        return sum(corpus.manifest.rows - len(self._rows(job, corpus)) for corpus in job.corpora.values())

    def examples(self, job: Job) -> list[Item]:
        """The candidate's fixed examples, less any that match an evaluation item."""
        wanted = job.candidate.examples
        if wanted is None:
            return []
        rows = self._rows(job, job.corpora[wanted.corpus])
        return [rows[example] for example in wanted.ids if example in rows]

    def similar(
        self, job: Job, client: Client, read: Callable[[Sequence[int]], list[Item]]
    ) -> dict[str, list[Item]]:
        """Per item of the job, by key, the corpus's nearest rows or chunks, the nearest first."""
        retrieval, embedder = job.candidate.retrieval, job.embedder
        assert retrieval
        assert embedder
        corpus = job.corpora[retrieval.corpus]
        size = retrieval.chunk_size if corpus.manifest.documents else None
        asking, stating = prefixes_for(retrieval, embedder)

        def index() -> tuple[list[Item], Vectors]:
            entries = list(self._rows(job, corpus).values())
            if size:
                limit = size * CHARACTERS_PER_TOKEN
                entries = [
                    Item(chunk, id=entry.id) for entry in entries for chunk in chunks(entry.input, limit)
                ]
            batches = [entries[at : at + EMBED_BATCH] for at in range(0, len(entries), EMBED_BATCH)]
            vectors = [_embed(client, embedder, batch, stating) for batch in batches]
            return entries, np.concatenate(vectors) if vectors else np.empty(0, np.float32)

        entries, vectors = _kept(
            self._indexes, _KEPT_INDEXES, (_use(job, corpus), embedder.digest, size, stating), index
        )
        if not entries:
            return {}
        queries = self._queries(job, client, embedder, asking, read)
        return {
            key: [entries[at] for at in np.argsort(-(vectors @ query), kind="stable")[: retrieval.top_k]]
            for key, query in queries.items()
        }

    def _queries(
        self,
        job: Job,
        client: Client,
        embedder: Pin,
        prefix: str,
        read: Callable[[Sequence[int]], list[Item]],
    ) -> dict[str, Vectors]:
        # Items are embedded in fixed pages, so that the number of requests is known before the run.
        manifest, wanted = job.bundle.manifest, set(job.blocks)
        per_page = max(1, EMBED_BATCH // manifest.blocks.size)
        found: dict[str, Vectors] = {}
        for first in sorted({block - block % per_page for block in wanted}):

            def page(first: int = first) -> list[tuple[int, str, Vectors]]:
                items = read(range(first, min(first + per_page, manifest.blocks.count)))
                vectors = _embed(client, embedder, items, prefix)
                return [(item.block, item.key, vector) for item, vector in zip(items, vectors, strict=True)]

            key = (manifest.file_digest, embedder.digest, prefix, first, job.seed if job.perturbed else None)
            rows = _kept(self._pages, _KEPT_PAGES, key, page)
            found |= {item: vector for block, item, vector in rows if block in wanted}
        return found

    def _rows(self, job: Job, corpus: Bundle) -> dict[str, Item]:
        reader = self._shelf.open(corpus)

        def usable() -> dict[str, Item]:
            unseen = Inputs(
                item
                for bundle in job.unseen
                for start in range(0, bundle.manifest.rows, 4096)
                for item in self._shelf.open(bundle).rows(start, min(start + 4096, bundle.manifest.rows))
            )
            # A document may well hold a question, and is there to answer it.
            matches = unseen.equal if corpus.manifest.documents else unseen.within
            rows = enumerate(reader.rows(0, corpus.manifest.rows))
            return {corpus.manifest.example_id(at): row for at, row in rows if not matches(row.input)}

        return _kept(self._indexes, _KEPT_INDEXES, _use(job, corpus), usable)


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


def _embed(client: Client, embedder: Pin, items: Sequence[Item], prefix: str) -> Vectors:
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
        unit: Vectors = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)
        return unit
    raise Failed(Failure.REJECTED)
