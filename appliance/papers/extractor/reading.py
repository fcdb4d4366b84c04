"""A PDF's bytes to its parts."""

from collections.abc import Callable

from appliance.papers.extractor import front
from appliance.papers.extractor.bibliography import bibliography
from appliance.papers.extractor.glyphs import read_pages
from appliance.papers.extractor.layout import in_order
from appliance.papers.extractor.lines import typical
from appliance.papers.extractor.sections import sections
from appliance.papers.limits import Flaw, Unreadable
from appliance.papers.schema import Extraction
from appliance.papers.text import Joiner

_LEAST_LETTERS_PER_PAGE = 25


def read(pdf: bytes, page_done: Callable[[], None] = lambda: None) -> Extraction:
    """With no limit on time or memory, and with whatever errors pdfminer raises."""
    pages, stated = read_pages(pdf, page_done)
    lines, running = in_order(pages)
    # A scan can carry a library's stamp as text.
    if sum(map(str.isalpha, "".join(line.text for line in lines))) < _LEAST_LETTERS_PER_PAGE * len(pages):
        raise Unreadable(Flaw.SCANNED)
    join, first = Joiner(line.text for line in lines), lines[0].page
    references, rest = bibliography(lines, join)
    body = typical(rest or lines)
    title, authors = front.title_and_authors(pages[first - 1], body, stated, join)
    cited = {reference.doi for reference in references if reference.doi}
    return Extraction(
        title=title,
        doi=front.own_doi(rest or lines, running, cited, stated, title),
        authors=tuple(authors),
        year=front.year([line for line in lines if line.page == first], running, body),
        pages=len(pages),
        sections=sections(rest, body, join) if rest else (),
        references=tuple(references),
    )
