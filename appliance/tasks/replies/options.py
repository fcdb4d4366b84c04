"""A multiple-choice item's options, wherever the item keeps them."""

import re
import unicodedata
from string import ascii_uppercase

from appliance.evalsets.item import Item

# Chinese and Japanese have marks of their own, and need no space around them.
_MARKER = re.compile(
    r"(?:^[ \t]{0,8}|(?<=[\s\u3000-\ud7af）？])|(?<=\d)(?=..[^ -~\s]))[(\[（]?([A-Za-zＡ-Ｚ])"
    r"(?:[.):\]](?:[ \t]+|(?=[^\x00-\x7f]|[!-~]{1,12}[\u3000-\ud7af]))|[ \t]?[．）：、][ \t]*)(?=\S)",
    re.MULTILINE,
)


def options(item: Item) -> tuple[str, ...]:
    """The options' texts, from A on. Empty where the item's options cannot be told."""
    return item.choices or tuple(item.input[start:end] for start, end in option_spans(item.input))


def marked_letters(text: str) -> set[str]:
    return {_letter(marker) for marker in _MARKER.finditer(text)}


def _letter(marker: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", marker[1]).upper()


def option_spans(text: str) -> list[tuple[int, int]]:
    """Where the options' texts stand in a question: its last run of markers from "A." or "(A)" on."""
    markers = list(_MARKER.finditer(text))
    # Where words need no spaces, a lost line break leaves a marker glued to the option before it.
    on_own_lines = [
        marker for marker in markers if text[marker.start() - 1 : marker.start()] not in (" ", "\t")
    ]
    run = _last_run(on_own_lines) or _last_run(markers)
    limits = [marker.start() for marker in run[1:]] + [len(text)]
    return [
        (marker.end(), marker.end() + len(text[marker.end() : limit].partition("\n")[0].rstrip(" \t\r,;")))
        for marker, limit in zip(run, limits, strict=False)
    ]


def _last_run(markers: list[re.Match[str]]) -> list[re.Match[str]]:
    runs: list[list[re.Match[str]]] = [[]]
    for marker in markers:
        index = ascii_uppercase.index(_letter(marker))
        if index == 0:
            runs.append([marker])
        elif index == len(runs[-1]):
            runs[-1].append(marker)
    return next((run for run in reversed(runs) if len(run) > 1), [])
