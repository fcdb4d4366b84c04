"""Extractive question answering, scored by SQuAD's token F1 and exact match."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from appliance.evalsets import cells
from appliance.evalsets.draft import Draft, Drafts, Shaped
from appliance.evalsets.item import Item
from appliance.languages.phrasebook import UNSPACED_LETTER, caseless
from appliance.ollama.reply import Reply
from appliance.tasks.base import Grade, Task, with_room
from appliance.tasks.replies.short_answer import complement, declines, readings, shortest
from appliance.tasks.replies.text import composed, read, spoken

_PUNCTUATION = re.compile(r"(?!(?<!\w)-\d|(?<=\d)\.\d)[^\w\s\u0300-\u036f\u0900-\u0dff]|_")
"""All but a number's sign and point."""
_ARTICLES = ("a", "an", "the")
_SHORT = 12
"""In an answer of at most this many words, an "or" offers alternatives."""


class QaTask(Task):
    target = "Text, or a list of accepted answers"
    metrics = ("f1", "exact_match")
    system = "Answer the question in as few words as you can."
    reply_tokens = 64
    takes_lists = True
    instructions = (
        "Answer in as few words as possible.",
        "Where a text is given, copy the answer from it exactly.",
    )

    @classmethod
    def shape(cls, drafts: Drafts) -> Shaped:
        return Shaped(drafts.each(_qa_item))

    @classmethod
    def usual_reply(cls, shaped: Shaped) -> int:
        return with_room(cls.reply_tokens, shaped)

    def copied(self, item: Item) -> Iterable[str]:
        return accepted_answers(item)

    def schema(self, item: Item) -> dict[str, Any]:
        return {"type": "string"}

    def grade(self, item: Item, reply: Reply) -> Grade:
        text, answers = spoken(reply.text), accepted_answers(item)
        accepted = [tokens(answer) for answer in answers]
        if text and (text in answers or tokens(text) in filter(None, accepted)):
            return Grade(scores=(1.0, 1.0))
        own = tuple(word for answer in answers for word in (answer, *answer.split()))
        said = readings(read(text, self.manifest.language, own))
        if declines(said, answers):
            return self.zero(item)
        said += [_after_echo(reading, item.input) for reading in said[-1:]]
        found = [words for words in map(tokens, said) if words]
        if not found or _offers_alternatives(found[-1], accepted, item.input):
            return self.zero(item)
        f1 = max(_f1(words, answer) for words in found for answer in accepted)
        return Grade(scores=(f1, float(any(words in accepted for words in found))))

    def answer(self, item: Item, reply: Reply) -> str | None:
        return shortest(read(spoken(reply.text), self.manifest.language))


def accepted_answers(item: Item) -> list[str]:
    """The target, and the item's other accepted answers."""
    return [item.target, *map(str, json.loads(item.extra or "{}").get("answers", ()))]


def tokens(text: str) -> list[str]:
    """SQuAD's normal form: no case, punctuation or articles. Without spaces, each character is a word."""
    bare = _PUNCTUATION.sub("", caseless(composed(text)))
    words = re.sub(f"({UNSPACED_LETTER})", r" \1 ", bare).split()
    return [word for word in words if word not in _ARTICLES] or words


def _after_echo(sentence: str, question: str) -> str:
    """What follows "is" in a sentence that only repeats the question up to there."""
    answer = complement(sentence)
    subject = tokens(sentence.removesuffix(answer))[:-1]
    return answer if set(subject) <= {"it", *tokens(question)} else ""


def _f1(given: list[str], answer: list[str]) -> float:
    return 2 * (Counter(given) & Counter(answer)).total() / (len(given) + len(answer))


def _offers_alternatives(words: list[str], accepted: list[list[str]], passage: str) -> bool:
    if "or" not in words or len(words) > _SHORT or any("or" in answer for answer in accepted):
        return False
    at = words.index("or")
    return " ".join(words[max(0, at - 1) : at + 2]) not in " ".join(tokens(passage))


def listed(target: Any) -> list[str] | None:
    """The answers in a list, in SQuAD's [{"text": ...}] or in {"text": [...]}. None for any other cell."""
    held = cells.structured(target)
    if isinstance(held, dict):
        held = held.get("text")
    if not isinstance(held, list):
        return None
    # Typed text such as [1, 2] is one answer.
    if isinstance(target, str) and not all(isinstance(entry, str | dict) for entry in held):
        return None
    texts = [entry.get("text", entry) if isinstance(entry, dict) else entry for entry in held]
    if any(isinstance(text, list | dict) for text in texts):
        return None
    return list(dict.fromkeys(filter(None, map(cells.text, texts))))


def _qa_item(row: Draft) -> Item:
    answers = listed(row.target)
    if answers is None and isinstance(row.target, list | dict):
        raise cells.CellError('the target is no list of answers. Write ["one", "two"], or pass --task json.')
    if answers is None:
        return row.item(cells.text(row.target))
    extra = json.dumps({"answers": answers}, ensure_ascii=False) if len(answers) > 1 else ""
    return row.item(answers[0] if answers else "", extra=extra)


TASK = QaTask
