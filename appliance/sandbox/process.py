"""One bubblewrap process: starting it, limiting it, watching it from outside and ending it."""

import json
import os
import platform
import resource
import signal
import subprocess
import threading
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from appliance.sandbox import layout
from appliance.sandbox.syscalls import seccomp_filter
from appliance.system.programs import program

MEMORY_BYTES = 512 * 1024 * 1024
WORKSPACE_FILES = 1000

_LIMITS = {
    resource.RLIMIT_AS: MEMORY_BYTES,
    resource.RLIMIT_FSIZE: layout.WORKSPACE_BYTES,
    resource.RLIMIT_NOFILE: 64,
    # At 0 the kernel still pipes a core to a crash reporter. At 1 it writes none anywhere.
    resource.RLIMIT_CORE: 1,
    # Calls have their own, far lower limit. This one holds while the worker is suspended.
    resource.RLIMIT_CPU: 3600,
}


class Process:
    """The guest program under bubblewrap. It dies when the worker does, however that comes about."""

    def __init__(self) -> None:
        self._guest: int | None = None
        bwrap = str(program("bwrap", "bubblewrap"))
        with ExitStack() as theirs, ExitStack() as ours:
            stdin, self.calls = _pipe(theirs, ours)
            self.replies, replies = _pipe(ours, theirs)
            self.printed, stdout = _pipe(ours, theirs)
            self._info, info = _pipe(ours, theirs)
            rules, rules_in = _pipe(theirs, theirs)
            rules_in.write(seccomp_filter(platform.machine()))
            rules_in.close()
            passed = [rules.fileno(), info.fileno(), replies.fileno()]
            command = [bwrap, "--seccomp", str(passed[0]), "--info-fd", str(passed[1])]
            self._bwrap = _spawn([*command, *layout.arguments(), str(passed[2])], stdin, stdout, passed)
            self._open = ours.pop_all()
        for pipe in (self.calls, self.replies, self.printed, self._info):
            os.set_blocking(pipe.fileno(), False)

    def confine(self) -> None:
        """Set the limits. Call it once the guest is ready, and before it is given any code."""
        self._guest = guest = int(json.loads(self._info.read())["child-pid"])
        for limit, wanted in _LIMITS.items():
            ceiling = resource.prlimit(guest, limit)[1]
            value = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
            resource.prlimit(guest, limit, (value, value))
        self._workspace = os.open(f"/proc/{guest}/root{layout.WORKSPACE}", os.O_PATH)
        self._open.callback(os.close, self._workspace)

    def usage(self) -> tuple[float, bool]:
        """The guest's CPU seconds so far, and whether it is asleep. Zero and False once it is gone."""
        try:
            fields = Path(f"/proc/{self._guest}/stat").read_bytes().rpartition(b")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            return 0.0, False
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), fields[0] == b"S"

    def workspace_full(self) -> bool:
        return os.fstatvfs(self._workspace).f_bfree == 0

    def too_many_files(self) -> bool:
        """Empty files take the kernel's memory and none of a tmpfs's size, so the caller must stop them."""
        space = os.fstatvfs(self._workspace)
        return space.f_files - space.f_ffree > WORKSPACE_FILES

    def end(self) -> None:
        """Kill it, and return once it is gone. The workspace goes with it."""
        if self._guest is None:
            self._bwrap.kill()
        elif self._bwrap.returncode is None:
            # Bubblewrap then reaps the guest and exits. The other order would leave an orphan.
            with suppress(ProcessLookupError):
                os.kill(self._guest, signal.SIGKILL)
        self._bwrap.wait()
        self._open.close()


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    """A pipe whose ends are closed by the given stacks."""
    out, into = os.pipe()
    return reader.enter_context(os.fdopen(out, "rb", 0)), writer.enter_context(os.fdopen(into, "wb", 0))


def _spawn(command: list[str], stdin: BinaryIO, out: BinaryIO, passed: list[int]) -> subprocess.Popen[bytes]:
    started: Future[subprocess.Popen[bytes]] = Future()

    # To --die-with-parent, the parent is the thread that started it, so that thread has to stay.
    def keep() -> None:
        try:
            child = subprocess.Popen(
                command, stdin=stdin, stdout=out, stderr=out, pass_fds=passed, env={}, start_new_session=True
            )
        except Exception as error:
            started.set_exception(error)
        else:
            started.set_result(child)
            child.wait()

    threading.Thread(target=keep, name="sandbox", daemon=True).start()
    return started.result()
