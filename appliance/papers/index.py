"""Passages' vectors. Each model's digest has a space of its own, so vectors of two models never meet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from appliance.ollama.client import Client
from appliance.ollama.wire import TooLong
from appliance.papers import library, vectors
from appliance.papers.passages import passages
from appliance.papers.schema import Card
from appliance.schema.errors import ApplianceError
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import Pin
from appliance.schema.paper import Passage
from appliance.store.store import Store

_PREFIX = "papers-"
_BATCH = 16
_TOKENS = 512


@dataclass(frozen=True)
class Embedder:
    model: Pin
    grant: Callable[[], str]
    """Asked anew for each paper, since a whole library can outlast a grant."""

    @property
    def space(self) -> str:
        marked = "-prefixed" if self.model.prefixes[1] else ""
        return _PREFIX + self.model.digest.rpartition(":")[2][:16] + marked

    def __call__(self, texts: Sequence[str]) -> list[list[float]]:
        endpoint = self.model.endpoints[0]
        try:
            with Client(endpoint, 120, grant=self.grant()) as client:
                batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
                return [vector for batch in batches for vector in self._fitted(client, batch)]
        except Failed as error:
            raise ApplianceError(
                f"{self.model.name} at {endpoint} gave no vectors ({error.failure})."
            ) from None

    def _fitted(self, client: Client, texts: Sequence[str]) -> list[list[float]]:
        """A text that the model cannot take whole is known by its first part."""
        try:
            return client.embed(self.model, texts, min(self.model.context_length or _TOKENS, 4 * _TOKENS))
        except TooLong:
            if len(texts) > 1:
                return [vector for text in texts for vector in self._fitted(client, [text])]
            if len(texts[0]) < 16:
                raise Failed(Failure.REJECTED) from None
            return self._fitted(client, [texts[0][: len(texts[0]) * 2 // 3]])


def catch_up(store: Store, embedder: Embedder, cards: Sequence[Card]) -> int:
    """Embed and count those that lack these vectors. The last passage, written last, stands for all."""
    last = {card.last_passage: card.id for card in cards if card.last_passage}
    with vectors.opened(store) as held:
        done = held.present(embedder.space, last)
    for name in (name for name in last if name not in done):
        _embed(store, embedder, last[name])
    return len(last) - len(done)


def _embed(store: Store, embedder: Embedder, paper_id: str) -> None:
    paper = library.paper(store, paper_id)
    cut = passages(paper) if paper else []
    made = embedder([embedder.model.prefixes[1] + passage.text for passage in cut])
    pairs = [(passage.id, vector) for passage, vector in zip(cut, made, strict=True)]
    with vectors.opened(store) as held:
        for start in range(0, len(pairs), 16 * _BATCH):
            held.put(embedder.space, dict(pairs[start : start + 16 * _BATCH]))


def nearest(store: Store, embedder: Embedder, text: str, count: int) -> list[Passage]:
    (vector,) = embedder([embedder.model.prefixes[0] + text])
    with vectors.opened(store) as held:
        # A paper that was removed while Qdrant was away has left its vectors behind.
        while True:
            names = held.nearest(embedder.space, vector, count)
            papers = (library.paper(store, paper_id) for paper_id in {name[:8] for name in names})
            known = {passage.id: passage for paper in papers if paper for passage in passages(paper)}
            if not (stale := set(names) - known.keys()):
                return [known[name] for name in names]
            held.remove(embedder.space, stale)


def forget(store: Store, names: Sequence[str]) -> None:
    with vectors.opened(store) as held:
        for space in held.spaces():
            if space.startswith(_PREFIX):
                held.remove(space, names)


def drop_others(store: Store, embedder: Embedder) -> None:
    with vectors.opened(store) as held:
        for space in held.spaces():
            if space.startswith(_PREFIX) and space != embedder.space:
                held.drop(space)
