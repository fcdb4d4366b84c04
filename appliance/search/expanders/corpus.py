"""Edits of what a prompt takes from a corpus."""

import random
from collections.abc import Iterator

from appliance.schema.candidate import Candidate
from appliance.search.expanders.base import Edit, Expander, Need
from appliance.search.lab import Problem

_SHOTS = (8, 4, 16)
_SETS_PER_SIZE = 2
_CORPUS = Need("a corpus, under retrieval or search.retrieval", lambda space, _: space.retrieval)


def _toggle(problem: Problem, candidate: Candidate) -> list[Edit]:
    return [("retrieval", None if candidate.retrieval else problem.retrieval or problem.baseline.retrieval)]


def _chunk_sizes(problem: Problem, candidate: Candidate) -> list[Edit]:
    return [("retrieval.chunk_size", size) for size in problem.chunk_sizes if candidate.retrieval]


def _embedders(problem: Problem, candidate: Candidate) -> list[Edit]:
    return [("retrieval.embedding_model", name) for name in problem.embedders if candidate.retrieval]


def _counts(problem: Problem, candidate: Candidate) -> list[Edit]:
    return [("retrieval.top_k", count) for count in (1, 2, 3, 5, 8) if candidate.retrieval]


def _example_sets(problem: Problem, candidate: Candidate) -> Iterator[Edit]:
    if (pool := problem.example_pool) and pool.ids:
        draw = random.Random(problem.seed)
        for size in dict.fromkeys(min(size, len(pool.ids)) for size in _SHOTS):
            for _ in range(_SETS_PER_SIZE):
                yield (
                    "examples",
                    pool.model_copy(update={"ids": tuple(draw.sample(pool.ids, size)), "count": size}),
                )


RAG_TOGGLE = Expander("rag_toggle", "retrieval on or off", _toggle, _CORPUS, early=1, topic="retrieval")
CHUNK_SIZE = Expander(
    "chunk_size",
    "chunks of 32 to 512 tokens",
    _chunk_sizes,
    Need("a corpus of documents, under retrieval or search.retrieval", lambda space, _: space.chunk_sizes),
    appeal=2,
    small=True,
)
EMBEDDER = Expander(
    "embedder",
    "each embedding model",
    _embedders,
    Need("a corpus, and other models under search.embedders", lambda space, _: space.embedders),
    early=2,
    appeal=4,
    topic="embedding models",
)
TOP_K = Expander("top_k", "retrieving 1 to 8 rows", _counts, _CORPUS, appeal=2, small=True)
FEW_SHOT = Expander(
    "few_shot",
    "4 to 16 fixed examples, from the first 64 rows in the corpus's keyed order",
    _example_sets,
    Need(
        "a labelled corpus, under examples, retrieval or search.retrieval",
        lambda space, _: space.example_pool,
    ),
    early=3,
    topic="few-shot examples",
)
