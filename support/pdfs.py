"""PDFs of made-up papers, set in the styles of several journals, and PDFs that no reader should trust."""

import hashlib
import textwrap
import zlib

from pdfminer.arcfour import Arcfour
from pdfminer.pdfdocument import PDFStandardSecurityHandler

from appliance.papers.schema import Paper, PaperSection, Stretch

TITLE = "Retrieved examples steady small language models on support tickets"
AUTHORS = ("Zoë K. Müller", "Jan van der Berg", "Li Wei")
DOI = "10.5555/made.up.2021.7"
PROSE = (
    "Retrieval of labelled examples raised accuracy by 31 points in our trials. The classification of "
    "tickets is a well-known task, and small models often fail at it without any help from a corpus. "
)
LAST_WORDS = "Walruses were not consulted at any stage of this work."
WORKS = [
    (("Smith", "O'Neil"), "Sorting letters in 1984 and afterwards", 1999, "10.5555/letters.12"),
    (("García",), "A very long study of the classification of everything that arrives by post", 2004, None),
    (("Okafor", "Chen", "de Vries"), "Do prompts matter", 2020, "10.5555/s1(20)30-x"),
    *(
        ((f"Author{c}",), f"Notes on topic {c} of the handbook", 2001 + i, None)
        for i, c in enumerate("abcdefghijkl")
    ),
]
STYLES = {
    "vancouver": ("{} AB", "{n}. {names}. {title}. J Mail. {year};12(3):1984-1990."),
    "ieee": ("A. B. {}", '[{n}] {names}, "{title}," in Proc. Mail, {year}, pp. 2001-2010.'),
    "apa": ("{}, A. B.", "{names} ({year}). {title}. Journal of Mail, 12(3), 1-9."),
    "acl": ("Ann {}", "{names}. {year}a. {title}. In Proceedings of Mail 2030, pages 1-9."),
}

_FONTS = {"plain": "Times-Roman", "bold": "Times-Bold", "italic": "Times-Italic"}
_PAD = PDFStandardSecurityHandler.PASSWORD_PADDING


def text(x, y, words, size=10, font="plain"):
    """`y` runs down from the top."""
    return x, y, words, size, font


def pages(
    style="vancouver", columns=1, own_doi=DOI, indent=12, heading="References", title=TITLE, supplement=()
):
    """A paper's pages, each a list of `text`. Two columns are written row by row, across the gutter."""
    width = 100 // columns - 4
    flow = [("Abstract", "bold", 0)]
    flow += [(line, "plain", 0) for line in textwrap.wrap(PROSE, width)]
    flow += [
        ("The tickets are those of Roe and others, at", "plain", 0),
        ("doi:10.5555/cited.1 in full.", "plain", 0),
    ]
    flow += [None, ("1 Introduction", "bold", 0), ("This sentence is about the classi-", "plain", 0)]
    flow += [("\x01cation of a well-", "plain", 0), ("known kind of ticket.", "plain", 0)]
    flow += [(line, "plain", 0) for line in textwrap.wrap(PROSE * 26, width, break_on_hyphens=False)]
    flow += [
        None,
        ("2 Results", "bold", 0),
        *((line, "plain", 0) for line in textwrap.wrap(LAST_WORDS, width)),
    ]
    flow += [None, *[(heading, "bold", 0)] * bool(heading)]
    for number, (names, work, year, doi) in enumerate(WORKS, 1):
        name, form = STYLES[style]
        entry = form.format(n=number, names=", ".join(map(name.format, names)), title=work, year=year)
        entry += f" doi:{doi}" if doi else ""
        lines = textwrap.wrap(entry, width - 4, break_on_hyphens=False)
        flow += [(line, "plain", indent * bool(index)) for index, line in enumerate(lines)]
        flow += [None] * (not indent)
    flow += [
        None,
        ("Appendix A", "bold", 0),
        ("Roe, A. (1990) is quoted here and is no reference.", "plain", 0),
    ]
    if supplement:
        flow += [*((line, "plain", 0) for line in textwrap.wrap(PROSE * 3, width)), None]
        flow += [(supplement[0], "bold", 0)] * bool(supplement[0])
    for entry in supplement[1:]:
        flow += [
            (line, "plain", indent * bool(at)) for at, line in enumerate(textwrap.wrap(entry, width - 4))
        ]

    first = [text(72, 75, "Journal of Made-Up Results", 20, "bold")]
    first += [text(72, 110 + 19 * i, line, 16, "bold") for i, line in enumerate(textwrap.wrap(title, 45))]
    for x, name, mark in zip((72, 190, 320), AUTHORS, ("1,*", "2", "a"), strict=True):
        first += [text(x, 160, name, 12), text(x + _width(name, 12), 156, mark, 7)]
    first += [
        text(72, 178, "Mail University, Green Bay", 9, "italic"),
        text(72, 745, "© 2021 The authors", 8),
    ]
    first += [text(72, 756, f"https://doi.org/{own_doi}", 8)] * bool(own_doi)
    made = []
    while flow:
        page, top = (
            ([text(72, 40, f"Müller et al., Made-Up Results, page {len(made) + 1}", 8)], 72)
            if made
            else (first, 210)
        )
        for column in range(columns):
            rows = (720 - top) // 12
            for row, line in enumerate(flow[:rows]):
                if line:
                    page.append(text(72 + 245 * column + line[2], top + 12 * row, line[0], 10, line[1]))
            flow = flow[rows:]
        made.append(
            [
                *sorted(page, key=lambda one: (round(one[1] / 10), one[0])),
                text(300, 772, str(len(made) + 1), 9),
            ]
        )
    return made


