"""A sentence's citations, held against the stored passages."""

import re
from collections.abc import Iterator, Mapping

from appliance.schema.paper import Passage

MARK = re.compile(r" ?\[(?![-+−\d.,% ]*[.%+][-+−\d.,% ]*\])([^\[\]]{1,80})\]")
"""Anything in square brackets but an interval."""

NAMED = re.compile(
    r"\b(?P<name>[A-Z][^\W\d]+)(?: et al\b\.?|(?: (?:and|&) [A-Z]\w+)?(?=,? \(?(?:19|20)\d\d\b(?![.,]?\d"
    r"| ?[a-z%])))"
    r"(?:,? \(?(?P<year>(?:19|20)\d\d)\)?)?"
)
_ADDRESS = re.compile(r"(?:https?://|www\.|arXiv: ?|\b10\.\d{4,9}/)\S*\w", re.I)
_HEARSAY = re.compile(
    r"\b(?:studies|(?:prior|previous|earlier|recent|published) (?:work|research|study)|the literature"
    r"|researchers)\b",
    re.I,
)
_QUOTATION = re.compile(r'[“"]([^”"]{12,})[”"]')
_STEM = 5
_LEAST_SHARED = 1 / 3


def cited(sentence: str, passages: Mapping[str, Passage]) -> list[Passage]:
    return [passages[name] for name in _marked(sentence) if name in passages]


def unfounded(sentence: str, passages: Mapping[str, Passage]) -> Iterator[str]:
    yield from (f"[{name}] is no stored passage" for name in _marked(sentence) if name not in passages)
    sources, bare = cited(sentence, passages), MARK.sub("", sentence)
    said = " ".join(f"{passage.text} {passage.title} {passage.doi or ''}" for passage in sources)
    for match in NAMED.finditer(bare):
        theirs = (p for p in sources if match["year"] in (None, str(p.year)))
        if (
            not any(match["name"] in name for passage in theirs for name in passage.authors)
            and match[0] not in said
        ):
            yield f'"{match[0]}" is not the source of a passage that the sentence cites'
    for address in _ADDRESS.findall(bare):
        if address.rpartition("doi.org/")[2].lower() not in said.lower():
            yield f"{address[:80]} is in no passage that the sentence cites"
    if not sources:
        if not _marked(sentence) and (hearsay := _HEARSAY.search(bare)):
            yield f'"{hearsay[0]}" comes with no citation'
        return
    names = ", ".join(f"[{passage.id}]" for passage in sources)
    for quotation in _QUOTATION.findall(bare):
        if _words(quotation) not in _words(said):
            yield f'"{quotation[:60]}" is not in {names}'
    stems = _stems(NAMED.sub("", bare))
    if len(stems & _stems(said)) < max(2, _LEAST_SHARED * len(stems)):
        yield f"{names} has few of the words of the sentence that cites it"


def _marked(sentence: str) -> list[str]:
    return [name.strip() for inside in MARK.findall(sentence) for name in re.split("[,;]", inside)]


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in _words(text).split() if len(word) >= _STEM}
