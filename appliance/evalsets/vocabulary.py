"""Classes, segments and fields. Prompts and reports list them, so they must be categories and not data."""

from collections import Counter
from collections.abc import Iterable, Mapping

from appliance.evalsets import personal
from appliance.evalsets.item import normalise

MAX_ENTRIES = 1_000
MAX_CHARACTERS = 100
MAX_WORDS = 12
_FEW = 10
_MOSTLY = 0.75


def spellings(values: Iterable[str]) -> dict[str, str]:
    """Each value's standard spelling: of those that differ only in case or spacing, the commonest."""
    counts = Counter(filter(None, values))
    chosen: dict[str, str] = {}
    for value in sorted(counts, key=lambda value: (-counts[value], value)):
        chosen.setdefault(normalise(value), " ".join(value.split()))
    return {value: chosen[normalise(value)] for value in counts}


def objection(counts: Mapping[str, int], *, rare_is_fine: bool = False) -> str | None:
    """Why these values, with the rows that have each, cannot be a vocabulary. It quotes none of them."""
    if len(counts) > MAX_ENTRIES:
        return f"{len(counts):,} different values, and the limit is {MAX_ENTRIES:,}"
    if any(len(value) > MAX_CHARACTERS or len(value.split()) > MAX_WORDS for value in counts):
        return f"free text: a value has more than {MAX_CHARACTERS} characters or {MAX_WORDS} words"
    if kinds := sorted({kind for value in counts for kind, _, _ in personal.spans(value)}):
        return f"likely personal data ({', '.join(kinds)})"
    if not rare_is_fine and len(counts) >= _FEW and len(counts) > _MOSTLY * sum(counts.values()):
        return f"{len(counts):,} different values that hardly repeat, like ids or free text"
    return None
