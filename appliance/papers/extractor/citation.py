"""The parts of one reference. A part that cannot be told apart is left empty."""

import re

from appliance.papers.extractor.authors import PARTICLES
from appliance.papers.schema import Reference
from appliance.papers.text import DOI, dois

_LONGEST = 3000
_UPPER = "A-ZÀ-ÖØ-ÞĀ-ŽА-Я"
_WORD = rf"(?:d['’])?[{_UPPER}][^\W\d_]*(?:['’-][^\W\d_]+)*"
_LONG = rf"(?=[^\s.,]{{2}}){_WORD}"
_PARTICLES = rf"(?:(?:{PARTICLES}) ){{0,2}}"
_SURNAME = rf"{_PARTICLES}{_LONG}(?: {_PARTICLES}(?=.[^\W\d_{_UPPER}]|.['’]){_LONG}){{0,2}}"
_DOTTED = rf"(?:[{_UPPER}]|Yu|Ya|Th|Ch|Ph)\.(?:[ -]?-?[{_UPPER}]\.){{0,3}}"
_BARE = rf"[{_UPPER}](?:-?[{_UPPER}]){{0,3}}\b(?!['’])"
_STYLES = (
    rf"{_SURNAME}(?:, ?| ){_DOTTED}(?![^\W\d])",
    rf"{_DOTTED} ?{_SURNAME}",
    rf"{_SURNAME},? {_BARE}(?: [{_UPPER}]\b(?! [a-z]))*(?: (?:Jr|Sr|2nd|3rd)\b)?",
    rf"{_LONG}(?: [{_UPPER}]\.?(?= )){{0,2}} {_SURNAME}(?=[,.:]| and | &| et al| \()",
)
_BETWEEN = r"(?:[,;]? (?:and|&) |[,;] ?)"
_ET_AL = re.compile(r",? (?:et\.? al\b\.?|and others)|,? \(?(?:[Ee]ds?\b\.?|editors?)\)?")
_YEAR = r"(1[6-9]\d\d|20\d\d)[a-z]?"
_NO_YEAR = re.compile(
    rf"{DOI.pattern}|https?:\S+|arXiv:\S+|abs/\S+|IS[BS]N:? ?[\dX -]+|\b(?!\d{{4}}-\d\d-)\d+ ?[–−-]+ ?\d+"
    r"|\b(?:[Aa]ccessed|[Rr]etrieved|[Cc]ited|[Vv]isited)\b.{0,25}?\d{4}"
    r"|(?:pp?\.|pages?|[Nn]o\.|[Vv]ol(?:ume|\.)) ?\d+(?: ?[–−-]+ ?\d+)?"
    r"|(?<=[\d)]):\d+(?: ?[–−-] ?\d+)?"
)
_QUOTED = re.compile(r"(?:[“\"]|‘‘|``)(.{4,400}?)(?:[”\"]|’’|'')")
_TITLE = re.compile(r"(.{4,400}?(?:[?!](?= [A-Z][^ ]* [A-Z])|(?<!\bvs)(?<!\b[A-Z])(?=\.(?: |$))))")


def parsed(raw: str) -> Reference:
    raw = raw[:_LONGEST]
    names, end = _authors(raw)
    rest = raw[end:].lstrip(" .,:;")
    year = None
    if dated := re.match(rf"\(?{_YEAR}(?:, [\w ]{{3,14}})?(?:\)[.,:]?|[.,:]| (?=[A-Z]))", rest):
        year, rest = int(dated[1]), rest[dated.end() :].lstrip()
    elif not names and (dated := re.match(rf"([^.(]{{3,80}})(?:\. | \(){_YEAR}[).]+ ", raw)):
        names, year, rest = [dated[1]], int(dated[2]), raw[dated.end() :]
    elif not names and (body := re.match(r"((?:[A-Z][\w&-]* ?(?:of |for )?){1,6}): ", raw)):
        names, rest = [body[1]], raw[body.end() :]
    title = _title(rest) if names or _QUOTED.search(rest) else None
    return Reference(
        raw=raw,
        year=year or _year(raw.replace(title, " ") if title else raw) or _year(raw),
        authors=tuple(names),
        title=title,
        doi=next(iter(dois(raw)), None),
    )


def _authors(raw: str) -> tuple[list[str], int]:
    """The names at the start, in whichever style reads most of them, and where they end."""
    best: tuple[list[str], int] = ([], 0)
    for style in _STYLES:
        names, end = list[str](), 0
        while found := re.compile(f"{_BETWEEN if names else ''}({style})").match(raw, end):
            names.append(found[1])
            end = found.end()
            if re.match(r"[,;]? (?:and|&) ", found[0]):
                break
        if len(names) > len(best[0]):
            best = names, more.end() if (more := _ET_AL.match(raw, end)) else end
    return best


def _year(text: str) -> int | None:
    """In brackets if there is one, else the last. Pages, addresses and dates of access are no years."""
    text = _NO_YEAR.sub(" ", text)
    years = re.findall(rf"\((?:[A-Z][a-z]+\.? )?{_YEAR}\)", text) or re.findall(rf"(?<![\w/]){_YEAR}\b", text)
    return int(years[-1]) if years else None


def _title(rest: str) -> str | None:
    found = _QUOTED.match(rest) or _TITLE.match(rest) or _QUOTED.search(rest)
    title = re.split(r", (?:in:? [A-Z]|In |Proc\b)", found[1])[0].strip(" ,.") if found else ""
    # Physicists give no title, and what follows the names is the journal.
    return (
        title
        if len(title.split()) > 1 and not re.search(r"\d+[ ,(:]+\d|^\S+ (?:Rev|J)$|://", title)
        else None
    )
