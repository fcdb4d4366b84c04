"""A multiple-choice item's options, wherever the item keeps them."""

import re
from string import ascii_uppercase

from appliance.evalsets.item import Item

_MARKER = re.compile(r"(?:^[ \t]{0,8}|(?<=\s))[(\[]?([A-Za-z])[.):\]][ \t]+(?=\S)", re.MULTILINE)


def options(item: Item) -> tuple[str, ...]:
    """The options' texts, from A on. Empty where the item's options cannot be told."""
    return item.choices or tuple(item.input[start:end] for start, end in option_spans(item.input))


def option_spans(text: str) -> list[tuple[int, int]]:
    """Where the options' texts stand in a question: its last run of markers from "A." or "(A)" on."""
    markers = list(_MARKER.finditer(text))
    on_own_lines = [marker for marker in markers if text[marker.start() - 1 : marker.start()] in ("", "\n")]
    run = _last_run(on_own_lines) or _last_run(markers)
    limits = [marker.start() for marker in run[1:]] + [len(text)]
    return [
        (marker.end(), marker.end() + len(text[marker.end() : limit].partition("\n")[0].rstrip(" \t\r,;")))
        for marker, limit in zip(run, limits, strict=False)
    ]


def _last_run(markers: list[re.Match[str]]) -> list[re.Match[str]]:
    runs: list[list[re.Match[str]]] = [[]]
    for marker in markers:
        index = ascii_uppercase.index(marker[1].upper())
        if index == 0:
            runs.append([marker])
        elif index == len(runs[-1]):
            runs[-1].append(marker)
    return next((run for run in reversed(runs) if len(run) > 1), [])
