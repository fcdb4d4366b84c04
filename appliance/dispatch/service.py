"""The process behind `appliance worker`."""

import contextlib
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from appliance.dispatch import link
from appliance.dispatch.local import ONE_THREAD
from appliance.dispatch.permissions import job_queue
from appliance.schema.errors import BadInput
from appliance.worker.leak_guards import forbid_core_dumps, silence

if TYPE_CHECKING:
    from appliance.dispatch.reporter import Reporter
    from appliance.dispatch.shift import Shift

_LINGER_SECONDS = 1.0
"""Long enough for a job that was sent before the orchestrator heard of the stop."""
_FLUSH_SECONDS = 15.0


def serve(url: str, keys: Sequence[Ed25519PublicKey]) -> int:
    """Take jobs until SIGTERM or SIGINT, and return the exit code. It takes over the whole process."""
    name = link.account(url)
    job_queue(name)
    if sys.platform != "linux":
        raise BadInput("`appliance worker` needs Linux, where it can hold a bundle in memory alone.")
    link.check_account(url)
    os.environ.update(ONE_THREAD)
    for variable in [key for key in os.environ if key.startswith(("CELERY_", "APPLIANCE_BROKER_"))]:
        del os.environ[variable]

    from appliance.dispatch.consumer import consume
    from appliance.dispatch.reporter import Reporter
    from appliance.dispatch.shift import Shift

    shift = Shift(name, keys, _logger(os.dup(2)))
    # Until here the process held no item, and a broken installation could still say what is wrong.
    forbid_core_dumps()
    logging.disable(logging.CRITICAL)
    silence()

    def on_signal(*_: object) -> None:
        if shift.stopping:
            os._exit(1)
        shift.stopping = True
        threading.Thread(target=_wind_down, args=(shift, reporter), daemon=True).start()

    with Reporter(url, shift) as reporter:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, on_signal)
        with contextlib.suppress(Exception):
            consume(url, shift)
    shift.say("Stopped." if shift.stopping else "Stopped by a fault in the queue's consumer.")
    return 0 if shift.stopping else 1


def _wind_down(shift: "Shift", reporter: "Reporter") -> None:
    from appliance.dispatch.consumer import TICK_SECONDS, stop

    shift.say("Stopping once the job in hand is done. A second signal stops at once.")
    shift.reports.put(None)
    busy_at = time.monotonic()
    while time.monotonic() - busy_at < (_LINGER_SECONDS if reporter.flushed else _FLUSH_SECONDS):
        time.sleep(TICK_SECONDS)
        if not shift.idle:
            busy_at = time.monotonic()
    stop()


def _logger(descriptor: int) -> Callable[[str], None]:
    def say(message: str) -> None:
        with contextlib.suppress(OSError):
            os.write(descriptor, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {message}\n".encode())

    return say
