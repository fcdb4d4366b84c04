"""A paper cut into passages: whole sentences of one section on one page."""

import re
import textwrap
from collections.abc import Iterator
from itertools import groupby

from appliance.papers.schema import Paper
from appliance.schema.base import digest
from appliance.schema.paper import Passage

MOST_CHARACTERS = 700
"""About 170 tokens, which the smallest embedding models take whole."""

_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\b[A-Z]\.)(?<!\bal\.)(?<!Fig\.) (?=[A-Z“(\[])")


def passages(paper: Paper) -> list[Passage]:
    """Stored ids rest on these rules, so a change to them needs a new `Paper.format`."""
    source = paper.model_dump(include={"title", "doi", "authors", "year"})
    found = {}
    for section in paper.sections:
        for page, stretches in groupby(section.stretches, lambda stretch: stretch.page):
            for text in _packed(" ".join(stretch.text for stretch in stretches)):
                # A table's digits and a plot's ticks say nothing on their own.
                if len(text) >= 20 and sum(map(str.isalpha, text)) > 0.45 * len(text):
                    name = f"{paper.id}-{digest([page, text])[:6]}"
                    found[name] = Passage(id=name, page=page, section=section.heading, text=text, **source)
    return list(found.values())


def _packed(text: str) -> Iterator[str]:
    held = ""
    for sentence in _SENTENCE_END.split(text):
        long = len(sentence) > MOST_CHARACTERS
        for part in textwrap.wrap(sentence, MOST_CHARACTERS, break_on_hyphens=False) if long else [sentence]:
            if held and len(held) + len(part) >= MOST_CHARACTERS:
                yield held
                held = ""
            held = f"{held} {part}".lstrip()
    yield held
