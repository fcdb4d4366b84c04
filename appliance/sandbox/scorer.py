"""A user's `score` function, run in the sandbox."""

import threading
from typing import Any

from appliance.sandbox.box import Box
from appliance.schema.failure import Failed, Failure

FILE = "scorer.py"
CALL_SECONDS = 10.0

# An exception's message can quote an item, so only its line is reported.
_CALLER = f"""
import traceback

def call(*arguments):
    try:
        from scorer import score
        scores = score(*arguments) if arguments else 0
    except BaseException as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [at for frame, at in frames if frame.f_code.co_filename == {FILE!r}]
        return {{"line": lines[-1] if lines else getattr(error, "lineno", 0)}}
    numbers = scores.values() if isinstance(scores, dict) else [scores]
    return {{"scores": scores if all(isinstance(one, int | float) for one in numbers) else None}}
"""


class Scorer:
    """Any thread may call it, and the calls take turns. It can remember them, so it serves one set alone."""

    def __init__(self, source: str) -> None:
        self._source, self._turn = source, threading.Lock()
        self._box: Box | None = None

    def load(self) -> None:
        self._call([])

    def score(self, reply: str, target: Any, row: dict[str, Any]) -> float | dict[str, float]:
        """Each in [0, 1]. Raises `Failed`, with the scorer's line where it raised."""
        scores = self._call([reply, target, row])
        if isinstance(scores, dict):
            return {name: _share(one) for name, one in scores.items()}
        return _share(scores)

    def close(self) -> None:
        with self._turn:
            if self._box:
                self._box.close()

    def _call(self, arguments: list[Any]) -> Any:
        with self._turn:
            if self._box is None or self._box.closed:
                self._box = Box({FILE: self._source, "caller.py": _CALLER})
            answer = self._box.call("caller.call", arguments, CALL_SECONDS).value
        if isinstance(answer, dict) and "scores" in answer:
            return answer["scores"]
        line = answer.get("line") if isinstance(answer, dict) else None
        known = type(line) is int and 0 < line <= min(self._source.count("\n") + 1, 9999)
        raise Failed(Failure.SCORER_FAILED, f"{FILE}:{line}" if known else None)


def _share(value: Any) -> float:
    if not (isinstance(value, int | float) and 0 <= value <= 1):
        raise Failed(Failure.BAD_SCORE)
    return float(value)
