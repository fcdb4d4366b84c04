"""What an import tells its user about the rows: counts and places, never a value."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from appliance.evalsets import personal
from appliance.evalsets.item import Item, normalise
from appliance.schema.base import Frozen

_MAX_PLACES = 100
_LEAST_ROWS = 4
_ID = re.compile(r"(?=.*\d)[\w#-]{1,40}", re.ASCII)


class Places(Frozen):
    count: int = 0
    at: tuple[int, ...] = ()
    """The first hundred."""


class Findings(Frozen):
    unit: str
    """What a place counts: line, row, record or file."""
    lengths: dict[str, int] = {}
    """Each column that was read, with its median length in characters."""
    empty_inputs: Places
    empty_targets: Places
    duplicates: Places
    """Rows whose input an earlier row has."""
    conflicting_duplicates: Places
    """Duplicates whose target differs from the first row's."""
    repeated_ids: int
    personal_data: dict[str, int]
    """Per kind, the rows that seem to hold it."""
    notices: tuple[str, ...]


def places(numbers: Iterable[int]) -> Places:
    ordered = sorted(numbers)
    return Places(count=len(ordered), at=tuple(ordered[:_MAX_PLACES]))


def duplicates(items: Sequence[Item], identities: Sequence[str]) -> tuple[list[int], list[int]]:
    """The indexes of the items that repeat an earlier input, and of those among them with another target."""
    first: dict[str, int] = {}
    repeats, conflicts = [], []
    for index, item in enumerate(items):
        earlier = first.setdefault(identities[index], index)
        if earlier != index:
            repeats.append(index)
            if normalise(item.target) != normalise(items[earlier].target):
                conflicts.append(index)
    return repeats, conflicts


def repeated_ids(items: Sequence[Item]) -> int:
    ids = [item.id for item in items if item.id]
    return len(ids) - len(set(ids))


def personal_data(items: Iterable[Item]) -> dict[str, int]:
    rows: Counter[str] = Counter()
    for item in items:
        text = "\n".join((*item.parts, item.target, item.id, *item.choices, item.extra))
        rows.update({kind for kind, _, _ in personal.spans(text)})
    return dict(sorted(rows.items()))


def doubts(items: Sequence[Item], identities: Sequence[str]) -> list[str]:
    """Signs that the wrong columns were named."""
    inputs, targets = len(set(identities)), len({item.target for item in items})
    if len(items) < _LEAST_ROWS:
        return []
    if sum(bool(_ID.fullmatch(item.input)) for item in items[:1000]) > 0.9 * len(items[:1000]):
        return ["The inputs look like ids, and a model needs the text. Check --input."]
    if 2 * inputs <= len(items) and targets >= 2 * inputs:
        return ["The inputs repeat like labels, and the targets do not. Are --input and --target swapped?"]
    return []


def listed(unit: str, numbers: Sequence[int]) -> str:
    """Such as "line 5, 8"."""
    return f"{unit} {', '.join(map(str, numbers[:10]))}{', ...' * (len(numbers) > 10)}"
