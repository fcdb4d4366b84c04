"""A reply's shape without its content.

Nothing is searched for and removed. A snippet is built from a fixed vocabulary, so a secret that nobody
thought of is masked like any other word.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from appliance.evalsets import personal
from appliance.schema.manifest import Manifest
from appliance.tasks.replies.phrases import Phrases
from appliance.tasks.replies.text import composed, shortened, without_thinking

MAX_LENGTH = 200

_FUNCTION_WORDS = """
a an the this that these those it its it's i i'm i'd i'll you your we they there here what which how why
is are was were be been am do does did have has had can could would should will may might must
not cannot can't don't doesn't isn't won't and or but so if because as than then of to in on for with from
about by at more any some only also however therefore
"""
_MODEL_TALK = """
sorry apologize unable unfortunately answer question final correct option options choice category label
intent please provide provided information context given based enough unclear unknown sure certainly help
assist assistant ai language model know think need seems let let's me step explanation following json
actually wait maybe either
"""
ALLOWED_WORDS = frozenset((_FUNCTION_WORDS + _MODEL_TALK).split())
"""No yes or no, no he or she, and no number: one such word can be the whole secret."""

_MAX_RUN = 8
"""After this many words and marks in a row have survived, the next is masked."""
_MARKS = re.escape(""".,:;!?'"()[]{}<>*#`=-""")
# A word keeps the marks inside it, so that "to-do" or "a.b.c" is one unknown word.
_TOKEN = re.compile(rf"(\s*+)(?:([^\s{_MARKS}]++(?>(?:[-.,:'][^\s{_MARKS}]++)*))|([{_MARKS}]++))")
_NUMBER = re.compile(r"[$€£+]?\d[\d.,:/-]*+%?")


class _Token(NamedTuple):
    space: str
    text: str
    """What survives, or the name of the placeholder."""
    masked: bool


def snippet(reply_text: str, item_texts: Iterable[str], manifest: Manifest) -> str:
    """At most `MAX_LENGTH` characters that show how a reply was built. It never holds the whole reply.

    `item_texts` is all that the model may have copied: the input, target, options and retrieved text.
    """
    said = without_thinking(reply_text)
    tokens = [_Token("", "thinking", True)] if said != reply_text else []
    tokens += _tokens(composed(shortened(said.strip(), 2_000)), item_texts, manifest)
    if not tokens:
        return "[empty]"
    if not any(token.masked and token.text != "thinking" for token in tokens) and said.strip():
        words = [index for index, token in enumerate(tokens) if token.text in ALLOWED_WORDS]
        last = words[-1] if words else len(tokens) - 1
        tokens[last] = _masked(tokens[last])
    whole = reply_text.strip().casefold()
    # A reply can itself be a piece of a placeholder: "word", or "d".
    return next(text for text in (_fitted(_pieces(tokens)), "[masked]", "…") if whole not in text)


def _tokens(text: str, item_texts: Iterable[str], manifest: Manifest) -> Iterator[_Token]:
    sources = [composed(source).casefold() for source in item_texts]
    copied = {word for source in sources for word in re.findall(r"[a-z]+(?:'[a-z]+)?", source)}
    copied |= {part for word in copied for part in word.split("'")}
    named = [(start, end, kind) for kind, start, end in personal.spans(text)]
    named += [(start, end, "label") for start, end, _ in _labels(manifest.classes).mentions(text)]

    def is_safe(token: str) -> bool:
        if token[0].isalpha():
            return token in ALLOWED_WORDS and token not in copied
        # Every text has single marks, and every JSON target has these runs.
        is_common = len(token) == 1 or not token.strip('"{}[]:,')
        return not any(token == source.strip() if is_common else token in source for source in sources)

    position = run = 0
    for start, end, kind in [*sorted(named), (len(text), len(text), "")]:
        before = text[position:start]
        for space, word, marks in _TOKEN.findall(before.rstrip()):
            token = _Token(_space(space), (word or marks).lower(), False)
            may_survive = word.isascii() and word[:1].isalpha() if word else len(marks) <= 3
            run = run + 1 if may_survive and run < _MAX_RUN and is_safe(token.text) else 0
            yield token if run else _masked(token)
        if kind and start >= position:
            yield _Token(_space(before[len(before.rstrip()) :]), kind, True)
        position = max(position, end)


@lru_cache(maxsize=8)
def _labels(classes: tuple[str, ...]) -> Phrases:
    return Phrases(classes)


def _space(white: str) -> str:
    return " ↵ " if "\n" in white else " " * bool(white)


def _masked(token: _Token) -> _Token:
    kind = "word" if any(map(str.isalnum, token.text)) else "symbols"
    return _Token(token.space, "number" if _NUMBER.fullmatch(token.text) else kind, True)


def _pieces(tokens: list[_Token]) -> list[str]:
    pieces: list[str] = []
    for is_word, group in groupby(tokens, key=lambda token: token.masked and token.text == "word"):
        run = list(group)
        if is_word and len(run) > 1:
            pieces.append(f"{run[0].space}[{len(run)} words]")
        else:
            pieces += [space + (f"[{text}]" if masked else text) for space, text, masked in run]
    return pieces


def _fitted(pieces: list[str]) -> str:
    """The pieces, or as many as fit from the start and from the end, where the answer usually is."""
    if sum(map(len, pieces)) <= MAX_LENGTH:
        return "".join(pieces).strip()
    tail = ""
    while len(tail) + len(pieces[-1]) <= MAX_LENGTH // 3:
        tail = pieces.pop() + tail
    head, tail = "", f" … {tail.strip()}"
    for piece in pieces:
        if len(head) + len(piece) + len(tail) > MAX_LENGTH:
            break
        head += piece
    return head.strip() + tail
