import io
import sys
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.papers import builtin, limits
from appliance.papers.extractor.citation import parsed
from appliance.papers.extractor.reading import read
from appliance.papers.limits import Flaw, Unreadable
from appliance.papers.text import Joiner, clean
from support import pdfs
from support.pdfs import AUTHORS, DOI, LAST_WORDS, TITLE, WORKS, of_streams, pages, pdf, text

BMC_YEARS = (
    "2006 2006 2005 2007 2004 2009 2008 1997 2005 2006 2008 2010 2000 2002 2008 2010 2013 2010 2000 2010 "
    "2006 2003 2005 2004 2006 2009 2005 1993 2001 1999 2002"
)
PEERJ_YEARS = (
    "2016 1997 2009 2013 2011 2010 1998 2004 2015 2015 2007 2008 2014 2012 2005 2014 2010 2005 2003 2001 "
    "2015 2007 2011 2016"
)


def body(paper):
    return " ".join(stretch.text for section in paper.sections for stretch in section.stretches)


def test_a_real_paper_in_two_columns_with_numbered_references(data):
    paper = read((data / "papers/bmc-2014.pdf").read_bytes())

    assert paper.title == (
        "Understanding the barriers to setting up a healthcare quality improvement process in "
        "resource-limited settings: a situational analysis at the Medical Department of Kamuzu Central "
        "Hospital in Lilongwe, Malawi"
    )
    assert (paper.doi, paper.year) == ("10.1186/1472-6963-14-1", 2014)
    assert ", ".join(paper.authors) == (
        "Josephine Nana Afrakoma Agyeman-Duah, Antje Theurer, Charles Munthali, Noor Alide, Florian Neuhann"
    )
    assert " ".join(str(reference.year) for reference in paper.references) == BMC_YEARS
    assert paper.references[-1].raw.endswith("J Gen Intern Med 2002, 17(6):477–486.")
    assert "Page 2 of 10" not in body(paper)


def test_a_real_paper_with_a_margin_and_references_by_author_and_year(data):
    paper = read((data / "papers/peerj-2017.pdf").read_bytes())

    assert paper.title == "VESPA: Very large-scale Evolutionary and Selective Pressure Analyses"
    assert (paper.doi, paper.year) == ("10.7717/peerj-cs.118", 2017)
    assert paper.authors == ("Andrew E. Webb", "Thomas A. Walsh", "Mary J. O’Connell")
    assert " ".join(str(reference.year) for reference in paper.references) == PEERJ_YEARS
    assert all(reference.doi and reference.title and reference.authors for reference in paper.references)
    assert {"INTRODUCTION", "METHODS", "RESULTS"} <= {section.heading for section in paper.sections}


@pytest.mark.parametrize(
    ("style", "columns", "indent", "heading"),
    [
        ("vancouver", 1, 12, "References"),
        ("vancouver", 2, 0, "LITERATURE CITED"),
        ("ieee", 2, 16, ""),
        ("apa", 2, 12, "5 References"),
        ("apa", 1, 0, "Bibliography"),
        ("acl", 2, 10, "References"),
    ],
)
def test_every_part_is_found_in_other_journals_styles(style, columns, indent, heading):
    made = pages(style, columns, indent=indent, heading=heading)
    paper = read(pdf(made, Title="Microsoft Word - final3.doc", Author="admin"))

    assert (paper.title, paper.authors, paper.doi, paper.year) == (TITLE, AUTHORS, DOI, 2021)
    assert [(one.title, one.year, one.doi) for one in paper.references] == [work[1:] for work in WORKS]
    assert all(name in found for name, found in zip(WORKS[0][0], paper.references[0].authors, strict=True))
    headings = [section.heading for section in paper.sections]
    assert headings[-4:] == ["Abstract", "1 Introduction", "2 Results", "Appendix A"]
    introduction = " ".join(
        stretch.text for stretch in paper.sections[-3].stretches if "©" not in stretch.text
    )
    assert introduction.startswith(
        "This sentence is about the classification of a well-known kind of ticket."
    )
    assert introduction.count(pdfs.PROSE.strip()) == 26
    assert "Made-Up Results, page" not in body(paper)
    page = next(n for n, lines in enumerate(made, 1) if any(line[2].startswith("Walruses") for line in lines))
    assert [(one.page, one.text) for one in paper.sections[-2].stretches] == [(page, LAST_WORDS)]


