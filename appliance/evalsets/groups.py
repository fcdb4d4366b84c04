"""Finding the items that are related, and so tend to be right or wrong together."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from appliance.evalsets import cells
from appliance.evalsets.item import Item, normalise
from appliance.evalsets.readers.header import folded

_OWNERS = "conversation|thread|session|customer"
_NUMBERED = f"{_OWNERS}|conv|convo|chat|dialog|dialogue|client|user|account|patient|case|ticket|document|doc"
_ID_NAME = re.compile(rf"{_OWNERS}|(?:\w+ )?(?:{_NUMBERED}) ?(?:id|uuid|guid|key|ref|no\.?|nr|number|#)")
_NOBODY = frozenset(("", "-", "n/a", "na", "nan", "none", "null", "unknown", "anonymous", "guest"))
_FEWEST_GROUPS = 6
"""A column that would leave fewer groups than a verdict needs holds categories, not ids."""

_SHORTEST_START = 30
"""In characters. A shorter text starts a thread only if it is whole lines of it."""
_MOST_BRANCHES = 3
"""A text that goes on in more ways than this is a greeting or a template."""


class Grouping(NamedTuple):
    anchors: list[str] | None
    """Per item, the text that gives its group a place in the order. None if only duplicates are related."""
    notices: list[str]


@lru_cache(maxsize=1024)
def looks_like_id(column: str) -> bool:
    """Whether a column's name suggests that its values are conversations, customers or the like."""
    return len(column) < 50 and _ID_NAME.fullmatch(folded(column)) is not None


def grouped(
    items: Sequence[Item], identities: Sequence[str], columns: Mapping[str, Sequence[Any]], declared: bool
) -> Grouping:
    """Join the items that are duplicates, that continue each other, or that share a value in a column.

    The columns were either `declared` by the user, or recognised by their names.
    """
    # The nodes are texts, so duplicates are one node from the start.
    texts = dict(zip(identities, items, strict=True))
    forest, notices = _Forest(), []
    if joined := forest.join(_threads(texts)):
        notices.append(f"{joined:,} input(s) continue another, and are grouped with it as one thread.")
    for name, values in sorted(columns.items()):
        trial = _Forest(forest.parents)
        trial.join(_sharing(identities, values))
        count = len(set(map(trial.root, texts)))
        if count == len(set(map(forest.root, texts))):
            notices += [f'The column "{name}" relates no further rows.'] * declared
        elif declared or count >= _FEWEST_GROUPS:
            forest = trial
            notices.append(f'Grouped by the column "{name}": rows that share a value count once.')
        else:
            notices.append(
                f'Did not group by the column "{name}", which leaves only {count} group(s). '
                "Pass --group with its name if rows that share a value are related."
            )
    if not forest.parents:
        return Grouping(None, notices)
    if not declared:
        notices.append("Pass --no-group if these rows are not related.")
    return Grouping(list(map(forest.root, identities)), notices)


class _Forest:
    """Disjoint sets of texts. A set's root is its least text, whatever the order in which it was joined.

    So a group is placed by its id, or by its thread's start, and stays there while it grows.
    """

    def __init__(self, parents: Mapping[str, str] | None = None) -> None:
        self.parents = dict(parents or {})

    def root(self, text: str) -> str:
        parents = self.parents
        while (parent := parents.get(text)) is not None:
            parents[text] = parents.get(parent, parent)
            text = parents[text]
        return text

    def join(self, pairs: Iterable[tuple[str, str]]) -> int:
        """Returns how many pairs were not in one set already."""
        joined = 0
        for pair in pairs:
            low, high = sorted(map(self.root, pair))
            if low != high:
                self.parents[high] = low
                joined += 1
        return joined


def _sharing(identities: Sequence[str], values: Sequence[Any]) -> Iterator[tuple[str, str]]:
    """Each text with its id, where another text has that id too."""
    pairs = {(text, _id(value)) for text, value in zip(identities, values, strict=True)}
    holders = Counter(value for _, value in pairs)
    # No normalised text starts with a tab, and it sorts before any that does not hold control characters.
    return ((text, f"\t{value}") for text, value in pairs if value and holders[value] > 1)


def _id(value: Any) -> str:
    """Empty where the cell names nobody. Letter case counts, as it does in generated ids."""
    text = cells.comparable(cells.text(value))
    return "" if text.casefold() in _NOBODY else text


def _threads(texts: Mapping[str, Item]) -> Iterator[tuple[str, str]]:
    """Each text with the longest other one that it starts with."""
    # A chat in JSON is the start of a longer one but for its closing brackets.
    opened = {text.rstrip("]} ") if text.startswith(("[", "{")) else text: text for text in texts}
    branches: dict[str, list[str]] = defaultdict(list)
    starts: list[str] = []
    for text in sorted(opened):
        while starts and not text.startswith(starts[-1]):
            starts.pop()
        for start in reversed(starts):
            if _continues(start, text, texts[opened[text]]):
                branches[opened[start]].append(opened[text])
                break
        starts.append(text)
    return ((start, text) for start, own in branches.items() if len(own) <= _MOST_BRANCHES for text in own)


def _continues(start: str, text: str, item: Item) -> bool:
    if text[max(len(start) - 1, 0) : len(start) + 1].isalnum():
        return False
    if len(start) >= _SHORTEST_START:
        return True
    lines = "\n".join(item.parts).split("\n", _SHORTEST_START)
    return any(normalise("\n".join(lines[:count])) == start for count in range(1, len(lines)))
