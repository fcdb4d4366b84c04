"""Postgres."""

import os
import secrets
import shutil
import signal
import subprocess
from collections.abc import Callable
from functools import cache
from pathlib import Path

import psycopg
from psycopg import sql

from appliance.cluster.stack.service import HOST, Service
from appliance.schema.errors import ApplianceError
from appliance.system.programs import program

_CONDA_SPEC = "postgresql 18.*"
_USER = "appliance"
_NOBODY = 65534


class Postgres(Service):
    name = "postgres"
    # SIGTERM would wait for every client to leave.
    stop_signal = signal.SIGINT
    # Ends every process at once, with no checkpoint, so the next start recovers as from a crash.
    # SIGKILL would leave the back ends, which are in no process group of ours, and their shared memory.
    kill_signal = signal.SIGQUIT

    def __init__(self, folder: Path, say: Callable[[str], None] = lambda _: None) -> None:
        super().__init__(folder)
        self._programs = program("initdb", _CONDA_SPEC, say, search_path=False).parent
        self._data = self.folder / "data"
        self.password = self.secret("password")
        if not self._data.exists():
            self._initialise()

    @property
    def url(self) -> str:
        return self._url_of("postgres")

    def new_database(self, name: str | None = None) -> str:
        """The URL of an empty database, or of the one with that name, which is made if need be."""
        name = name or f"db_{secrets.token_hex(6)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            if not connection.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name]).fetchone():
                connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return self._url_of(name)

    def dump(self) -> str:
        """Every database, as SQL."""
        return self._run([self._programs / "pg_dumpall", "-h", HOST, "-p", str(self.port), "-U", _USER])

    def command(self) -> list[str | Path]:
        settings = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "shared_buffers": "32MB",
            "dynamic_shared_memory_type": "mmap",
            "io_method": "sync",
            # A failed statement would otherwise be logged with its values.
            "log_min_error_statement": "panic",
        }
        flags = [f"--{key}={value}" for key, value in settings.items()]
        return [*_unprivileged(), self._programs / "postgres", "-D", self._data, *flags]

    def environment(self) -> dict[str, str]:
        return super().environment() | {"LC_ALL": "C"}

    def ready(self) -> bool:
        try:
            psycopg.connect(self.url, connect_timeout=10).close()
        except psycopg.OperationalError:
            return False
        return True

    def _url_of(self, database: str) -> str:
        return f"postgresql://{_USER}:{self.password}@{HOST}:{self.port}/{database}"

    def _initialise(self) -> None:
        draft = self.folder / "data.new"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        if _unprivileged():
            os.chown(draft, _NOBODY, _NOBODY)
        login = [f"--username={_USER}", f"--pwfile={self.folder / 'password.secret'}", "--auth=scram-sha-256"]
        flags = ["--encoding=UTF8", "--no-locale", "--no-sync"]
        self._run([*_unprivileged(), self._programs / "initdb", "-D", draft, *login, *flags])
        draft.rename(self._data)

    def _run(self, command: list[str | Path]) -> str:
        environment = self.environment() | {"PGPASSWORD": self.password}
        with self.log.open("ab") as log:
            done = subprocess.run(command, env=environment, cwd="/", stdout=subprocess.PIPE, stderr=log)
        if done.returncode:
            raise ApplianceError(f"A Postgres program stopped with code {done.returncode}. Read {self.log}.")
        return done.stdout.decode()


@cache
def _unprivileged() -> tuple[str, ...]:
    """What to put before a command so that it does not run as root, which Postgres refuses.

    It runs as `nobody`, with one capability: the programs and the data may lie in root's own home.
    Containers often lack the capability to read alone, so the wider one is the second choice.
    """
    if os.geteuid() != 0:
        return ()
    for capability in ("dac_read_search", "dac_override"):
        prefix = (
            "setpriv",
            f"--reuid={_NOBODY}",
            f"--regid={_NOBODY}",
            "--clear-groups",
            "--no-new-privs",
            "--securebits=+no_setuid_fixup",
            f"--inh-caps=-all,+{capability}",
            f"--ambient-caps=+{capability}",
        )
        if shutil.which("setpriv") and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
            return prefix
    raise ApplianceError(
        "Postgres does not run as root, and setpriv (from util-linux) cannot switch to another user here. "
        "Run this as an ordinary user."
    )
