"""A server's runs: a thread for each, on one shared dispatcher.

The records are the only queue. Whatever is marked as running and has no thread gets one, so a new run, a
restart and the end of an outage are all handled alike.
"""

import logging
import threading
import time
import traceback
from contextlib import suppress
from datetime import UTC, datetime

from appliance.dispatch.dispatcher import Dispatcher
from appliance.governance import retention
from appliance.governance.upkeep import keep_up
from appliance.runs import lifecycle, records
from appliance.runs.lifecycle import Suspended
from appliance.runs.publish.tracking import track_pending
from appliance.schema.errors import ApplianceError, explained
from appliance.store import run_rows
from appliance.store.outages import is_outage
from appliance.store.store import Store

_LOOK_SECONDS = 2
_TRACK_SECONDS = 30
_UPKEEP_SECONDS = 60
_STOP_SECONDS = 15

_log = logging.getLogger(__name__)


def probe(store: Store) -> None:
    """Raise an outage unless the database and the object store both answer."""
    run_rows.cancel_asked(store, "")
    store.objects.get("probe")


def log_fault(what: str, error: BaseException) -> None:
    """The type and the place. The message is left out: a library may quote a request or a password."""
    _log.error("%s: %s\n%s", what, type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))


class Supervisor:
    def __init__(self, store: Store, dispatcher: Dispatcher) -> None:
        self._store, self._dispatcher = store, dispatcher
        self._threads: dict[str, threading.Thread] = {}
        self._stopping, self._look, self._track = threading.Event(), threading.Event(), threading.Event()
        self._keeper = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> "Supervisor":
        self._keep_up()
        for run_id in run_rows.ids(self._store, "running"):
            with records.claimed(self._store, run_id, wait=0) as free:
                if free:
                    records.set_supervised(self._store, run_id, True)
        self._keeper.start()
        threading.Thread(target=self._keep_tracking, daemon=True).start()
        threading.Thread(target=self._keep_tidy, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """Runs stop where they are, still marked as running."""
        for event in (self._stopping, self._look, self._track):
            event.set()
        deadline = time.monotonic() + _STOP_SECONDS
        self._keeper.join(_STOP_SECONDS)
        for thread in list(self._threads.values()):
            thread.join(max(0.0, deadline - time.monotonic()))

    def wake(self) -> None:
        """Look for runs now, not at the next tick."""
        self._look.set()

    def _keep(self) -> None:
        away = False
        while not self._stopping.is_set():
            self._look.clear()
            try:
                self._start_missing()
                away = False
            except Exception as error:
                if not is_outage(error):
                    log_fault("Looking for runs failed", error)
                elif not away:
                    away = True
                    _log.warning("The database or the object store is away. Runs wait for it.")
            self._look.wait(_LOOK_SECONDS)

    def _start_missing(self) -> None:
        self._threads = {run_id: thread for run_id, thread in self._threads.items() if thread.is_alive()}
        for run_id in run_rows.ids(self._store, "running"):
            if run_id not in self._threads and records.supervision(self._store, run_id).exists():
                probe(self._store)
                thread = threading.Thread(target=self._carry, args=(run_id,), daemon=True)
                thread.start()
                self._threads[run_id] = thread

    def _carry(self, run_id: str) -> None:
        _log.info("Taking up %s.", run_id)
        try:
            lifecycle.take_up(self._store, self._dispatcher, run_id, self._watch, self._passing)
        except Exception as error:
            if self._passing(error):
                _log.info("%s is suspended, and will be taken up again.", run_id)
            else:
                self._fail(run_id, error)
        self._track.set()

    def _fail(self, run_id: str, error: Exception) -> None:
        expected = explained(error) if isinstance(error, ApplianceError | OSError) else None
        if not expected:
            log_fault(f"{run_id} hit a fault", error)
        # If even this cannot be written, the run is still marked as running and comes round again.
        with suppress(Exception):
            if run_id in run_rows.ids(self._store, "running"):
                message = expected or "The run hit a fault in the appliance."
                run_rows.update(self._store, run_id, status="failed", error=message)

    def _watch(self, _: object) -> None:
        if self._stopping.is_set():
            raise Suspended

    def _passing(self, error: Exception) -> bool:
        if isinstance(error, Suspended) or self._stopping.is_set() or is_outage(error):
            return True
        # A worker that cannot reach the object store reports a failed job, not an outage.
        try:
            probe(self._store)
        except Exception as other:
            return is_outage(other)
        return False

    def _keep_up(self) -> None:
        for message in keep_up(self._store, datetime.now(UTC)):
            _log.warning(message)

    def _keep_tidy(self) -> None:
        while not self._stopping.wait(_UPKEEP_SECONDS):
            try:
                self._keep_up()
                retention.sweep_uploads(self._store, datetime.now(UTC))
                retention.reach_copies(self._store)
            except Exception as error:
                _log.warning(
                    "A deletion is delayed (%s). See `appliance evalset expire`.", type(error).__name__
                )

    def _keep_tracking(self) -> None:
        while not self._stopping.is_set():
            self._track.clear()
            try:
                track_pending(self._store)
            except Exception as error:
                _log.warning("Tracking in MLflow is delayed (%s).", type(error).__name__)
            self._track.wait(_TRACK_SECONDS)
