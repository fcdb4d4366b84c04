"""A sandbox that takes calls. Whatever the code in it does, a call ends in time and in bounded memory."""

import json
import platform
import secrets
import selectors
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from appliance.sandbox.syscalls import MACHINES
from appliance.schema.errors import ApplianceError, Refused
from appliance.schema.tally import Incident

OUTPUT_BYTES = 8 * 1024 * 1024
"""The most that one call may print, and the most that it may return."""

_START_SECONDS = 60
_WALL_FACTOR = 30
_TICK = 0.02
_CHUNK = 1024 * 1024  # No pipe holds more, so one read empties it.
_REPORTED = (Incident.NETWORK, Incident.FILE, Incident.PROCESSES, Incident.MEMORY, Incident.DISK)

Value = TypeVar("Value")


class SandboxBroken(ApplianceError):
    """The sandbox did not start. This is the system's failure, and never an item's score."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"The sandbox did not start: {self.cause}."


@dataclass(frozen=True, slots=True, repr=False)
class Outcome(Generic[Value]):
    value: Value | None
    """None where the code failed."""
    incidents: frozenset[Incident] = frozenset()
    """What the code did or tried during the call, whether or not it then gave a value."""


def require_sandbox() -> None:
    """Start a sandbox and run a line in it. Where that cannot be done, raise `Refused` with the fix."""
    need = "patches, scorers and code tasks run only in a sandbox"
    if sys.platform != "linux" or platform.machine() not in MACHINES:
        raise Refused(
            "the sandbox rule",
            f"{need}, which needs Linux on x86-64 or ARM64. Use such a machine, or a Linux VM on this one.",
        )
    try:
        with Box() as box:
            if not box.call("math.sqrt", [4], seconds=5).value:
                raise SandboxBroken("Python does not run in it")
    except SandboxBroken as broken:
        raise Refused(
            "the sandbox rule",
            f"{need}, and none starts here ({broken.cause}). Install bubblewrap 0.7 or later "
            "(apt install bubblewrap) and allow user namespaces: set the sysctl user.max_user_namespaces "
            "above 0, and on Ubuntu give bwrap an AppArmor profile that allows userns. "
            "A container must allow nested namespaces.",
        ) from None


class Box:
    """One fresh sandbox, for one thread at a time. After a call that leaves it unfit, it is `closed`."""

    def __init__(self, files: Mapping[str, str] | None = None, traced: bool = False) -> None:
        """`files` can be imported inside. `traced` slows them, to see even the errors that they catch."""
        # The module needs Linux, and `require_sandbox` has to be there to say so.
        from appliance.sandbox.process import Process

        self.closed = False
        self._unsent_files = dict(files or {})
        self._traced = traced
        try:
            self._process = Process()
        except (OSError, ApplianceError) as error:
            raise SandboxBroken(str(error).rstrip(".")) from None
        try:
            self._await_guest()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._process.end()

    def call(self, name: str, arguments: list[Any], seconds: float) -> Outcome[Any]:
        """Call `module.function` with JSON values. A module's name alone imports it, and gives True.

        `seconds` counts computing and sleeping but not waiting for a core, so that a busy machine fails
        no code. The wall clock ends the call at 30 times that.
        """
        # Only an answer that repeats this counts, so no output or exit code can pass for one.
        call_id = secrets.token_hex(16)
        module, _, function = name.partition(".")
        call = {"id": call_id, "module": module, "function": function, "arguments": arguments}
        line = json.dumps(call | {"files": self._unsent_files, "traced": self._traced}).encode() + b"\n"
        self._unsent_files = {}
        incidents: set[Incident] = set()
        answer = None
        try:
            answer = self._exchange(line, call_id, seconds, incidents)
            if self._process.too_many_files():
                answer = None
                incidents.add(Incident.DISK)
            elif self._process.workspace_full():
                incidents.add(Incident.DISK)
        finally:
            if answer is None or incidents & {Incident.MEMORY, Incident.DISK}:
                self.close()
        value = answer.get("value") if answer else None
        if value is None and incidents <= {Incident.PRINTED}:
            incidents.add(Incident.CRASH)
        return Outcome(value, frozenset(incidents))

    def _await_guest(self) -> None:
        with selectors.PollSelector() as waiting:
            waiting.register(self._process.replies, selectors.EVENT_READ)
            if not waiting.select(_START_SECONDS):
                raise SandboxBroken(f"it was not ready after {_START_SECONDS} seconds")
        if not self._process.replies.read(_CHUNK):
            # No code and no item has gone in yet, so this text is bubblewrap's or Python's own.
            said = (self._process.printed.read(_CHUNK) or b"").decode(errors="replace")
            raise SandboxBroken(" ".join(said.split())[:400].rstrip(".") or "bubblewrap gave no reason")
        try:
            self._process.confine()
        except OSError as error:
            raise SandboxBroken(f"its limits cannot be set: {error}") from None
        self._cpu = self._process.usage()[0]

    def _exchange(
        self, line: bytes, call_id: str, seconds: float, incidents: set[Incident]
    ) -> dict[str, Any] | None:
        """Send a call and wait for its answer. None where the guest died or broke a limit."""
        process, unsent, pending = self._process, memoryview(line), bytearray()
        printed = received = 0
        asleep, looked = 0.0, time.monotonic()
        deadline = looked + seconds * _WALL_FACTOR
        with selectors.PollSelector() as waiting:
            waiting.register(process.calls, selectors.EVENT_WRITE)
            waiting.register(process.replies, selectors.EVENT_READ)
            waiting.register(process.printed, selectors.EVENT_READ)
            while max(printed, received) <= OUTPUT_BYTES:
                if process.calls in [key.fileobj for key, _ in waiting.select(_TICK)]:
                    try:
                        unsent = unsent[process.calls.write(unsent) or 0 :]
                    except BrokenPipeError:
                        return None
                    if not unsent:
                        waiting.unregister(process.calls)
                # Replies are read first: what was printed before an answer is then sure to be seen with it.
                chunk = process.replies.read(_CHUNK)
                if dropped := len(process.printed.read(_CHUNK) or b""):
                    printed += dropped
                    incidents.add(Incident.PRINTED)
                if chunk == b"":
                    return None
                if chunk:
                    received += len(chunk)
                    pending += chunk
                while chunk and (end := pending.find(b"\n")) >= 0:
                    message = _parse(pending[:end])
                    del pending[: end + 1]
                    if message.get("id") == call_id:
                        # Taken here, so that CPU time spent between calls counts against the next one.
                        self._cpu = process.usage()[0]
                        return message
                    if message.get("incident") not in _REPORTED:
                        return None
                    incidents.add(Incident(message["incident"]))

                if (now := time.monotonic()) - looked >= _TICK:
                    looked = now
                    cpu, sleeping = process.usage()
                    asleep += _TICK * sleeping
                    if cpu - self._cpu + asleep > seconds or now > deadline:
                        incidents.add(Incident.TIMEOUT)
                        return None
                    if process.too_many_files():
                        return None
        return None


def _parse(line: bytearray) -> dict[str, Any]:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}