@pytest.mark.parametrize(
    "rows",
    [
        [[(72, "ADA ROE and BO LI, Inria Paris, France")], [(72, "CY DOE, The Mail Group, Iceland")]],
        [[(72, "Ada Roe, Member, IEEE, Bo Li, and Cy")], [(72, "Doe")], [(72, "Green Bay, Mail University")]],
        [
            [(72, "Ada Roe"), (400, "ada@example.org")],
            [(72, "Bo Li"), (400, "b@example.org")],
            [(72, "Cy Doe")],
        ],
        [[(72, "Ada Roe"), (250, "Bo Li"), (400, "Cy Doe")], [(72, "Mail Labs")], [(72, "New York")]],
    ],
)
def test_names_are_told_from_affiliations_however_they_are_set(rows):
    page = [text(72, 100, TITLE, 14), *(text(72, 300 + 12 * n, pdfs.PROSE[:90]) for n in range(3))]
    page += [text(x, 130 + 13 * n, words, 11) for n, row in enumerate(rows) for x, words in row]
    assert read(pdf([page])).authors == ("Ada Roe", "Bo Li", "Cy Doe")


def test_a_manuscripts_line_numbers_change_nothing():
    made = pages("apa")
    numbered = [
        [*page, *(text(40, y, str(n), 8) for n, y in enumerate(range(top, 720, 12), 1))]
        for page, top in zip(made, (210, 72), strict=True)
    ]
    assert read(pdf(numbered)).references == read(pdf(made)).references


def test_a_doi_that_page_one_cites_is_not_the_papers_own():
    assert read(pdf(pages(own_doi=None), Subject="10.5555/template.0")).doi is None


def test_a_pdf_from_another_writer_with_fonts_of_its_own_reads_the_same():
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    file = io.BytesIO()
    with PdfPages(file) as out:
        figure = Figure(figsize=(8.5, 11))
        lines = [
            (100, TITLE[:40].strip(), 16),
            (130, "Ada Lovelace and Émile Borel", 12),
            (170, pdfs.PROSE[:75], 10),
        ]
        lines += [(220, "References", 12), (240, "[1] A. Roe. Efficient filing. Mail, 1999.", 10)]
        for y, words, size in lines:
            figure.text(0.1, 1 - y / 792, words, size=size)
        out.savefig(figure)
    paper = read(file.getvalue())

    assert (paper.title, paper.authors) == (TITLE[:40].strip(), ("Ada Lovelace", "Émile Borel"))
    assert [(one.title, one.year) for one in paper.references] == [("Efficient filing", 1999)]


@pytest.mark.parametrize(
    ("raw", "year", "authors", "title"),
    [
        ("Chen L, et al: Human resources. Lancet 2004, 364(9449):1984–1990.", 2004, 1, "Human resources"),
        ("WHO: Hospitals of 2005. Geneva; 2010. Accessed 3 May 2019.", 2010, 1, "Hospitals of 2005"),
        ("C.-Y. Lu and Yu. A. Pusep, Phys. Rev. B 81, 2005 (2010), arXiv:1901.02001", 2010, 2, None),
        ("Hu W., Barkana, R., & Gruzinov A. Phys. Rev. Lett. 85, 1158 (2000)", 2000, 3, None),
        ("R Core Team (2021a). R: A Language. URL https://example.org/2019/.", 2021, 1, "R: A Language"),
        (
            "Tom B. Brown, Ben Mann, and Nick Ryder. Few-shot learners. In NeurIPS, 2020.",
            2020,
            3,
            "Few-shot learners",
        ),
        ("B. McCloskey. Personal communication.", None, 1, "Personal communication"),
    ],
)
def test_a_year_is_no_page_address_or_part_of_a_title(raw, year, authors, title):
    found = parsed(raw)
    assert (found.year, len(found.authors), found.title) == (year, authors, title)


