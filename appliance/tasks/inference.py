"""The task that a file's targets suggest."""

from collections import Counter
from collections.abc import Sequence

from appliance.evalsets import cells, vocabulary
from appliance.evalsets.draft import Draft, Drafts
from appliance.tasks import choice, math, number, qa

_SHORT_WORDS = 3
_FEW = 10


def infer(drafts: Drafts) -> str:
    """The task that fits every target. Never `judge`, and `label` only where the targets repeat."""
    if drafts.rows[0].choices:
        return "choice"
    if drafts.settings.classes:
        return "label"
    kinds = Counter(drafts.each(_kind))
    targets = drafts.each(lambda row: cells.text(row.target))
    counts = Counter(map(vocabulary.spellings(targets).__getitem__, targets))
    labels = _repeat(len(counts), targets) and not vocabulary.objection(counts)
    # A stray list or brace among labels is one more label.
    if kinds.keys() & {"qa", "json", "code", "math"} and not (labels and kinds["text"] > 0.9 * len(targets)):
        return max(("code", "json", "qa", "math"), key=kinds.__getitem__)
    if kinds.keys() == {"choice"}:
        return "choice"
    if kinds.keys() == {"number"}:
        codes = all(target.isdecimal() for target in counts) and len(counts) <= _FEW
        return "label" if codes and 5 * len(counts) <= len(targets) else "number"
    if labels:
        return "label"
    return "qa" if any(len(target.split()) > _SHORT_WORDS for target in counts) else "exact"


def _repeat(distinct: int, targets: Sequence[str]) -> bool:
    return 2 * distinct <= len(targets) or distinct < min(len(targets), _FEW)


def _kind(row: Draft) -> str:
    target = cells.text(row.target)
    listed = qa.listed(row.target)
    if row.entry_point or (listed or [target])[0].startswith("assert "):
        return "code"
    if listed is not None:
        return "qa"
    if isinstance(cells.structured(row.target), dict):
        return "json"
    if math.boxed(target):
        return "math"
    if choice.inline_letter(cells.text(row.input), target):
        return "choice"
    return "number" if number.is_number(target) else "text"
