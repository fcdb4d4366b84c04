"""Multiple choice: the reply gives an option by its letter or by its text."""

import re
from collections.abc import Callable, Iterator
from string import ascii_uppercase
from typing import Any, NamedTuple

from appliance.evalsets import cells
from appliance.evalsets.draft import Draft, Drafts, Shaped
from appliance.evalsets.item import Item, normalise
from appliance.ollama.reply import Reply
from appliance.schema.errors import BadInput
from appliance.tasks.base import Grade, Task
from appliance.tasks.replies.final import Mention, final_mention, sole_claim
from appliance.tasks.replies.options import marked_letters, options
from appliance.tasks.replies.phrases import Phrases, is_everyday_word
from appliance.tasks.replies.text import composed, read, spoken

_UNKNOWN_OPTIONS = 10
"""How many letters count where the options cannot be told from the item."""

_LETTER = re.compile(
    r"(?<![0-9A-Za-zÀ-ž_°'-])(?<!\w\.)[A-Za-z](?![0-9A-Za-zÀ-ž_+#]|[-'.]\w)|(?<=')[A-Z](?=')"
)
_NAMED = r"answer(?: is)?:?|option|choice|letter"
_BEFORE_CAPITAL = re.compile(
    r"(?:\A|[^\w ] ?|[^ -~]|\b[A-Z] |"
    rf"(?:\b(?:{_NAMED}|options|is|be|choose|pick|select|with|or|and|not|nor|but|than"
    r"|of|for|say|think|believe|so|therefore|thus|hence|maybe|perhaps|possibly|probably|likely"
    r"|clearly|definitely|actually|either|neither|both|meant?|that|out|to)|'s) )\Z",
    re.IGNORECASE,
)
_BEFORE_SMALL = re.compile(
    rf"(?:(?:\A|\n)[\"']?|(?<!\w)[(\[]|\b(?:{_NAMED}|or) |\b[a-z], ?)\Z", re.IGNORECASE
)
_TO_OWN_TEXT = re.compile(r"""[.):\],]{0,2} ?[-(]? ?["']?""")
_TARGET_LETTER = re.compile(r"[(\[]?([A-Za-z])[).\]]?")


class ChoiceTask(Task):
    target = "One of the item's options"
    system = "Reply with the letter of the right option and nothing else."
    reply_tokens = 32
    instructions = ("Reply with the letter of the best option.", "Rule out the wrong options first.")
    options = ("choices",)
    closed = True
    by_letter = True

    @classmethod
    def shape(cls, drafts: Drafts) -> Shaped:
        if not drafts.rows[0].choices:
            return Shaped(drafts.each(lambda row: row.item(_inline(row))))
        questions = drafts.each(_question)
        answers = zip(questions, _answers(drafts, questions), strict=True)
        shaped = ((ascii_uppercase[answer], question.options) for question, answer in answers)
        return Shaped(drafts.each(lambda row: row.item(*next(shaped))))

    @classmethod
    def unlabelled(cls, drafts: Drafts) -> Shaped:
        return Shaped(drafts.each(lambda row: row.item("", _question(row).options if row.choices else ())))

    def question(self, item: Item) -> str:
        lines = [f"{letter}. {text}" for letter, text in zip(ascii_uppercase, item.choices, strict=False)]
        return "\n".join([item.input, *lines])

    def schema(self, item: Item) -> dict[str, Any]:
        return {"type": "string", "enum": list(_letters(options(item)))}

    def answer(self, item: Item, reply: Reply) -> str | None:
        return chosen_letter(reply.text, options(item), self.manifest.language)

    def grade(self, item: Item, reply: Reply) -> Grade:
        given = self.answer(item, reply)
        if given is None:
            return self.zero(item)
        return Grade(scores=(float(given == item.target.strip("(). ").upper()),))


def chosen_letter(reply: str, texts: tuple[str, ...], language: str | None = None) -> str | None:
    """The letter of the option that a reply settles on."""
    text, letters = spoken(reply), _letters(texts)
    if len(text) == 1 and text in letters:
        return text
    plain = read(text, language, texts)
    found = final_mention(plain, _mentions(plain.text, texts, letters), sole_claim)
    return letters[found.value] if found and isinstance(found.value, int) else None


def _letters(texts: tuple[str, ...]) -> str:
    return ascii_uppercase[: len(texts) or _UNKNOWN_OPTIONS]


def _mentions(text: str, texts: tuple[str, ...], letters: str) -> list[Mention]:
    by_letter = set(_letter_mentions(text, letters))
    spans = {mention[:2] for mention in by_letter}
    by_text = [mention for mention in Phrases(texts[:26]).mentions(text) if mention[:2] not in spans]
    merged: list[Mention] = []
    for mention in sorted([*by_letter, *by_text], key=lambda mention: (mention.start, -mention.end)):
        last = merged[-1] if merged else None
        if last and mention.start < last.end:
            continue  # the C of "Vitamin C"
        if last in by_letter and last and _is_its_text(text, last, mention, mention in by_letter):
            merged[-1] = last._replace(end=mention.end)
        else:
            merged.append(mention)
    return merged


