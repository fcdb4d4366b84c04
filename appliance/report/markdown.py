"""A document as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from appliance.report.document import (
    Alert,
    Block,
    Bullets,
    Code,
    Document,
    Facts,
    Heading,
    Listings,
    Paragraph,
    Plot,
    Table,
    visible,
)

_MARKUP = re.compile(
    r"""[\\`*\[\]<>&|~$] | \#(?!\d)
    | (?<![^\W_])_ | _(?![^\W_])        # an underscore inside a word is no emphasis
    | :(?=//) | (?<=www)\. | @(?=\w+\.)  # these would become links
    | ^[-+=](?!\d) """,
    re.VERBOSE | re.IGNORECASE,
)


def markdown(document: Document) -> str:
    parts = [f"# {_inline(document.title)}", _inline(Alert(document.headline))]
    parts += [f"> {_inline(caution)}" for caution in document.cautions]
    for section in [*document.sections, document.footer]:
        parts += [f"## {_inline(section.title)}", *map(_block, section.blocks)]
    return "\n\n".join(parts) + "\n"


def blocks(parts: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, parts)) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"### {_inline(text)}"
        case Paragraph(text):
            return _inline(text)
        case Bullets(lines):
            return "\n".join(f"- {_inline(line)}" for line in lines)
        case Facts(pairs):
            return "\n".join(f"- **{_inline(name)}:** {_inline(value)}" for name, value in pairs)
        case Table():
            rule = _row("---:" if numeric else "---" for numeric in block.numeric)
            rows = [_row(map(_inline, row)) for row in block.rows]
            return "\n".join([_row(map(_inline, block.titles)), rule, *rows])
        case Listings(documents, language):
            return "\n\n".join(
                f"### {_inline(title)}\n\n{_fenced(text, language)}" for title, text in documents
            )
        case Plot(name, caption):
            return f"![{name.replace('_', ' ')}](plots/{name}.png)\n\n*{_inline(caption)}*"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{visible(text).rstrip()}\n{fence}"


def _inline(text: str) -> str:
    line = " ".join(visible(text).split())
    if isinstance(text, Code) and re.fullmatch(r"[^`|]+", line):
        return f"`{line}`"
    line = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))
    return f"**{line}**" if isinstance(text, Alert) else line
