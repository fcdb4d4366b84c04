"""A patch to the experiment template, and what the policy scan says of it."""

from typing import Literal

from pydantic import Field

from appliance.schema.base import Frozen

FindingKind = Literal[
    "path",
    "binary",
    "symlink",
    "mode",
    "conflict",
    "syntax",
    "secret",
    "hidden",
    "import",
    "network",
    "file",
    "process",
    "dynamic",
]

FORBIDDEN: tuple[FindingKind, ...] = ("path", "binary", "symlink", "mode")
"""The patch reaches past the template's Python files, so it is refused."""
BROKEN: tuple[FindingKind, ...] = ("conflict", "syntax")
"""The patch gives no code that could run. Every other kind is advice for the approver."""


class Finding(Frozen):
    kind: FindingKind
    file: str
    line: int | None = None
    """In the patched file. None where the finding is about the whole file."""
    message: str
    """It never holds a secret's value."""
    patch_line: int | None = Field(default=None, exclude_if=lambda line: line is None)
    """The line of the patch that shows it. In a series, later commits may have moved it in the file."""

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.message}"


class Patch(Frozen):
    """A patch that a run accepts."""

    text: str = Field(repr=False)
    """As given, with its line endings."""
    digest: str
    """The SHA-256 of `text` in UTF-8, in hex."""
    files: dict[str, str] = Field(repr=False)
    """The whole template once patched: each file's name and source."""
    findings: tuple[Finding, ...] = ()


class Scan(Frozen):
    """The findings on any patch, also one that a run would not take."""

    digest: str
    accepted: bool
    findings: tuple[Finding, ...]
