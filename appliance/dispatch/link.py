"""A connection to RabbitMQ that has a thread of its own, and comes back by itself."""

import contextlib
import importlib.util
import ssl
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urlsplit

from appliance.schema.errors import BadInput
from appliance.system.extras import missing_extra

HEARTBEAT_SECONDS = 30
_PAUSE = 0.5
_TIMEOUT = 10


def account(url: str) -> str:
    """The user name in a broker's URL. Raises `BadInput` unless the URL can be used here."""
    if importlib.util.find_spec("celery") is None:
        raise missing_extra("cluster", "A broker")
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("amqp", "amqps") and parts.hostname and parts.port != 0 and parts.password:
            return unquote(parts.username or "")
    raise BadInput("APPLIANCE_BROKER_URL must have the form amqp://NAME:PASSWORD@HOST:5672/, or amqps://.")


def tls(url: str) -> dict[str, Any] | None:
    """Kombu checks no certificate unless it is told to."""
    parts = urlsplit(url)
    if parts.scheme != "amqps":
        return None
    return {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": parts.hostname}


def connection(url: str, *, confirm: bool = False) -> Any:
    import kombu

    options = {"confirm_publish": confirm, "read_timeout": _TIMEOUT, "write_timeout": _TIMEOUT}
    return kombu.Connection(
        url, ssl=tls(url), heartbeat=HEARTBEAT_SECONDS, connect_timeout=_TIMEOUT, transport_options=options
    )


def refuses(error: Exception) -> bool:
    """Whether the broker is there, and turns the account away."""
    from amqp.exceptions import AccessRefused, NotAllowed

    return isinstance(error, AccessRefused | NotAllowed)


def trouble(error: Exception) -> str:
    """Why a connection failed, in words that hold nothing of its URL."""
    from amqp.exceptions import NotFound, PreconditionFailed

    if refuses(error):
        return "The broker refuses this account. Check APPLIANCE_BROKER_URL and the account's permissions."
    if isinstance(error, ssl.SSLCertVerificationError):
        return "The broker's certificate is not trusted for that name. Check the URL, or set SSL_CERT_FILE."
    if isinstance(error, NotFound):
        return "Waiting for the orchestrator to set up the broker."
    if isinstance(error, PreconditionFailed):
        return "The broker has one of our queues or exchanges with other settings. Delete it there."
    return "The broker cannot be reached. Trying again."


def check_account(url: str) -> None:
    """Raise `BadInput` if the broker refuses the account. One that is away will be waited for."""
    try:
        with connection(url) as trial:
            trial.ensure_connection(max_retries=0, reraise_as_library_errors=False)
    except Exception as error:
        if refuses(error):
            raise BadInput(
                f'The broker refuses the account "{account(url)}". '
                "Check the password and the virtual host in APPLIANCE_BROKER_URL."
            ) from None


class Link:
    """Calls `begin` on each new connection, then `step` over and over, and `broken` when it has failed.

    `step` must return within about a second, so that heartbeats flow.
    """

    def __init__(
        self,
        url: str,
        begin: Callable[[Any], None],
        step: Callable[[Any], None],
        broken: Callable[[Exception], None],
        *,
        confirm: bool = False,
    ) -> None:
        self._url, self._confirm = url, confirm
        self._begin, self._step, self._broken = begin, step, broken
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_up, daemon=True)

    def open(self) -> None:
        # Kombu swaps its own module while it is imported, and a second thread would get the empty one.
        importlib.import_module("kombu")
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_TIMEOUT)

    def _keep_up(self) -> None:
        while not self._closing.is_set():
            line: Any = None
            try:
                line = connection(self._url, confirm=self._confirm)
                self._use(line)
                line.release()
            except Exception as error:
                self._broken(error)
                with contextlib.suppress(Exception):
                    line.collect(socket_timeout=1)
                self._closing.wait(_PAUSE)

    def _use(self, line: Any) -> None:
        line.ensure_connection(max_retries=0, reraise_as_library_errors=False)
        self._begin(line)
        beaten = time.monotonic()
        while not self._closing.is_set():
            self._step(line)
            if time.monotonic() - beaten >= 0.5:
                beaten = time.monotonic()
                listen(line, 0.001)
                line.heartbeat_check()


def listen(line: Any, seconds: float) -> None:
    """Handle the broker's next message, if one comes in time."""
    with contextlib.suppress(TimeoutError):
        line.drain_events(timeout=seconds)
