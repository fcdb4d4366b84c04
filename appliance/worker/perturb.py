"""Seeded changes to an item that leave its meaning, and so its right answer, as they were."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random
from string import ascii_uppercase

from appliance.evalsets.chats import written
from appliance.evalsets.item import Item
from appliance.schema.manifest import Manifest
from appliance.tasks.base import Task
from appliance.tasks.replies.numerals import numerals
from appliance.tasks.replies.options import option_spans, options

_WORDS_PER_EDIT = 8
"""One word in this many of those that may change is changed."""

_WORD = re.compile(r"(?<!\S)[^\W\d_]{4,30}+(?=[,.;?!]?(?:\s|\Z))")
_MEANINGFUL = re.compile(
    r"never|neither|none|nothing|nobody|nowhere|cannot|without|except\w*|unless|unable|hardly|barely|false"
    r"|(?:do|does|did|is|was|were|are|has|have|had|wo|ca|could|would|should)nt|in(?:correct|valid)|least"
    r"|(?:hundred|thousand|[mb]illion|trillion|dozen|quarter|third|second|\w+(?:th|teen))s?|first|half|halves"
    r"|once|twice|thrice|doubled?|tripled?|percent|minus|negative"
)
_ABOUT_SPELLING = re.compile(
    r"\b(?:letters?|characters?|spell\w*|typos?|vowels?|(?:upper|lower) ?case|verbatim|proofread)\b",
    re.IGNORECASE,
)
_NAMES_AN_OPTION = (
    r"\b(?i:options?|choices?|answers?) \(?[A-J]\b|\([A-Ja-j]\)|\b[A-J](?:,| and| or| &) [A-J]\b"
)
_REFERS_TO_OPTIONS = re.compile(
    r"(?i:\b(?:above|below|previous|preceding|foregoing|former|latter|both|neither|either|options?|choices?"
    r"|answers|(?:all|none|any|each) of (?:these|them|those|the (?:following|others?)))\b"
    r"|\A\W*(?:all|none|other|[a-j])\W*\Z|\b(?:all|none) (?:are|is)\b|\A[a-j](?:,| and| or| &) [a-j]\b)"
    rf"|\b[A-J] only\b|\b[Oo]nly [A-J]\b|\b[Ss]ame as [A-J]\b|{_NAMES_AN_OPTION}"
)


def perturbed(item: Item, task: Task, seed: int) -> Item:
    """The item with typos, odd case and spacing, and its options in another order.

    Equal keys and seeds give equal results. An item with nothing safe to change comes back as it was.
    """
    random = Random(f"{item.key}/{seed}")
    # Options that stand in one of several columns stay where they are.
    if task.by_letter and not (item.columns and option_spans(item.input)):
        item = _reordered(item, task.manifest, random)
    elif task.may_ask_about_spelling and _ABOUT_SPELLING.search(item.input):
        return item

    def with_typos(text: str) -> str:
        words = list(_free_words(replace(item, input=text), task))
        chosen = sorted(random.sample(words, -(-len(words) // _WORDS_PER_EDIT)))
        return _spliced(text, chosen, [_edited(text[start:end], random) for start, end in chosen])

    columns = {name: with_typos(text) for name, text in json.loads(item.columns or "{}").items()}
    return replace(item, input=with_typos(item.input), columns=written(columns))


def _edited(word: str, random: Random) -> str:
    edits: list[Callable[[], str]] = [lambda: f" {word}"]
    if word.upper().lower() == word:
        edits.append(word.upper)
    if len(word) >= 6:  # a typo in a shorter word too often makes another word
        at = random.randrange(3, len(word) - 2)
        edits.append(lambda: word[:at] + word[at] + word[at:])
        if word[at] != word[at + 1]:
            edits.append(lambda: word[:at] + word[at + 1] + word[at] + word[at + 2 :])
    return random.choice(edits)()


def _free_words(item: Item, task: Task) -> Iterator[tuple[int, int]]:
    """The words that may change: plain lower-case prose that no answer has to copy."""
    text = item.input
    fixed = bytearray(len(text))
    for start, end in (*task.quotations(text), *(option_spans(text) if task.by_letter else ())):
        fixed[start:end] = b"\1" * (end - start)
    copied = (*task.copied(item), *(options(item) if task.by_letter else ()), *task.manifest.fields)
    needed = set(re.findall(r"[^\W\d_]+", " ".join(copied).lower()))
    for start, end in task.prose_lines(text):
        for word in _WORD.finditer(text, start, end):
            if word.start() > start and word[0].islower() and not fixed[word.start()]:
                is_number = any(numerals(word[0]))
                if not (is_number or word[0] in needed or _MEANINGFUL.fullmatch(word[0])):
                    yield word.span()


def _reordered(item: Item, manifest: Manifest, random: Random) -> Item:
    # Options inside an lm-eval prompt are those of its examples, or could not be taken apart.
    texts, spans = (item.choices, []) if manifest.harness else (options(item), option_spans(item.input))
    letters = list(ascii_uppercase[: len(texts)])
    if not 1 < len(texts) <= len(letters) or item.target not in letters or not _movable(item, spans):
        return item
    order = list(range(len(texts)))
    while order == sorted(order):
        random.shuffle(order)
    moved = [texts[index] for index in order]
    return replace(
        item,
        input=_spliced(item.input, spans, moved) if spans else item.input,
        choices=tuple(moved) if item.choices else (),
        target=letters[order.index(letters.index(item.target))],
    )


def _movable(item: Item, spans: list[tuple[int, int]]) -> bool:
    texts, text = options(item), item.input
    if any(map(_REFERS_TO_OPTIONS.search, texts)):
        return False
    if not spans:
        return not re.search(_NAMES_AN_OPTION, text.rpartition("\n\n")[2])
    starts, ends = zip(*spans, strict=True)
    # Text between two options belongs to one of them, and on one line the last option has no clear end.
    wrapped = any(len(text[end:start].strip()) > 5 for end, start in zip(ends, starts[1:], strict=False))
    runs_on = "\n" not in text[starts[0] : ends[-1]] and re.search(r"[.?:](?!\d)", texts[-1])
    question = text[: max(0, starts[0] - len("(A) "))].rpartition("\n\n")[2] + text[ends[-1] :]
    in_place = tuple(text[start:end] for start, end in spans) == tuple(map(str.strip, texts))
    return in_place and not (wrapped or runs_on or re.search(_NAMES_AN_OPTION, question))


def _spliced(text: str, spans: list[tuple[int, int]], replacements: list[str]) -> str:
    pieces, position = [], 0
    for (start, end), replacement in zip(spans, replacements, strict=True):
        pieces += [text[position:start], replacement]
        position = end
    return "".join(pieces) + text[position:]
