"""A passage of a paper, as a report cites it. It is a stranger's text."""

import re

from appliance.schema.base import Frozen

PASSAGE_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{6}")


class Passage(Frozen):
    id: str
    """Its paper's id and a hash of its page and text, so an id never comes to mean other words."""
    title: str
    doi: str | None = None
    authors: tuple[str, ...] = ()
    year: int | None = None
    page: int
    section: str = ""
    text: str

    @property
    def source(self) -> str:
        """Its paper and page, for people."""
        names = " and ".join(self.authors) if len(self.authors) < 3 else f"{self.authors[0]} et al."
        lead = " ".join(filter(None, (names, f"({self.year})" if self.year else "")))
        return ", ".join(
            filter(None, (lead, self.title, f"page {self.page}", self.doi and f"doi:{self.doi}"))
        )
