"""Whether retrieval found what an item names as its sources."""

import json
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from appliance.evalsets.item import Item, normalise

_RUN = 20
"""Texts are compared by runs of so many letters, which outlast a PDF's line breaks and hyphens."""


def recall(item: Item, retrieved: Sequence[Item]) -> float:
    """The share of its sources that a chunk comes from. A source is a document's name, or a passage."""
    sources = json.loads(item.sources)
    return sum(any(_is_from(chunk, source) for chunk in retrieved) for source in sources) / len(sources)


def _is_from(chunk: Item, source: str) -> bool:
    path = PurePosixPath(normalise(chunk.id))
    if chunk.id and normalise(source).replace("\\", "/") in (str(path), path.name, path.stem):
        return True
    ours, theirs = _runs(chunk.input), _runs(source)
    # A chunk may be a part of the passage, or the passage a part of the chunk.
    return bool(ours and theirs) and 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def _runs(text: str) -> set[bytes]:
    letters = re.sub(r"[\W_]+", "", normalise(text)).encode()
    return {letters[at : at + _RUN] for at in range(len(letters) - _RUN + 1)}
