"""A language's default prompts, and its glossary of the phrases by which a reply gives or denies an answer.

The graders know those phrases in English alone, so a reply's are put into English before it is read.
"""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from importlib import resources
from typing import Any

ENGLISH = "en"

_UNSPACED = "\u0e00-\u11ff\u3040-\ud7af"
"""From Thai to Hangul, and CJK: scripts that attach words to their neighbours."""
LETTER = rf"[^\W{_UNSPACED}]"
"""Of a script in which words stand apart."""
UNSPACED_LETTER = f"[{_UNSPACED}]"

_OUTRANK_A_LABEL = ("answer is", "not", "I cannot determine")
"""不是 is a denial, even where 是 is a label."""
_PUNCTUATION = {"。": ". ", "、": ", ", "；": "; ", "！": "! ", "？": "? "} | dict.fromkeys(
    "「」『』«»„", '"'
)


def base(language: str | None) -> str:
    """`pt` for `pt_BR`. A set from before languages were recorded is English."""
    return (language or ENGLISH).partition("_")[0]


@cache
def _books() -> dict[str, dict[str, Any]]:
    files = (resources.files(__package__) / "phrases").iterdir()
    return {file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8")) for file in files}


def covered(language: str | None) -> bool:
    return base(language) == ENGLISH or base(language) in _books()


def prompt(language: str | None, name: str, english: str) -> str:
    return str(_books().get(base(language), {}).get("prompts", {}).get(name, english))


def caseless(text: str) -> str:
    """For comparing. The capital of Turkish's dotless i is everyone else's, so the two count as one."""
    return text.replace("İ", "i").casefold().replace("ı", "i")


def glossed(text: str, language: str | None, keep: Iterable[str] = ()) -> str:
    """The text with the glossary's phrases in English. What `keep` lists, such as labels, stays as it is."""
    pattern, english = _glossary(base(language))
    if not pattern.search(text):
        return text
    kept = bytearray(len(text))
    lower = text.replace("İ", "i").lower()
    for phrase in (one.replace("İ", "i").lower() for one in keep):
        for found in re.finditer(_whole(phrase), lower) if phrase and phrase in lower else ():
            kept[found.start() : found.end()] = b"\1" * len(found[0])

    def gloss(found: re.Match[str]) -> str:
        phrase, marks = caseless(found[0]).replace("’", "'"), kept[found.start() : found.end()]
        meant = english.get(phrase, found[0])
        if all(marks) or (any(marks) and meant not in _OUTRANK_A_LABEL):
            return found[0]
        # Spaces make words of what a script without them runs together.
        return _PUNCTUATION.get(phrase) or f" {meant} "

    return re.sub(r"(?<! ) ++(?=[.,:!?](?!\w))|(?<=\*\*) (?=answer\b)", "", pattern.sub(gloss, text)).strip(
        " "
    )


@cache
def _glossary(language: str) -> tuple[re.Pattern[str], dict[str, str]]:
    # A model may answer in any language, and no language's way to announce an answer is another's word.
    entries = [("answer is", book["glossary"]["answer is"]) for book in _books().values()]
    entries += _books().get(language, {}).get("glossary", {}).items()
    phrases = {phrase: gloss for gloss, own in entries for phrase in own}
    ordered = sorted([*phrases, *_PUNCTUATION], key=len, reverse=True)
    spaced = "|".join(_written(phrase) for phrase in ordered if re.match(LETTER, phrase))
    unspaced = "|".join(_written(phrase) for phrase in ordered if not re.match(LETTER, phrase))
    pattern = re.compile(f"(?<!{LETTER})(?:{spaced})(?!{LETTER})|(?=[^ -~])(?:{unspaced})", re.IGNORECASE)
    return pattern, {caseless(phrase): gloss for phrase, gloss in phrases.items()}


def _written(phrase: str) -> str:
    return re.escape(phrase).replace("'", "['’]")


def _whole(phrase: str) -> str:
    before, after = (bool(re.match(LETTER, end)) for end in (phrase[0], phrase[-1]))
    return f"(?<!{LETTER})" * before + re.escape(phrase) + f"(?!{LETTER})" * after
