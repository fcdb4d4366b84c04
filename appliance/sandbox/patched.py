"""The experiment template's two functions, run from a patch in the sandbox."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, Self

from appliance.sandbox.box import Box, Outcome
from appliance.schema.tally import Incident

CALL_SECONDS = 2.0
MAX_MESSAGES = 1000

_FULL_TIMEOUTS = 2
_SHORT_SECONDS = 0.1
_ROLES = ("system", "user", "assistant")


class PatchedExperiment:
    """One job's patched code. Any thread may call it; the calls take turns.

    A call's value is None where the patch failed on the item. `SandboxBroken` is raised where the system
    did. The code can remember earlier calls, so one instance must never see items of two sets.
    """

    def __init__(self, files: Mapping[str, str], seconds: float = CALL_SECONDS) -> None:
        self._files = dict(files)
        self._seconds = seconds
        self._turn = threading.Lock()
        self._box: Box | None = None
        self._failed_import: Outcome[Any] | None = None
        self._timeouts = 0
        self._slowest = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn:
            if self._box:
                self._box.close()

    def build_messages(self, request: Mapping[str, Any]) -> Outcome[list[dict[str, str]]]:
        return self._call("build_messages", [dict(request)], _are_messages)

    def parse_answer(self, reply: str, request: Mapping[str, Any]) -> Outcome[str]:
        return self._call("parse_answer", [reply, dict(request)], _is_text)

    def _call(self, function: str, arguments: list[Any], is_valid: Callable[[Any], bool]) -> Outcome[Any]:
        with self._turn:
            if self._failed_import:
                return self._failed_import
            on_import: frozenset[Incident] = frozenset()
            if self._box is None or self._box.closed:
                self._box = Box(self._files, traced=True)
                loaded = self._box.call("experiment", [], self._seconds)
                if not loaded.value or self._box.closed:
                    # No item had a part in this, so it would go the same way for each.
                    self._failed_import = Outcome(None, loaded.incidents)
                    return self._failed_import
                on_import = loaded.incidents
            outcome = self._timed(self._box, function, arguments)
        if outcome.value is None or is_valid(outcome.value):
            return Outcome(outcome.value, outcome.incidents | on_import)
        return Outcome(None, outcome.incidents | on_import | {Incident.CRASH})

    def _timed(self, box: Box, function: str, arguments: list[Any]) -> Outcome[Any]:
        """Code that keeps hanging is still tried on each item, but only for as long as it has ever needed."""
        seconds = self._seconds
        if self._timeouts >= _FULL_TIMEOUTS:
            seconds = min(seconds, max(_SHORT_SECONDS, 2 * self._slowest))
        started = time.monotonic()
        outcome = box.call(f"experiment.{function}", arguments, seconds)
        self._timeouts += Incident.TIMEOUT in outcome.incidents
        if outcome.value is not None:
            self._slowest = max(self._slowest, time.monotonic() - started)
        return outcome


def _is_text(value: Any) -> bool:
    # Half of a surrogate pair would raise wherever the text is next encoded.
    return isinstance(value, str) and value.encode(errors="ignore").decode() == value


def _are_messages(value: Any) -> bool:
    # No other key may pass: to an Ollama client, `images` is a list of the worker's files to read.
    return (
        isinstance(value, list)
        and 0 < len(value) <= MAX_MESSAGES
        and all(isinstance(message, dict) and message.keys() == {"role", "content"} for message in value)
        and all(message["role"] in _ROLES and _is_text(message["content"]) for message in value)
    )
