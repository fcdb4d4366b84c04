import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DOCS = sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r'(?:\]\(|src=")([^)"]+)', re.sub(r"`[^`]*`", "", prose(page)))
    return [link for link in found if "://" not in link]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS], ids=lambda page: str(page.relative_to(ROOT))
)
def test_every_relative_link_and_anchor_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_the_index_lists_every_page():
    assert set(links(ROOT / "docs" / "README.md")) == {page.name for page in DOCS} - {"README.md"}
