"""A patch as rows to show. Every line of its text gets one, so an approver sees all that is approved."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from appliance.schema.patch import Finding

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


@dataclass(frozen=True)
class Row:
    kind: Literal["header", "hunk", "same", "added", "removed"]
    text: str
    old: int | None = None
    new: int | None = None
    findings: Sequence[Finding] = ()


def rows(patch: str, findings: Sequence[Finding]) -> Iterator[Row]:
    old, new, old_left, new_left = 0, 0, 0, 0
    for at, line in enumerate(patch.replace("\r\n", "\n").removesuffix("\n").split("\n"), 1):
        found = [one for one in findings if one.patch_line == at]
        # Only the counts tell a header from a removed line that starts with two dashes.
        if (old_left > 0 or new_left > 0) and not line.startswith("\\"):
            in_old, in_new = not line.startswith("+"), not line.startswith("-")
            kind: Literal["same", "added", "removed"] = (
                "removed" if not in_new else "same" if in_old else "added"
            )
            yield Row(kind, line, old if in_old else None, new if in_new else None, found)
            old, old_left, new, new_left = old + in_old, old_left - in_old, new + in_new, new_left - in_new
        elif hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            yield Row("hunk", line)
        else:
            yield Row("header", line, findings=found)
