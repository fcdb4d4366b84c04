"""Starting a server that never outlives this process."""

import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

# The shell becomes the server and leaves a watcher on our pipe. However we die, the kernel closes the
# pipe, and the watcher ends the process group, which holds the server's own children too.
_TETHER = """
exec 3<&0
(trap '' INT TERM QUIT; read _ <&3; kill -"$0" 0; sleep 5; kill -KILL 0) &
exec "$@" </dev/null 3<&-
"""


def tethered(
    command: Sequence[str | Path],
    environment: Mapping[str, str],
    log: Path,
    folder: Path | None = None,
    stop_signal: signal.Signals = signal.SIGTERM,
) -> subprocess.Popen[bytes]:
    """The server leads a process group of its own. Closing its `stdin` ends that too."""
    with log.open("ab") as output:
        return subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, stop_signal.name.removeprefix("SIG"), *command],
            env=environment,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
