"""A report's structure, which Markdown and HTML are both written from. Every string in it is plain text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Text in which control and direction characters are spelled out."""
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], text)


class Code(str):
    """An identifier or digest, set in fixed width."""


class Alert(str):
    """Words that the reader must not miss."""


class Quoted(str):
    """Someone else's words, which the report does not vouch for."""


class Picture(bytes):
    """A PNG, with what was drawn in it."""

    points: int
    intervals: int
    unlabelled: tuple[str, ...]
    """`x`, `y` or both."""
    narrow: Callable[[], bytes]
    """Draws it again, for a phone."""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    """A title that starts with `>` heads a column of numbers."""
    rows: Sequence[Sequence[str]]

    @property
    def titles(self) -> list[str]:
        return [title.removeprefix(">") for title in self.header]

    @property
    def numeric(self) -> list[bool]:
        return [title.startswith(">") for title in self.header]


@dataclass(frozen=True)
class Facts:
    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Listings:
    """Documents, each under its title, to be read side by side."""

    documents: Sequence[tuple[str, str]]
    language: str = "yaml"


@dataclass(frozen=True)
class Plot:
    name: str
    """The file's stem. Never a user's text."""
    caption: str
    png: bytes
    estimates: bool = True
    """False for a record of what the search did, which has no interval to show."""


Block = Heading | Paragraph | Bullets | Table | Facts | Listings | Plot


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    headline: str
    tone: str
    """A verdict, `failed` for a failed gate, or `plain`."""
    cautions: Sequence[str]
    """What qualifies the headline."""
    sections: Sequence[Section]
    footer: Section

    @property
    def plots(self) -> list[Plot]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Plot)]