def test_broken_words_addresses_and_accents_are_mended():
    join = Joiner(["the end of a road"])

    assert join(["an end-", "to-end pipe-", "line, doi:10.1093/", "nar.", "12 and so on"]) == (
        "an end-to-end pipeline, doi:10.1093/nar.12 and so on"
    )
    assert (
        clean("Saarbr¨ucken, Franc¸ois, F´ısica, eﬃcient\u202e\x1b")
        == "Saarbrücken, François, Física, efficient"
    )


@given(
    st.lists(
        st.tuples(
            st.integers(0, 600), st.integers(0, 790), st.text("Ab 1[].,-", max_size=30), st.integers(1, 30)
        ),
        max_size=25,
    )
)
def test_any_page_gives_a_paper_or_is_called_unreadable(lines):
    made = [[text(72, 300, "References"), text(72, 100, LAST_WORDS), *(text(*line) for line in lines)]]
    assert read(pdf(made)).pages == 1


def test_a_password_for_the_owner_alone_changes_nothing():
    assert builtin.extract(pdf(password="")) == read(pdf())


def _bomb():
    packer = zlib.compressobj(1)
    block = packer.compress(bytes(2**24)) + packer.flush(zlib.Z_FULL_FLUSH)
    again = packer.compress(bytes(2**24)) + packer.flush(zlib.Z_FULL_FLUSH)
    return of_streams([zlib.compress(block + again * 127)], filters=b"[/FlateDecode /FlateDecode]")


@pytest.mark.parametrize(
    ("make", "flaw"),
    [
        (lambda: b"", Flaw.NOT_PDF),
        (lambda: b"<html>Sign in to read</html>", Flaw.NOT_PDF),
        (lambda: pdf()[:-900], Flaw.DAMAGED),
        (lambda: b"%PDF-1.4\nnothing\n%%EOF", Flaw.DAMAGED),
        (lambda: pdf(password="secret"), Flaw.ENCRYPTED),
        (
            lambda: pdf([[text(72, 30, "Downloaded from the library of Mail University on 3 May")]] * 4),
            Flaw.SCANNED,
        ),
        (lambda: pdf([[]] * (limits.MAX_PAGES + 1)), Flaw.TOO_LONG),
        (lambda: pdf() + bytes(limits.MAX_BYTES), Flaw.TOO_LARGE),
        (lambda: of_streams([zlib.compress(b"q Q " * 10**7)]), Flaw.TOO_SLOW),
        (_bomb, Flaw.TOO_HUNGRY),
    ],
)
def test_a_pdf_that_cannot_be_read_is_refused_for_its_own_reason(make, flaw, monkeypatch):
    if flaw is Flaw.TOO_SLOW:
        monkeypatch.setattr(limits, "HEAD_START_SECONDS", 0.3)
    if flaw is Flaw.TOO_HUNGRY and sys.platform != "linux":
        pytest.skip("only Linux limits a process's memory")
    with pytest.raises(Unreadable) as raised:
        builtin.extract(make())
    assert raised.value.flaw is flaw


@pytest.mark.parametrize(
    ("style", "heading", "label", "count"),
    [
        ("ieee", "", "[{}] ", 20),
        ("ieee", "References", "[S{}] ", 6),
        ("vancouver", "Supplementary References", "1{}. ", 4),
        ("apa", "References", "", 20),
        ("apa", "Supplementary References", "", 6),
    ],
)
def test_a_supplements_own_references_are_found_too(style, heading, label, count):
    first = 6 if label.startswith("1") else 1
    more = [
        f"{label.format(first + n)}Extra, A. B. ({1950 + n}). Notes on sorting parcels. J Post, 1, 1-9."
        for n in range(count)
    ]
    paper = read(pdf(pages(style, 2, supplement=(heading, *more))))
    assert [one.year for one in paper.references] == [
        *(work[2] for work in WORKS),
        *range(1950, 1950 + count),
    ]
