"""Headings, and the paragraphs under them."""

import re
from collections.abc import Sequence

from appliance.papers.extractor.lines import Line, pitch
from appliance.papers.schema import PaperSection, Stretch
from appliance.papers.text import Joiner

_NUMBER = r"(?:\d{1,2}(?:\.\d{1,2}){0,3}\.?|[IVX]{1,4}\.|[A-H](?:\.\d)*\.?) "
_USUAL = re.compile(
    rf"(?:{_NUMBER})?(?:abstract|summary|introduction|background|related work|(?:materials and )?methods?"
    rf"|results"
    r"|discussion|conclusions?|acknowledge?ments?|appendix(?: [A-Z]\b.*)?|appendices|affiliations?)[.:]?",
    re.I,
)
_RUN_IN_ABSTRACT = re.compile(r"(?:Abstract|ABSTRACT) ?[.:—–-] ?(?=\w)")
_CAPTION = re.compile(r"(?:fig(?:ure|\.)?|table|algorithm|listing) ?\d", re.I)


def is_heading(line: Line, above: Line | None, body: Line, step: float) -> bool:
    text = line.text
    if _USUAL.fullmatch(text) and not text[0].islower():
        return line.bold or line.font != body.font or text.isupper() or text[-1] != "."
    words = re.sub(f"^{_NUMBER}", "", text)
    if (
        len(text) > 90
        or text[-1] in ",;"
        or _CAPTION.match(text)
        or not re.match(r"\w*[^\W\d_]{3}|[AI] ", words)
    ):
        return False
    gap = line.below(above) if above else None
    if (gap is not None and gap < 1.15 * step) or line.size < 0.85 * body.size or "¦" in line.marked[8:-2]:
        return False
    numbered = words != text
    if line.size > 1.1 * body.size or line.bold:
        return numbered or (text[-1] != "." and not words[0].islower())
    if text[-1] in ".:" or re.search(r"[=<>{}()]", text):
        return False
    # Many fonts' names do not say that they are bold.
    stands_out = line.font != body.font and words[0].isupper() and len(text) < 60
    return (numbered and (words.isupper() or stands_out)) or (stands_out and (gap or 0) > 1.6 * step)


def sections(lines: Sequence[Line], body: Line, join: Joiner) -> tuple[PaperSection, ...]:
    step = pitch(lines)
    found: list[tuple[list[str], list[list[Line]]]] = [([], [])]
    above = None
    for line in lines:
        heading, paragraphs = found[-1]
        gap = line.below(above) if above else None
        if above and heading and not paragraphs and _second_line(above, line, body):
            heading.append(line.text)
        elif is_heading(line, above, body, step):
            found.append(([line.text], []))
        elif line.page == lines[0].page and _RUN_IN_ABSTRACT.match(line.text):
            found.append((["Abstract"], [[line]]))
        elif (
            not paragraphs
            or not above
            or line.page != above.page
            or (gap or 0) > 1.4 * step
            or not line.sized_as(above)
        ):
            paragraphs.append([line])
        else:
            paragraphs[-1].append(line)
        above = line
    return tuple(
        PaperSection(
            heading=join(heading),
            stretches=tuple(
                Stretch(page=run[0].page, text=join(one.text for one in run)) for run in paragraphs
            ),
        )
        for heading, paragraphs in found
        if heading or paragraphs
    )


def _second_line(above: Line, line: Line, body: Line) -> bool:
    same = (line.font, line.size, line.bold) == (above.font, above.size, above.bold)
    stands_out = line.bold or line.size > 1.1 * body.size
    close = 0 < (line.below(above) or 0) < 1.4 * line.size
    return same and stands_out and close and len(line.text) < 60 and not _USUAL.fullmatch(above.text)
