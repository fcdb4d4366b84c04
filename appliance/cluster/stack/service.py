"""A server process that can be killed and started again, and that never outlives its parent."""

import http.client
import os
import random
import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Self

from appliance.schema.errors import ApplianceError
from appliance.system.tether import tethered

HOST = "127.0.0.1"

_START_SECONDS = 600
_STOP_SECONDS = 20

# Below the ports that the kernel lends to outgoing connections, one of which could otherwise take
# the port of a killed service.
_PORTS = range(15000, 32000)
_lent: set[int] = set()

# Anything else of the user's could point a service at their own data, or open it to the network.
_INHERITED = ("PATH", "TMPDIR", "TZ", "LD_LIBRARY_PATH", "PYTHONPATH")


class Service:
    """`folder` holds the data and the log. A subclass gives the command, and says when it is ready."""

    name: str
    stop_signal = signal.SIGTERM
    kill_signal = signal.SIGKILL

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.port = self.kept_port(self.name)
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    @property
    def pid(self) -> int | None:
        """None unless the process is running."""
        return self._process.pid if self._process and self._process.poll() is None else None

    def command(self) -> Sequence[str | Path]:
        raise NotImplementedError

    def environment(self) -> dict[str, str]:
        kept = {key: os.environ[key] for key in _INHERITED if key in os.environ}
        return kept | {"HOME": str(self.folder), "LANG": "C.UTF-8"}

    def ready(self) -> bool:
        raise NotImplementedError

    def start(self) -> None:
        """Returns once the service is ready. After `kill` or `stop` it has the same port and data."""
        self.launch()
        await_all([self])

    def launch(self) -> None:
        """Start without waiting. Does nothing to a running service."""
        if self.pid:
            return
        self._reap()
        self._process = tethered(self.command(), self.environment(), self.log, self.folder, self.stop_signal)

    def kill(self) -> None:
        """End it as a crash would."""
        self._end(self.kill_signal)

    def stop(self) -> None:
        self._end(self.stop_signal)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def secret(self, name: str) -> str:
        """A generated password, which is kept beside the data that it opens."""
        path = self.folder / f"{name}.secret"
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_hex(20))
        return path.read_text()

    def kept_port(self, name: str) -> int:
        """The port that this folder had last time, if it is free: logins and unfinished runs name it."""
        path = self.folder / f"{name}.port"
        last = path.read_text().strip() if path.exists() else ""
        port = free_port(int(last) if last.isdecimal() and int(last) in _PORTS else None)
        path.write_text(str(port))
        return port

    def _end(self, how: signal.Signals) -> None:
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.send_signal(how)
                self._process.wait(_STOP_SECONDS)
        self._reap()

    def _reap(self) -> None:
        process, self._process = self._process, None
        if process:
            # The watcher is still in the group, so its id cannot have passed to another process.
            with process, suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def await_all(services: Sequence[Service]) -> None:
    """Return once all are ready. One may be waiting for another, so the death of any ends the wait."""
    deadline = time.monotonic() + _START_SECONDS
    for service in services:
        while not service.ready():
            for other in services:
                if not other.pid:
                    raise ApplianceError(f"{other.name} stopped while starting. Read {other.log}.")
            if time.monotonic() > deadline:
                raise ApplianceError(
                    f"{service.name} was not ready in {_START_SECONDS} s. Read {service.log}."
                )
            time.sleep(0.1)


def free_port(wanted: int | None = None) -> int:
    drawn = [port for port in random.SystemRandom().sample(_PORTS, 500) if port not in _lent]
    for port in [wanted, *drawn] if wanted else drawn:
        with socket.socket() as probe, suppress(OSError):
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((HOST, port))
            if not listens(port):
                _lent.add(port)
                return port
    raise ApplianceError(f"No port from {_PORTS.start} to {_PORTS.stop} is free on {HOST}.")


def listens(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex((HOST, port)) == 0


def status(
    port: int, path: str, method: str = "GET", body: str | None = None, headers: Mapping[str, str] = {}
) -> int | None:
    """The HTTP status of a request to a service, or None if it does not answer."""
    try:
        with closing(http.client.HTTPConnection(HOST, port, timeout=120)) as connection:
            connection.request(method, path, body, headers)
            return connection.getresponse().status
    except (OSError, http.client.HTTPException):
        return None
