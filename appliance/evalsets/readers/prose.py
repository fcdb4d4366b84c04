"""Files as documents: text, Markdown, HTML, docx and PDF. A row is a file's text and its name."""

import logging
import warnings
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from appliance.evalsets.readers.source import MAX_BYTES, MAX_CELL, Row, Source, Table, too_large
from appliance.evalsets.readers.text import TextFile
from appliance.schema.errors import ApplianceError, BadInput

KINDS = ".txt, .md, .html, .docx or .pdf"
MAX_PAGES = 2000


def is_prose(path: Path) -> bool:
    return _ending(path) in _READERS


def read(source: Source) -> Table:
    if not source.path.is_dir():
        return Table("file", _rows(source, source.path.parent, [source.path]))
    files = sorted(
        path
        for path in source.path.rglob("*")
        # Word keeps a file named ~$… beside a document that is open.
        if path.is_file()
        and not any(part.startswith((".", "~$")) for part in path.relative_to(source.path).parts)
    )
    chosen = [path for path in files if is_prose(path)]
    if not chosen:
        raise BadInput(f"{source.name} holds no {KINDS} file. Save the documents in one of those forms.")
    if len(chosen) < len(files):
        source.notices.append(f"Skipped {len(files) - len(chosen)} file(s) that are not {KINDS}.")
    return Table("file", _rows(source, source.path, chosen))


def _ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _rows(source: Source, folder: Path, files: list[Path]) -> Iterator[Row]:
    for number, path in enumerate(files, 1):
        text = _text(replace(source, path=path))
        if len(text) > MAX_CELL:
            raise BadInput(
                f"{path.name} passes the limit of {MAX_CELL:,} characters for a document. Split it."
            )
        if not text.strip() and _ending(path) == ".pdf":
            scanned = f"{path.name} holds no text, so it may be a scan. Run it through OCR first."
            if len(files) == 1:
                raise BadInput(scanned)
            source.notices.append(scanned)
        yield Row(number, (text, path.relative_to(folder).as_posix()))


def _text(source: Source) -> str:
    if source.path.stat().st_size > MAX_BYTES:
        raise too_large(source)
    try:
        # These libraries' warnings and errors can quote the document.
        with warnings.catch_warnings(action="ignore"):
            return _READERS[_ending(source.path)](source)
    except (ApplianceError, MemoryError, PermissionError):
        raise
    except Exception:
        raise BadInput(
            f"{source.name} is damaged, protected by a password, or not what its name says. Save it again."
        ) from None


def _plain(source: Source) -> str:
    with TextFile(source).open() as stream:
        return stream.read(MAX_CELL + 1)


def _markdown(html: str | bytes, encoding: str | None = None) -> str:
    """Headings, lists and tables keep their shape, which a model reads well."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    converter = MarkdownConverter(
        strip=["a", "img"], heading_style="ATX", escape_asterisks=False, escape_underscores=False
    )
    return converter.convert_soup(BeautifulSoup(html, "html.parser", from_encoding=encoding))


def _html(source: Source) -> str:
    return _markdown(source.path.read_bytes(), source.encoding)


def _docx(source: Source) -> str:
    import mammoth

    with zipfile.ZipFile(source.path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise too_large(source)
    with source.path.open("rb") as file:
        return _markdown(mammoth.convert_to_html(file, convert_image=lambda image: []).value)


def _pdf(source: Source) -> str:
    from pdfminer.high_level import extract_text
    from pdfminer.pdfpage import PDFPage

    logging.getLogger("pdfminer").setLevel(logging.CRITICAL)
    with source.path.open("rb") as file:
        if sum(1 for _ in PDFPage.get_pages(file, maxpages=MAX_PAGES + 1)) > MAX_PAGES:
            raise BadInput(f"{source.name} has more than {MAX_PAGES:,} pages, the limit. Split it.")
    return extract_text(source.path).replace("\f", "\n\n").replace("\0", "")


_READERS: dict[str, Callable[[Source], str]] = {
    **dict.fromkeys((".txt", ".md", ".markdown"), _plain),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
    ".docx": _docx,
    ".pdf": _pdf,
}
