"""The names in braces that a prompt holds."""

import re
from collections.abc import Mapping

OURS = ("input", "labels", "context", "schema")

_BRACED = re.compile(r"\{([^{}\n]{1,100})\}")
_NAME = r"[^\W\d_][\w .-]{0,99}"
# Braces after a backslash command, or in a formula, are LaTeX's.
_MEANT = re.compile(rf"(?:\\[A-Za-z]+|[_^])(?:\{{[^{{}}]*\}})+|\{{\{{{_NAME}\}}\}}|\{{({_NAME})\}}")
_DOUBLED = re.compile(rf"\{{(\{{({_NAME})\}})\}}")


def folded(name: str) -> str:
    """Case, spaces, dashes and underscores make no difference to a name."""
    return " ".join(re.sub("[_-]", " ", name).casefold().split())


def named(text: str) -> list[str]:
    """All that is in braces, and so is filled where a column has that name."""
    return list(dict.fromkeys(_BRACED.findall(text)))


def unknown(text: str, columns: tuple[str, ...]) -> list[str]:
    """What is written as a placeholder, and is neither ours nor one of the columns."""
    known = set(map(folded, columns))
    meant = dict.fromkeys(filter(None, _MEANT.findall(text)))
    return [name for name in meant if name not in OURS and folded(name) not in known]


def filled(text: str, values: Mapping[str, str]) -> str:
    """In one pass. A line that holds only an empty value goes, and a doubled `{{word}}` becomes single."""
    by_name = {folded(name): value for name, value in values.items()}
    text = _DOUBLED.sub(lambda found: found[0 if folded(found[2]) in (*by_name, *OURS) else 1], text)
    for name in named(text):
        if by_name.get(folded(name)) == "":
            alone = re.escape(f"{{{name}}}")
            text = re.sub(rf"(?m)^{alone}\n+|\n*^{alone}\Z", "", text)
    return _BRACED.sub(lambda found: by_name.get(folded(found[1]), found[0]), text)


def shows_item(template: str, columns: tuple[str, ...]) -> bool:
    """A set's only column may be named `context`, which still stands for what was retrieved."""
    names = {folded(column) for column in columns if len(columns) > 1 or column not in OURS}
    return any(name == "input" or folded(name) in names for name in named(template))
