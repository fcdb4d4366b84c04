"""Names and phrases that a report quotes. Their digits and words are no statement about the run."""

import re
from collections.abc import Iterator
from typing import Any

from appliance.schema.results import Results

_QUOTED = {"name", "id", "model", "benchmark", "changes", "change", "mutation", "note", "ended"}
_QUOTED |= {"notices", "method", "run_id", "of", "approver", "what", "role", "refused"}
_QUOTED |= {"true", "given", "judge"}
_ROWS = {"classes", "segments", "fields", "confusions"}


class Names:
    def __init__(self, results: Results) -> None:
        found = set(_strings(results.model_dump(exclude={"review": {"written", "passages", "objections"}})))
        found |= {
            (metric, False) for part in results.exam.parts for metric in part.metrics if not metric.isalpha()
        }
        self._whole = {text for text, _ in found}
        inside = sorted(
            {text for text, row in found if text and not row}, key=lambda text: (-len(text), text)
        )
        self._inside = re.compile(rf"(?<![\w.,])(?:{'|'.join(map(re.escape, inside))})(?![\w%]|[.,]\d)")

    def masked(self, text: str) -> str:
        line = " ".join(text.split())
        return "" if line in self._whole else self._inside.sub("NAME", line)


def _strings(value: Any, key: str = "", row: bool = False) -> Iterator[tuple[str, bool]]:
    """Each with whether it names a table's row, where it only ever stands alone."""
    if isinstance(value, dict):
        for name, part in value.items():
            if name != "candidate":
                yield from _strings(part, name, row or name in _ROWS)
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _strings(part, key, row)
    elif isinstance(value, str) and key in _QUOTED and value != "baseline":
        yield " ".join(value.split()), row