def _is_its_text(text: str, letter: Mention, following: Mention, is_letter: bool) -> bool:
    """Whether the two are one answer, as in "B. Paris". Where they disagree, they are two."""
    adjacent = _TO_OWN_TEXT.fullmatch(text, letter.end, following.start)
    return bool(adjacent) and not is_letter and letter.value == following.value


def _letter_mentions(text: str, letters: str) -> Iterator[Mention]:
    for match in _LETTER.finditer(text):
        start, end = match.span()
        before = _BEFORE_CAPITAL if match[0].isupper() else _BEFORE_SMALL
        if (
            match[0].upper() in letters
            and before.search(text, max(0, start - 16), start)
            and not is_everyday_word(text, start, end)
        ):
            yield Mention(start, end, letters.index(match[0].upper()))


class _Question(NamedTuple):
    target: str
    options: tuple[str, ...]
    labels: tuple[str, ...]


def inline_letter(question: str, target: str) -> str | None:
    """The target's letter, if the question itself lists that option and at least A and B."""
    letter = _TARGET_LETTER.fullmatch(composed(target)) if len(target) < 4 else None
    return letter[1].upper() if letter and {"A", "B", letter[1].upper()} <= marked_letters(question) else None


def _inline(row: Draft) -> str:
    if letter := inline_letter(cells.text(row.input), cells.text(row.target)):
        return letter
    raise cells.CellError(
        'the target is not the letter of an option in the input, such as "(B)". '
        "If the options have columns of their own, pass --choices."
    )


def _question(row: Draft) -> _Question:
    held = cells.structured(row.choices[0]) if len(row.choices) == 1 else list(row.choices)
    labels: list[Any] = []
    if isinstance(held, dict) and isinstance(held.get("text"), list):
        labels, held = held.get("label") or [], held["text"]
    elif isinstance(held, dict):
        labels, held = sorted(held), [held[label] for label in sorted(held)]
    elif isinstance(held, list) and all(isinstance(option, dict) and "text" in option for option in held):
        labels, held = [option.get("label") for option in held], [option["text"] for option in held]
    if not isinstance(held, list) or not isinstance(labels, list):
        raise cells.CellError(
            'the options are not a list. Write ["one", "two"], or give --choices each column.'
        )
    options = [cells.text(option) for option in held]
    while options and not options[-1]:
        options.pop()
    if not 2 <= len(options) <= len(ascii_uppercase) or not all(options):
        raise cells.CellError(
            "an item needs 2 to 26 options, with no empty one before the last. Mend the row."
        )
    named = tuple(normalise(cells.text(label)) for label in labels[: len(options)])
    return _Question(cells.text(row.target), tuple(options), named)


def _by_label(question: _Question) -> int | None:
    target = normalise(question.target).strip("().[]")
    return question.labels.index(target) if target in question.labels else None


def _by_letter(question: _Question) -> int | None:
    letter = _TARGET_LETTER.fullmatch(question.target)
    index = ascii_uppercase.index(letter[1].upper()) if letter else None
    return index if index is not None and index < len(question.options) else None


def _by_text(question: _Question) -> int | None:
    if question.target in question.options:
        return question.options.index(question.target)
    target = normalise(cells.comparable(question.target))
    found = [
        at for at, option in enumerate(question.options) if normalise(cells.comparable(option)) == target
    ]
    return found[0] if len(found) == 1 else None


def _by_position(first: int) -> Callable[[_Question], int | None]:
    def position(question: _Question) -> int | None:
        numbers = [str(first + at) for at in range(len(question.options))]
        target = cells.comparable(question.target)
        return numbers.index(target) if target in numbers else None

    return position


def _all(questions: list[_Question], way: Callable[[_Question], int | None]) -> list[int]:
    """Every answer, if `way` finds one in every row."""
    answers = []
    for question in questions:
        if (answer := way(question)) is None:
            return []
        answers.append(answer)
    return answers


def _answers(drafts: Drafts, questions: list[_Question]) -> list[int]:
    """One way of naming options must fit the whole file, since the option "2" need not be the second."""
    for way in (_by_label, _by_letter, _by_text):
        if answers := _all(questions, way):
            return answers
    from_zero, from_one = _all(questions, _by_position(0)), _all(questions, _by_position(1))
    if from_zero and from_one:
        raise BadInput(f"The targets in {drafts.file} could count options from 0 or from 1. Write letters.")
    if from_zero or from_one:
        drafts.notices.append(f"Read the targets as positions, counted from {0 if from_zero else 1}.")
        return from_zero or from_one
    answers = []
    for row, question in zip(drafts.rows, questions, strict=True):
        found = [at for way in (_by_label, _by_letter, _by_text) if (at := way(question)) is not None]
        if not found:
            raise drafts.fault(row.number, "the target is neither an option's letter nor its text. Mend it.")
        answers.append(found[0])
    return answers


TASK = ChoiceTask
