"""What an import tells its user about the rows: counts and places, never a value."""

from collections import Counter
from collections.abc import Iterable, Sequence

from appliance.evalsets import personal
from appliance.evalsets.item import Item, normalise
from appliance.schema.base import Frozen

_MAX_PLACES = 100


class Places(Frozen):
    count: int = 0
    at: tuple[int, ...] = ()
    """The first hundred."""


class Findings(Frozen):
    unit: str
    """What a place counts: line, row, record or file."""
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
        text = "\n".join((item.input, item.target, item.id, *item.choices, item.extra))
        rows.update({kind for kind, _, _ in personal.spans(text)})
    return dict(sorted(rows.items()))
