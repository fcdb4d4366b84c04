"""Answers in LaTeX. They agree as numbers, or once the MATH benchmark's own rules have tidied them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from appliance.evalsets import cells
from appliance.evalsets.draft import Draft, Drafts, Shaped
from appliance.evalsets.item import Item
from appliance.ollama.reply import Reply
from appliance.tasks.base import Grade, Task
from appliance.tasks.number import final_number
from appliance.tasks.replies.numerals import Number, only_number, same_number
from appliance.tasks.replies.text import conclusion, prose, spoken

MAX_LENGTH = 400

_INLINE = re.compile(rf"\$\$?([^$]{{1,{MAX_LENGTH}}}+)\$|\\[(\[](.{{1,{MAX_LENGTH}}}?)\\[)\]]")
_WORDS = re.compile(r"\\(?:text|textbf|mathrm|mbox)\{([^{}]*)\}")
_BOX = re.compile(r"\\(?:boxed|fbox)\b(?! ?\{\s*+\}) ?")
_NAMED = re.compile(r"\A\s*+([a-zA-Z])\s*+=")
_UNIT = re.compile(r"[\d}]\s*+\\(?:text|mbox|mathrm)\{([^{}]*)\}(?:\^\d)?\s*+\Z")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_UNBRACED = re.compile(r"[^\s$]+")


class MathTask(Task):
    target = "An expression in LaTeX"
    system = "Solve the problem, and put the final answer in \\boxed{}."
    reply_tokens = 1024
    instructions = ("Work step by step, and put the final answer in \\boxed{}.", "Simplify the answer fully.")
    expertise = "maths"

    @classmethod
    def shape(cls, drafts: Drafts) -> Shaped:
        return Shaped(drafts.each(lambda row: row.item(_answer(row))))

    def copied(self, item: Item) -> Iterable[str]:
        return [item.target.replace("\\n", " ")]

    def schema(self, item: Item) -> dict[str, Any]:
        return {"type": "string"}

    def grade(self, item: Item, reply: Reply) -> Grade:
        text = spoken(reply.text)
        given, wanted = boxed(text), _as_number(item.target)
        if given is None:
            given = _unboxed(text)
            if wanted is not None and not _same(given, item.target):
                number = final_number(text, item.input, self.manifest.language)
                return Grade(scores=(float(same_number(number, wanted)),)) if number else self.zero(item)
        if not given:
            return self.zero(item)
        number = _as_number(given)
        as_numbers = number is not None and wanted is not None and same_number(number, wanted)
        return Grade(scores=(float(as_numbers or _same(given, item.target)),))

    def answer(self, item: Item, reply: Reply) -> str | None:
        text = spoken(reply.text)
        return boxed(text) or _unboxed(text) or None


def _unboxed(text: str) -> str:
    line = conclusion(text).partition("\n")[0][-4 * MAX_LENGTH :]
    formulas = [inline[1] or inline[2] for inline in _INLINE.finditer(line)]
    return (formulas[-1] if formulas else line)[:MAX_LENGTH].strip().rstrip(".")


def _as_number(formula: str) -> Number | None:
    """The formula's value, where all of it is one number."""
    return only_number(prose(formula).text.strip().removeprefix("$"))


def _same(given: str, target: str) -> bool:
    from lm_eval.tasks.hendrycks_math.utils import is_equiv

    # The benchmark's rules drop a variable's name and a unit, even where the two sides give different ones.
    for part in (_NAMED, _UNIT):
        one, other = part.search(given), part.search(target)
        if one and other and _word(one[1]) != _word(other[1]):
            return False
    if any(is_equiv(one, other) for one in _forms(given) for other in _forms(target)):
        return True
    ours, theirs = _solutions(given), _solutions(target)
    return len(ours) == len(theirs) > 1 and all(
        any(is_equiv(one, other) for other in others)
        for ones, others in ((ours, theirs), (theirs, ours))
        for one in ones
    )


def _word(text: str) -> str:
    """Its start, so that "inch" and "inches" are one unit."""
    return text.strip().rstrip("s.")[:4]


def _solutions(formula: str) -> list[str]:
    """The members of a bare list, whose order says nothing. In brackets it would be a point."""
    listed = not re.search(r"[()\[\]<>]|\d,(?:\\!)?\d{3}(?!\d)", formula)
    return formula.split(",") if listed else [formula]


def _forms(formula: str) -> Iterator[str]:
    yield formula
    yield re.sub(r"(?<=[_^])\{(\w)\}", r"\1", formula)
    if _WORDS.search(formula) or formula.isalpha():
        words = _WORDS.sub(r"\1", formula).strip()
        yield words.lower() if len(words) > 1 else words


def boxed(text: str) -> str | None:
    """What the last box holds. None where there is no box, or it is not closed within `MAX_LENGTH`."""
    start = max((box.end() for box in _BOX.finditer(text)), default=None)
    if start is None:
        return None
    rest, depth = text[start : start + MAX_LENGTH], 0
    if not rest.startswith("{"):
        return bare[0] if (bare := _UNBRACED.match(rest)) else None
    for brace in _BRACE.finditer(rest):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return rest[1 : brace.start()].strip()
    return None


def _answer(row: Draft) -> str:
    target = cells.text(row.target)
    answer = boxed(target)
    if answer is None and (len(target) > MAX_LENGTH or _BOX.search(target)):
        raise cells.CellError("the target gives no final answer. Put that in \\boxed{...}, or give it alone.")
    return target if answer is None else answer


TASK = MathTask
