"""Finds a closed set of phrases, such as labels or the texts of options, in a reply."""

import re
from collections.abc import Iterator, Sequence

from appliance.languages.phrasebook import LETTER
from appliance.tasks.replies.final import Mention
from appliance.tasks.replies.text import prose

_SPLITS_A_WORD = re.compile(
    rf"(?<={LETTER})(?={LETTER}|[+#])|(?<=\d)(?=[.,]\d)|(?<=\d[.,])\d|(?<=(?<!\w)-)\d"
)
_SEPARATOR = re.compile(r"(?<=\w)[_-](?=\w)")
_EVERYDAY = re.compile(r"a|an|i|no|none|other|it|in|is|on|or|and|to|so|as|at|be|us|me|the|not")
_RUNS_ON = re.compile(
    r"'[a-z]| (?!(?:because|since|as|is|was|would|seems|fits|and|or|but|it|this|that|the|there|they|not)\b)"
    r"[a-z]"
)


class Phrases:
    """Matches whole phrases, the longest first. Case, and `_` or `-` for a space, do not matter."""

    def __init__(self, phrases: Sequence[str]) -> None:
        self._spellings = [prose(phrase).text or phrase for phrase in phrases]
        self._indexes: dict[str, list[int]] = {}
        for index, spelling in enumerate(self._spellings):
            self._indexes.setdefault(_folded(spelling), []).append(index)
        for key, indexes in list(self._indexes.items()):
            self._indexes.setdefault(key.rstrip(".?!"), indexes)
            self._indexes.setdefault(key.casefold(), indexes)
        self._indexes.pop("", None)

    def mentions(self, text: str) -> Iterator[Mention]:
        """Each phrase in the text, valued by its index. One that two phrases share is valued None."""
        folded, reached = _folded(text), 0
        found = [(start, key) for key in self._indexes if key in folded for start in _starts(key, folded)]
        for start, key in sorted(found, key=lambda entry: (entry[0], -len(entry[1]))):
            end = start + len(key)
            if start < reached or not _stands_alone(text, start, end) or is_everyday_word(text, start, end):
                continue
            indexes, reached = self._indexes[key], end
            if len(indexes) > 1:
                indexes = [index for index in indexes if self._spellings[index] == text[start:end]]
            # A phrase's own full stop also ends the reply's sentence.
            end -= len(key) > 1 and key.endswith(".")
            yield Mention(start, end, indexes[0] if len(indexes) == 1 else None)


def is_everyday_word(text: str, start: int, end: int) -> bool:
    """Whether a word is part of a sentence, as in "a planet" or "no doubt", and so names nothing."""
    word = text[start:end]
    if not _EVERYDAY.fullmatch(word.lower()) or not _RUNS_ON.match(text, end):
        return False
    in_capitals = word.isupper() and word != "I"
    mid_sentence = re.search(r"[a-z,] \Z", text[max(0, start - 2) : start])
    return not (in_capitals and (len(word) > 1 or mid_sentence))


def _folded(text: str) -> str:
    """The form in which phrases are compared. Every character keeps its position."""
    return _SEPARATOR.sub(" ", text).replace("İ", "i").lower().replace("ı", "i").replace("ς", "σ")


def _starts(key: str, text: str) -> Iterator[int]:
    start = text.find(key)
    while start >= 0:
        yield start
        start = text.find(key, start + len(key))


def _stands_alone(text: str, start: int, end: int) -> bool:
    phrase = text[start:end]
    if phrase.isascii() and not any(map(str.isalnum, phrase)):
        return not text[max(0, start - 1) : start].strip() and not text[end : end + 1].strip(" \n.,")
    return not (_SPLITS_A_WORD.match(text, start) or _SPLITS_A_WORD.match(text, end))