def pdf(made=None, password=None, **info):
    """With a `password`, even an empty one, the file is encrypted and forbids copying."""
    streams = [
        b"".join(
            b"BT /%s %d Tf %.1f %d Td <%s> Tj ET\n" % (f.encode(), s, x, 792 - y, _hex(t))
            for x, y, t, s, f in page
        )
        for page in (pages() if made is None else made)
    ]
    return of_streams(list(map(zlib.compress, streams)), password, info)


def of_streams(streams, password=None, info=None, filters=b"/FlateDecode"):
    encoding = b"/Encoding << /BaseEncoding /WinAnsiEncoding /Differences [1 /fi] >>"
    fonts = b" ".join(
        b"/%s << /Type /Font /Subtype /Type1 /BaseFont /%s %s >>" % (key.encode(), name.encode(), encoding)
        for key, name in _FONTS.items()
    )
    kids = b" ".join(b"%d 0 R" % (4 + 2 * index) for index in range(len(streams)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [%s] /MediaBox [0 0 612 792] /Resources << /Font << %s >> >> >>"
        % (kids, fonts),
        b"<< %s >>"
        % b" ".join(b"/%s <%s>" % (key.encode(), _hex(value)) for key, value in (info or {}).items()),
    ]
    key, lock = (None, b"") if password is None else _lock(password)
    for stream in streams:
        number = len(objects) + 2
        if key:
            stream = Arcfour(hashlib.md5(key + number.to_bytes(3, "little") + b"\0\0").digest()[:10]).encrypt(
                stream
            )
        objects.append(b"<< /Type /Page /Parent 2 0 R /Contents %d 0 R >>" % number)
        objects.append(b"<< /Length %d /Filter %s >>\nstream\n%s\nendstream" % (len(stream), filters, stream))
    file, table = bytearray(b"%PDF-1.4\n"), b"0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    count = len(objects) + 1
    end = b"xref\n0 %d\n%strailer\n<< /Size %d /Root 1 0 R /Info 3 0 R %s >>\n" % (count, table, count, lock)
    return bytes(file) + end + b"startxref\n%d\n%%%%EOF\n" % len(file)


def paper(*texts, name="0123abcd", **fields):
    """A paper as the library keeps it, with a page for each text."""
    stretches = [Stretch(page=page, text=words) for page, words in enumerate(texts, 1)]
    usual = {"title": TITLE, "authors": AUTHORS, "year": 2021, "file": f"{name}.pdf", "extractor": "built-in"}
    return Paper(
        id=name, sha256=name * 8, sections=[PaperSection(heading="", stretches=stretches)], **usual | fields
    )


def _hex(words):
    return words.encode("cp1252").hex().encode()


def _width(words, size):
    from pdfminer.fontmetrics import FONT_METRICS

    return size * sum(FONT_METRICS["Times-Roman"][1][letter] for letter in words) / 1000


def _lock(password):
    """The standard's oldest scheme, with 40 bits of RC4."""
    user, rights = (password.encode() + _PAD)[:32], -64
    owner = Arcfour(hashlib.md5((b"owner" + _PAD)[:32]).digest()[:5]).encrypt(user)
    key = hashlib.md5(user + owner + rights.to_bytes(4, "little", signed=True) + b"id").digest()[:5]
    secrets = (owner.hex().encode(), Arcfour(key).encrypt(_PAD).hex().encode(), rights)
    return key, b"/ID [(id) (id)] /Encrypt << /Filter /Standard /V 1 /R 2 /O <%s> /U <%s> /P %d >>" % secrets
