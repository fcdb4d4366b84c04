"""The task that a file's targets suggest."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from appliance.evalsets import cells, findings, vocabulary
from appliance.evalsets.draft import Draft, Drafts
from appliance.evalsets.request import Layout
from appliance.tasks import checks, choice, math, number, qa

_SHORT_WORDS = 3
_FEW = 10
_MOST = 0.7
"""Where this share of the targets are of one kind, the rest are odd cells."""
_NEEDS = {"number": "number", "json": "JSON object", "choice": "letter of an option", "code": "tests"}


def infer(drafts: Drafts, layout: Layout) -> str:
    """The task that fits most targets. It leaves out the rows that it could not grade, and names them."""
    task = _from_options(drafts, layout) or _from_targets(drafts)
    drafts.notices.append(f"The targets look like the task {task}. Pass --task to choose another.")
    return task


def without_targets(drafts: Drafts) -> str:
    settings, first = drafts.settings, drafts.rows[0]
    implied = {
        "choice": first.choices,
        "label": settings.classes,
        "json": "schema" in settings.attachments,
        "tools": first.tools or "tools" in settings.attachments,
    }
    return next((task for task, applies in implied.items() if applies), "text")


def alone(target: Any) -> Any:
    """A list of one answer is that answer."""
    held = cells.structured(target)
    listed = isinstance(held, list) and (held is target or all(isinstance(one, str) for one in held))
    return held[0] if listed and len(held) == 1 and not isinstance(held[0], list | dict) else target


def _from_options(drafts: Drafts, layout: Layout) -> str | None:
    settings, rows = drafts.settings, drafts.rows
    if rows[0].choices:
        return "choice"
    if (layout.target or "").startswith("__expected"):
        return "checks"
    if "schema" in settings.attachments or settings.ordered_lists:
        return "json"
    if "tools" in settings.attachments or any(row.tools for row in rows):
        named = bool(layout.target and (layout.tools or "tools" in settings.attachments))
        if named or any(isinstance(cells.structured(row.target), list | dict) for row in rows):
            return "tools"
    if _are_tags([cells.structured(row.target) for row in rows]):
        return "labels"
    return "label" if settings.classes else None


def _are_tags(targets: Sequence[Any]) -> bool:
    """Accepted answers always come together. Tags recur in other company, or there are none."""
    lists = [one for one in targets if isinstance(one, list) and all(isinstance(tag, str) for tag in one)]
    if len(lists) < _MOST * len(targets) or all(len(one) == 1 for one in lists):
        return False
    counts = Counter(tag for one in lists for tag in set(one))
    company = Counter(tag for one in set(map(frozenset, lists)) for tag in one)
    mixed = [] in lists or 2 * sum(count > 1 for count in company.values()) >= len(company)
    return mixed and 0 < len(counts) <= _MOST * counts.total() and not vocabulary.objection(counts)


def _from_targets(drafts: Drafts) -> str:
    every = zip(drafts.rows, drafts.each(_kind), strict=True)
    if not (kinds := [(row, kind) for row, kind in every if kind]):
        return "exact"
    task, (usual, count) = _fitting(kinds), Counter(kind for _, kind in kinds).most_common(1)[0]
    odd = [row.number for row, kind in kinds if kind != usual]
    if (
        not odd
        or count < _MOST * len(kinds)
        or (without := _fitting([k for k in kinds if k[1] == usual])) == task
    ):
        if odd and task in ("json", "code") and count >= _MOST * len(kinds):
            _leave_out(drafts, odd, f"hold no {_NEEDS[task]}")
        return task
    where = findings.listed(drafts.unit, odd)
    if (task == "label" and without != "choice") or {task, without} <= {"qa", "exact"}:
        drafts.notices.append(
            f"Some targets are unlike the rest ({where}). Without them the task would be {without}."
        )
        return task
    if without == "number":
        odd = [
            row.number
            for row, kind in kinds
            if kind != usual and not number.is_readable(cells.text(row.target))
        ]
    if without in _NEEDS or without == "label":
        _leave_out(drafts, odd, f"hold no {_NEEDS.get(without, 'label')}")
    else:
        drafts.notices.append(f"Some targets are unlike the rest ({where}), and are read as text.")
    return without


def _leave_out(drafts: Drafts, numbers: list[int], why: str) -> None:
    if odd := set(numbers):
        where = findings.listed(drafts.unit, numbers)
        drafts.notices.append(f"Left out {len(odd):,} row(s) whose targets {why} ({where}).")
        drafts.rows[:] = (row for row in drafts.rows if row.number not in odd)


def _fitting(rows: Sequence[tuple[Draft, str]]) -> str:
    """The task that fits every one. Never `judge`, and `label` only where the targets repeat."""
    kinds = Counter(kind for _, kind in rows)
    targets = [cells.text(alone(row.target)) for row, _ in rows]
    counts = Counter(map(vocabulary.spellings(targets).__getitem__, targets))
    labels = _repeat(len(counts), targets) and not vocabulary.objection(counts)
    if 2 * kinds["check"] >= len(rows):
        return "checks"
    # A stray list or brace among labels is one more label.
    if kinds.keys() & {"qa", "json", "code", "math"} and not (
        labels and kinds["text"] + kinds["phrase"] > 0.9 * len(targets)
    ):
        return max(("code", "json", "qa", "math"), key=kinds.__getitem__)
    if kinds.keys() == {"choice"}:
        return "choice"
    if kinds.keys() == {"number"}:
        codes = all(target.isdecimal() for target in counts) and len(counts) <= _FEW
        return "label" if codes and 5 * len(counts) <= len(targets) else "number"
    if labels and not (kinds["number"] >= _MOST * len(rows) and len(counts) > _FEW):
        return "label"
    if kinds["long"] and rows[0][0].chat:
        return "text"
    listed = any(alone(row.target) is not row.target for row, _ in rows)
    return "qa" if listed or any(len(target.split()) > _SHORT_WORDS for target in counts) else "exact"


def _repeat(distinct: int, targets: Sequence[str]) -> bool:
    return 2 * distinct <= len(targets) or distinct < min(len(targets), _FEW)


def _kind(row: Draft) -> str:
    """Empty where the row has no target."""
    cell = alone(row.target)
    if not (target := cells.text(cell)):
        return ""
    if row.entry_point:
        return "code"
    kind = (_of_label if isinstance(cell, str) and len(cell) < 100 else _of_cell)(cell)
    plain = kind in ("number", "long", "phrase", "text")
    return "choice" if plain and choice.inline_letter(cells.text(row.input), target) else kind


def _of_cell(cell: Any) -> str:
    target, listed, held = cells.text(cell), qa.listed(cell), cells.structured(cell)
    if (listed or [target])[0].startswith("assert "):
        return "code"
    if listed is not None:
        return "qa"
    if isinstance(held, dict) or (isinstance(held, list) and isinstance(held[0], dict)):
        return "json"
    if math.boxed(target):
        return "math"
    if checks.is_check(target):
        return "check"
    if number.is_number(target):
        return "number"
    words = len(target.split())
    if len(target) > vocabulary.MAX_CHARACTERS or words > vocabulary.MAX_WORDS:
        return "long"
    return "phrase" if words > _SHORT_WORDS else "text"


_of_label = lru_cache(maxsize=1024)(_of_cell)
