"""Numeric answers: the reply's final number equals the target's."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from appliance.evalsets import cells
from appliance.evalsets.draft import Draft, Drafts, Shaped
from appliance.evalsets.item import Item
from appliance.languages.numbers import in_english
from appliance.languages.phrasebook import glossed
from appliance.ollama.reply import Reply
from appliance.tasks.base import STEP_BY_STEP, Grade, Task
from appliance.tasks.replies import cues
from appliance.tasks.replies.final import Mention, final_mention, outside_reasons
from appliance.tasks.replies.numerals import Number, numerals, only_number, same_number
from appliance.tasks.replies.text import prose, spoken

_OPERATOR = r"(?:[-+*×÷/^]|\\times|\\cdot|\\div|(?<![a-z])x(?= ?[\d$]))"
_OPERAND_BEFORE = re.compile(
    rf"(?:[\d)%] ?{_OPERATOR} ?|[a-z] [+*×÷x] |\^\{{?|\\sqrt\{{|\\frac\{{|\}}\{{|√|\b[Ss]tep )[($]{{0,2}}\Z"
)
_OPERAND_AFTER = re.compile(
    rf"\)? ?{_OPERATOR} ?[($]{{0,2}}\.?\d|(?: [a-z/]{{1,15}}){{1,2}} [+*×÷x] [($]{{0,2}}\d"
    r"| ?(?:\\pi|\\sqrt|[π√])|[²³]|\^\{?[-\da-z]|\.\d"
)
_RESULT = re.compile(r"(?:=|≈|\\approx|\b(?:is|are|was|equals|be|total of)(?: about)?) ?[$€£¥]?\Z")
_CONCLUDING = re.compile(r"\b(?:so|therefore|thus|hence)\b|\b(?:since|because)\b[^.\n]{0,120}?, ", re.I)
_RANGE = re.compile(r" to [$€£¥]?-?\d")
_SWAP_MARKS = str.maketrans(",.", ".,")
_GROUPING = re.compile(r"(?<=\d)[ '’\u00a0\u202f](?=\d{3}(?!\d))")
_DRESSED = re.compile(r"(\(?)(-?) ?[$€£¥]?\s?([-+]?\.?\d[\d.,]*(?:[eE][-+]?\d+)?)\s?(%?)[$€£¥]?(-?)(\)?)")
_DIGITS = str.maketrans("０１２３４５６７８９．％", "0123456789.%")
_MAX_LENGTH = 60


class NumberTask(Task):
    target = "A number"
    system = 'Work through the problem briefly, then end with "The answer is" and the number.'
    reply_tokens = 512
    instructions = (STEP_BY_STEP, "Check your arithmetic, and end with the number alone.")
    expertise = "maths"

    @classmethod
    def shape(cls, drafts: Drafts) -> Shaped:
        numerals = drafts.each(_checked_numeral)
        # 1,234 and 1.234 can be read both ways, so the column's other numbers decide.
        first = {
            _reads(numeral): row.number
            for row, numeral in zip(drafts.rows[::-1], numerals[::-1], strict=True)
        }
        point, comma = first.get((True, False)), first.get((False, True))
        if point and comma:
            raise drafts.fault(
                comma,
                f"the target has a decimal comma, and {drafts.unit} {point} a decimal point. "
                "Use points alone.",
            )
        if comma:
            drafts.notices.append(f"Read the targets with a decimal comma, as at {drafts.unit} {comma}.")
        elif not point and any("," in numeral or "." in numeral for numeral in numerals):
            drafts.notices.append(
                "Read a comma in a target as a thousands separator, and a point as decimal."
            )
        targets = (
            _standard(numeral, bool(comma) and isinstance(row.target, str)) or cells.text(row.target)
            for row, numeral in zip(drafts.rows, numerals, strict=True)
        )
        return Shaped(drafts.each(lambda row: row.item(next(targets))))

    def schema(self, item: Item) -> dict[str, Any]:
        return {"type": "number"}

    def grade(self, item: Item, reply: Reply) -> Grade:
        given, target = self._given(item, reply), final_number(item.target.rpartition("####")[2])
        if given is None:
            return self.zero(item)
        return Grade(scores=(float(target is not None and same_number(given, target)),))

    def answer(self, item: Item, reply: Reply) -> str | None:
        given = self._given(item, reply)
        return f"{given.value.numerator}/{given.value.denominator}" if given else None

    def _given(self, item: Item, reply: Reply) -> Number | None:
        # A constrained reply is JSON, where 3.125 has a decimal point in any language.
        return final_number(reply.text, item.input, None if reply.constrained else self.manifest.language)


def final_number(reply: str, question: str = "", language: str | None = None) -> Number | None:
    """The number that a reply, or a worked solution, settles on."""
    text = re.sub(r"(?m)^A:", "Answer:", spoken(reply))
    # A model that answers in English writes its numbers that way.
    language = None if "answer is" in text else language
    plain = prose(in_english(glossed(text, language).translate(_DIGITS), language))
    found = final_mention(plain, _results(plain.text), partial(_in_last_sentence, question))
    return found.value if found and isinstance(found.value, Number) else None


def _results(text: str) -> Iterator[Mention]:
    """The numbers that could be an answer, which the terms of a sum and the ends of a range cannot."""
    range_end = -1
    for start, end, number in numerals(text):
        before = text[max(0, start - 12) : start]
        if (to := _RANGE.match(text, end)) and not before.rstrip("$€£¥").endswith("from "):
            range_end = to.end()
        is_pronoun = text[start:end].lower() == "one" and text[end : end + 1] in (" ", "-")
        is_operand = _OPERAND_BEFORE.search(before) or _OPERAND_AFTER.match(text, end)
        if not (start < range_end or is_pronoun or is_operand):
            yield Mention(start, end, number)


def _in_last_sentence(question: str, text: str, mentions: Sequence[Mention]) -> Mention | None:
    """The result in the last sentence that has a number: not an aside, and not given in the question."""
    in_digits = [m for m in mentions if not text[m.start : m.end].replace("-", " ")[:2].isalpha()]
    mentions = outside_reasons(text, in_digits or mentions) or mentions
    ends = [end.start() for end in cues.SENTENCE_END.finditer(text)]
    last = bisect_left(ends, mentions[-1].start)
    found = [m for m in mentions if bisect_left(ends, m.start) == last]
    found = [m for m in found if not _in_brackets(text, m)] or found
    if len(found) == 1:
        return found[0]
    given = {number for _, _, number in numerals(question)}
    turns = _CONCLUDING.finditer(text, ends[last - 1] + 1 if last else 0, found[-1].start)
    if conclusion := max((turn.end() for turn in turns), default=0):
        found = [m for m in found if m.start >= conclusion and m.value not in given] or found
    found = [m for m in found if _RESULT.search(text, max(0, m.start - 20), m.start)][-1:] or found
    return ([m for m in found if m.value not in given] or found)[-1]


def _in_brackets(text: str, mention: Mention) -> bool:
    before = text[max(0, mention.start - 80) : mention.start]
    return before.rfind("(") > before.rfind(")")


def is_number(target: str) -> bool:
    """Whether a target is a number alone or ends in "#### 18". A code such as 007 is neither."""
    numeral = _numeral(target.rpartition("####")[2].strip())
    return bool(numeral) and not re.match(r"0\d", numeral) and _reads(numeral) != (False, False)


def is_readable(target: str) -> bool:
    """Whether it is a number with at most a word after it, as in "12 EUR"."""
    return re.fullmatch(r"\W{0,2}\d++(?:\.\d++)?(?: [^\W\d]{1,12})?", target) is not None


def _numeral(target: str) -> str:
    """The sign, digits and any percent sign of a target that is one number. Otherwise empty."""
    match = len(target) <= _MAX_LENGTH and _DRESSED.fullmatch(
        _GROUPING.sub("", target.translate(_DIGITS).replace("−", "-"))
    )
    if not match or bool(match[1]) != bool(match[6]):
        return ""
    negative = match[1] or match[2] or match[5]
    return f"{'-' if negative else ''}{match[3].rstrip('.')}{match[4]}"


def _checked_numeral(row: Draft) -> str:
    target = cells.text(row.target)
    if isinstance(row.target, list | dict) or not re.search(r"\d", target.rpartition("####")[2]):
        raise cells.CellError("the target holds no number. Write it in digits, or pass --task exact.")
    numeral = _numeral(target)
    if numeral and _reads(numeral) == (False, False):
        raise cells.CellError("the target is not one number. Write it as in 1234.5, or pass --task exact.")
    return numeral


def _reads(numeral: str) -> tuple[bool, bool]:
    """Whether the numeral is valid with a decimal point, and with a decimal comma."""
    if not numeral:
        return True, True
    point, comma = (
        only_number(text) is not None and not re.match(r"-?0\d*,", text)
        for text in (numeral.lstrip("+"), numeral.lstrip("+").translate(_SWAP_MARKS))
    )
    return point, comma


def _standard(numeral: str, decimal_comma: bool) -> str:
    if not numeral:
        return ""
    bare, percent, _ = numeral.partition("%")
    bare = bare.replace(".", "").replace(",", ".") if decimal_comma else bare.replace(",", "")
    return cells.text(cells.plain(Decimal(bare))) + percent


TASK = NumberTask
