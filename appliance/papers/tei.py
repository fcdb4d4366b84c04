"""GROBID's TEI: reading it, and writing as much of it as the built-in extractor knows."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, tostring

from appliance.papers.schema import Extraction, PaperSection, Reference, Stretch
from appliance.papers.text import clean, dois

BUILT_IN = "mas-appliance"
"""The `ident` of the application that wrote a document, where GROBID has its own name."""

_TEI = "http://www.tei-c.org/ns/1.0"
_NS = {"": _TEI}
_SOURCE = "teiHeader/fileDesc/sourceDesc/biblStruct"


def read(document: bytes) -> tuple[Extraction, str]:
    """The paper, and the application that read it. Raises ValueError for what is not TEI."""
    text = document.decode()
    # Entities can only be declared there.
    if "<!DOCTYPE" in text:
        raise ValueError("a document type")
    try:
        root = fromstring(text)
    except ParseError as error:
        raise ValueError(error) from None
    if root.tag != f"{{{_TEI}}}TEI":
        raise ValueError(root.tag)
    sections = tuple(_sections(root))
    seen = (stretch.page for section in sections for stretch in section.stretches)
    application = root.find(".//appInfo/application", _NS)
    paper = Extraction(
        title=_text(root, "teiHeader/fileDesc/titleStmt/title"),
        doi=_doi(root, _SOURCE),
        authors=_names(root, f"{_SOURCE}/analytic"),
        year=_year(root, "teiHeader/fileDesc/publicationStmt"),
        pages=len(root.findall("facsimile/surface", _NS)) or max(seen, default=0),
        sections=sections,
        references=tuple(map(_reference, root.iterfind("text/back//listBibl/biblStruct", _NS))),
    )
    return paper, "" if application is None else application.get("ident", "")


def _sections(root: Element) -> Iterator[PaperSection]:
    page = 1
    for part in (*root.iterfind(".//profileDesc/abstract", _NS), *root.iterfind("text//div", _NS)):
        abstract = part.tag.endswith("abstract")
        page = _page(part.find("head", _NS)) or page
        stretches = []
        for paragraph in part.iterfind(".//p" if abstract else "p", _NS):
            for sentence in paragraph.findall("s", _NS) or [paragraph]:
                # Where no coordinates are given, a citation inside may have some.
                page = next(filter(None, map(_page, sentence.iter())), page)
                if words := _text(sentence, "."):
                    stretches.append(Stretch(page=page, text=words))
        heading = "" if abstract else _text(part, "head")
        if stretches or heading:
            yield PaperSection(heading="Abstract" if abstract else heading, stretches=tuple(stretches))


def _reference(entry: Element) -> Reference:
    names = _names(entry, "analytic") or _names(entry, "monogr")
    title = _text(entry, "analytic/title") or _text(entry, "monogr/title[@level='m']")
    year = _year(entry, "monogr/imprint")
    rebuilt = ". ".join(
        filter(None, (", ".join(names), title, _text(entry, "monogr/title[@level='j']"), str(year or "")))
    )
    raw = _text(entry, "note[@type='raw_reference']") or rebuilt
    return Reference(raw=raw, year=year, authors=names, title=title or None, doi=_doi(entry, "."))


def _text(parent: Element, path: str) -> str:
    found = parent.find(path, _NS)
    return "" if found is None else clean("".join(found.itertext()))


def _names(parent: Element, path: str) -> tuple[str, ...]:
    people = parent.iterfind(f"{path}/author/persName", _NS)
    parts = (
        [part for part in person if part.tag.endswith(("forename", "surname"))] or [person]
        for person in people
    )
    return tuple(filter(None, (" ".join(_text(part, ".") for part in name).strip() for name in parts)))


def _doi(parent: Element, path: str) -> str | None:
    return next(iter(dois(_text(parent, f"{path}//idno[@type='DOI']"))), None)


def _year(parent: Element, path: str) -> int | None:
    date = parent.find(f"{path}/date[@when]", _NS)
    found = re.match(r"[0-9]{4}", "" if date is None else date.get("when", ""))
    return int(found[0]) if found else None


def _page(element: Element | None) -> int | None:
    """`coords` lists boxes as `page,x,y,width,height`, with the first page as 1."""
    found = re.match(r"[1-9][0-9]{0,4}(?=,)", "" if element is None else element.get("coords", ""))
    return int(found[0]) if found else None


def written(paper: Extraction) -> bytes:
    """Names are not split into their parts, and of a paragraph's box only the page is given."""
    root = Element("TEI", xmlns=_TEI)
    header = _add(root, "teiHeader")
    file = _add(header, "fileDesc")
    _add(file, "titleStmt/title", paper.title, level="a", type="main")
    _date(_add(file, "publicationStmt"), paper.year)
    _work(_add(file, "sourceDesc/biblStruct"), paper)
    _add(header, "encodingDesc/appInfo/application", ident=BUILT_IN)
    facsimile = _add(root, "facsimile")
    for page in range(1, paper.pages + 1):
        _add(facsimile, "surface", n=str(page))
    text = _add(root, "text")
    body = _add(text, "body")
    for section in paper.sections:
        division = _add(body, "div")
        if section.heading:
            _add(division, "head", section.heading)
        for stretch in section.stretches:
            _add(division, "p", stretch.text, coords=f"{stretch.page},0,0,0,0")
    listed = _add(_add(text, "back/div", type="references"), "listBibl")
    for number, reference in enumerate(paper.references):
        entry = _add(listed, "biblStruct", None, **{"xml:id": f"b{number}"})
        _work(entry, reference)
        _add(entry, "note", reference.raw, type="raw_reference")
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _work(entry: Element, work: Extraction | Reference) -> None:
    analytic = _add(entry, "analytic")
    if work.title:
        _add(analytic, "title", work.title, level="a", type="main")
    for name in work.authors:
        _add(analytic, "author/persName", name)
    _date(_add(entry, "monogr/imprint"), work.year)
    if work.doi:
        _add(entry, "idno", work.doi, type="DOI")


def _date(parent: Element, year: int | None) -> None:
    if year:
        _add(parent, "date", type="published", when=str(year))


def _add(parent: Element, path: str, text: str | None = None, /, **attributes: str) -> Element:
    for tag in path.split("/"):
        parent = SubElement(parent, tag)
    parent.text, parent.attrib = text, attributes
    return parent
