"""A file of replies, or of pairs of replies, whose grades are known."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from appliance.evalsets import cells, chats
from appliance.evalsets.item import Item
from appliance.evalsets.readers import formats, header
from appliance.evalsets.readers.source import Column, Source
from appliance.schema.errors import BadInput

_NAMES = {
    "input": ("input", "question", "prompt", "instruction", "text"),
    "reply": (
        "output",
        "reply",
        "response",
        "output 1",
        "output a",
        "reply 1",
        "reply a",
        "response 1",
        "response a",
    ),
    "other": ("output 2", "output b", "reply 2", "reply b", "response 2", "response b"),
    "reference": ("reference", "target", "expected", "answer"),
    "grade": ("label", "grade", "correct", "verdict", "better", "winner"),
}
_OF_A_REPLY = dict.fromkeys(("1", "true", "yes", "correct", "pass"), True)
_OF_A_REPLY |= dict.fromkeys(("0", "false", "no", "incorrect", "fail"), False)
_OF_A_PAIR = {"1": True, "a": True, "2": False, "b": False}
_LAYOUTS = (
    "Give the columns input, reference, output and label, or for pairs input, output_1, output_2 and label."
)


@dataclass(frozen=True, repr=False)
class Known:
    item: Item
    replies: tuple[str, ...]
    grade: bool
    """Whether the one reply is correct, or the first of two is the better."""


def read_known(path: Path) -> list[Known]:
    every = {name for names in _NAMES.values() for name in names}
    for name in _NAMES["input"]:
        source = Source(
            path, (Column("the file", name, required=True),), optional=lambda one: header.folded(one) in every
        )
        try:
            table = formats.read(source)
            rows = list(table.rows)
            break
        except header.NoColumn:
            continue
    else:
        raise BadInput(f"{path.name} has no column of inputs. {_LAYOUTS}")
    found = []
    for row in rows:
        try:
            found += _known({header.folded(name): cells.plain(cell) for name, cell in row.optional.items()})
        except cells.CellError as error:
            raise BadInput(f"{path.name}, {table.unit} {row.number}: {error}") from None
    if len({len(case.replies) for case in found}) != 1:
        raise BadInput(f"{path.name} must hold either replies or pairs, and at least one. {_LAYOUTS}")
    return found


def _known(row: dict[str, Any]) -> list[Known]:
    """Empty for a row with no grade and no reply, such as a footer."""
    held = {role: row[name] for role, names in _NAMES.items() for name in names[::-1] if name in row}
    if not any(cells.text(held.get(role)) for role in ("reply", "grade")) and held.keys() >= {
        "reply",
        "grade",
    }:
        return []
    if missing := [
        role for role in ("reply", "grade", "other" if "other" in held else "reference") if role not in held
    ]:
        raise cells.CellError(f"there is no {missing[0]}. {_LAYOUTS}")
    grades = _OF_A_PAIR if "other" in held else _OF_A_REPLY
    if (grade := grades.get(cells.comparable(cells.text(held["grade"])).lower())) is None:
        raise cells.CellError(f"the grade is none of {', '.join(grades)}. Mend it.")
    chat = chats.chat(held["input"])
    question, turns = (chat.question, chats.written(chat.turns)) if chat else (cells.text(held["input"]), "")
    replies = tuple(cells.text(held[role]) for role in ("reply", "other") if role in held)
    return [Known(Item(question, cells.text(held.get("reference")), chat=turns), replies, grade)]
