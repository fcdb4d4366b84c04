"""Finding the user's Ollama, or running one of our own."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
from pydantic import TypeAdapter, ValidationError

from appliance.ollama.tokens import authorization
from appliance.schema.candidate import Endpoint
from appliance.schema.errors import ApplianceError, BadInput
from appliance.settings import settings
from appliance.system.home import cache
from appliance.system.http import direct_client
from appliance.system.programs import program
from appliance.system.tether import tethered

# On Linux the solver would otherwise be free to pick a CUDA build of several gigabytes.
_CONDA_SPEC = "ollama 0.24.* cpu*" if sys.platform == "linux" else "ollama 0.24.*"
_DEFAULT_PORT = 11434
_START_SECONDS = 120
_STOP_SECONDS = 5

# The only settings of the user's that reach our server. Others could log prompts or open it to web pages.
_TUNING = {
    "OLLAMA_FLASH_ATTENTION",
    "OLLAMA_KEEP_ALIVE",
    "OLLAMA_KV_CACHE_TYPE",
    "OLLAMA_LOAD_TIMEOUT",
    "OLLAMA_MAX_LOADED_MODELS",
    "OLLAMA_NUM_PARALLEL",
}


def local_endpoint() -> str:
    """Where Ollama's own command line would look: OLLAMA_HOST, or the default port."""
    setting = settings().ollama_host.strip("\"'")
    address = f"[{setting}]" if setting in ("::", "::1") else setting
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        usual = {"": _DEFAULT_PORT, "http": 80, "https": 443}[parts.scheme]
        port = parts.port or usual
    except (ValueError, KeyError):
        raise BadInput(f'OLLAMA_HOST is "{setting}", which is no address. Write HOST:PORT.') from None
    host = parts.hostname or "127.0.0.1"
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme or 'http'}://{host}:{port}{parts.path.rstrip('/')}"


def running_ollama() -> str | None:
    """The URL of the user's Ollama, if one answers there."""
    endpoint = local_endpoint()
    return endpoint if _answers(endpoint) else None


@contextmanager
def own_ollama(
    port: int | None = None, log: Path | None = None, say: Callable[[str], None] = lambda _: None
) -> Iterator[str]:
    """The URL of an Ollama on loopback, which ends with the block or with this process.

    Its models stay in the cache folder for the next one. It has no cloud, and it logs no prompt.
    """
    with _started(port, log, say) as (endpoint, _):
        yield endpoint


@contextmanager
def any_ollama(endpoint: str | None = None, say: Callable[[str], None] = lambda _: None) -> Iterator[str]:
    """`endpoint` if given, else the user's Ollama, else our own for the length of the block."""
    if found := checked_endpoint(endpoint, "--endpoint") if endpoint is not None else running_ollama():
        yield found
        return
    say(f"No Ollama answers at {local_endpoint()}, so the appliance starts its own for this command.")
    with own_ollama(say=say) as own:
        yield own


def serve(port: int, say: Callable[[str], None]) -> None:
    """Run our own Ollama until this process is interrupted."""
    with _started(port, None, say) as (endpoint, process):
        say(f"Ollama is at {endpoint}, with its models in {_folder() / 'models'}. Ctrl-C stops it.")
        code = process.wait()
    raise ApplianceError(f"Ollama stopped with exit code {code}. Its log is in {_folder() / 'logs'}.")


@contextmanager
def _started(
    port: int | None, log: Path | None, say: Callable[[str], None]
) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    binary = program("ollama", _CONDA_SPEC, say)
    address = f"127.0.0.1:{_free_port(port)}"
    endpoint = f"http://{address}"
    log = log or _new_log()
    log.parent.mkdir(parents=True, exist_ok=True)
    with tethered([binary, "serve"], _environment(address), log) as process:
        try:
            _await_start(process, endpoint, log)
            yield endpoint, process
        finally:
            _stop(process)


def checked_endpoint(endpoint: str, flag: str) -> str:
    try:
        return TypeAdapter(Endpoint).validate_python(endpoint)
    except ValidationError as error:
        raise BadInput(f"Cannot use that {flag}: {error.errors()[0]['ctx']['error']}.") from None


def _folder() -> Path:
    return cache() / "ollama"


def _new_log() -> Path:
    folder = _folder() / "logs"
    for old in sorted(folder.glob("*.log"))[:-9]:
        old.unlink(missing_ok=True)
    return folder / f"{time.strftime('%Y%m%dT%H%M%S')}-{os.getpid()}.log"


def _environment(address: str) -> dict[str, str]:
    _folder().mkdir(parents=True, exist_ok=True)
    kept = {key: value for key, value in os.environ.items() if key in _TUNING or key[:7] != "OLLAMA_"}
    return kept | {
        # Ollama writes a key pair under HOME, whatever OLLAMA_MODELS says.
        "HOME": str(_folder()),
        "OLLAMA_HOST": address,
        "OLLAMA_MODELS": str(_folder() / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }


def _free_port(wanted: int | None) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted or 0))
        except OSError as error:
            raise BadInput(
                f"Cannot listen on port {wanted}: {error.strerror}. "
                "If an Ollama is there, use it. Otherwise choose another --port."
            ) from None
        return int(probe.getsockname()[1])


def _answers(endpoint: str) -> bool:
    try:
        with direct_client(endpoint, 3, authorization(endpoint)) as client:
            response = client.get("/api/version")
        if response.status_code in (401, 403):
            # The user's server is there, behind a proxy. Starting our own would hide that it wants a token.
            return True
        reply = response.json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError):
        return False
    return isinstance(reply, dict) and "version" in reply


def _await_start(process: subprocess.Popen[bytes], endpoint: str, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not _answers(endpoint):
        if process.poll() is not None:
            raise ApplianceError(f"Ollama stopped with exit code {process.returncode}. Read {log}.")
        if time.monotonic() > deadline:
            raise ApplianceError(f"Ollama did not answer within {_START_SECONDS} s. Read {log}.")
        time.sleep(0.05)


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(_STOP_SECONDS)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
