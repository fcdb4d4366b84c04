"""Papers as they are stored. All of it is a stranger's text."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from appliance.schema.base import Frozen
from appliance.schema.paper import Passage

PaperId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8}$")]


class Reference(Frozen):
    raw: str
    year: int | None = None
    authors: tuple[str, ...] = ()
    title: str | None = None
    doi: str | None = None


class Stretch(Frozen):
    """A paragraph, or the part of one that lies on one page."""

    page: int = Field(ge=1)
    """Counted from the file's first page, whatever number is printed on it."""
    text: str


class PaperSection(Frozen):
    heading: str
    """Empty for text before the first heading."""
    stretches: tuple[Stretch, ...] = ()


class Extraction(Frozen):
    """What an extractor read from one PDF."""

    title: str = ""
    doi: str | None = None
    authors: tuple[str, ...] = ()
    year: int | None = None
    pages: int = 0
    sections: tuple[PaperSection, ...] = ()
    references: tuple[Reference, ...] = ()


class Paper(Extraction):
    format: Literal[1] = 1
    id: PaperId
    """The start of `sha256`."""
    sha256: str
    """Of the PDF, which is not kept."""
    file: str
    extractor: Literal["built-in", "grobid"]


class Card(Frozen):
    """What a listing shows of a paper."""

    format: Literal[1] = 1
    id: PaperId
    title: str
    doi: str | None
    authors: tuple[str, ...]
    year: int | None
    pages: int
    file: str
    references: int
    passages: int
    last_passage: str | None


class Matches(Frozen):
    """A search's answer, the best passage first."""

    passages: tuple[Passage, ...] = ()
    by: Literal["meaning", "words"] | None = None
    """None where there was nothing to search."""
    notice: str | None = None
    """Why there is no passage, or why they were matched by words alone."""
