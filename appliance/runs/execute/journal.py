"""A running run's clock, progress and logs. All that is written here is the appliance's own wording."""

import contextlib
import time
from collections.abc import Callable
from datetime import UTC, datetime

from appliance.evalsets import catalog
from appliance.schema.plan import Plan
from appliance.schema.run import Progress, Run
from appliance.schema.tree import Tree
from appliance.store import memo_rows, run_files, run_rows, tally_rows
from appliance.store.store import Store

Watcher = Callable[[Progress | str], None]
"""Hears of progress, and of messages for the user."""

GROWING_TREE = "growing-tree/"
"""The memos that hold unfinished runs' trees, for people to look at. No search reads one."""

_UNSERVED = "unserved/"
_BEAT_SECONDS = 0.5


class Cancelled(Exception):
    """Someone has asked the run to stop."""


def withdrawal(store: Store, plan: Plan) -> str | None:
    """Why a run cannot go on, if one of its bundles has been withdrawn or has expired."""
    for manifest in plan.bundles:
        if stone := catalog.tombstone(store.bundles, manifest):
            return f"{manifest.ref} was deleted by {stone.by}: {stone.reason.rstrip('.')}."
    return None


class Journal:
    def __init__(self, store: Store, run: Run, watcher: Watcher) -> None:
        self._store, self._run, self._watcher = store, run, watcher
        self._started = time.monotonic() - run.progress.seconds
        self._beaten = 0.0
        self._first_result: tuple[float, int] | None = None
        self._stage = "starting"
        self._draw: Callable[[], Tree] | None = None
        self._warnings: list[str] = []
        self._done_before = 0
        self.done = 0
        self.under_way = 0
        """Requests that jobs have had answered, and not yet handed in."""
        self.requests = tally_rows.requests_spent(store, run.id)
        self._unserved = int(memo_rows.recall(store, _UNSERVED + run.id) or 0)
        self.notices = list(run.plan.notices)
        store.run_folder(run.id).mkdir(parents=True, exist_ok=True)
        (store.run_folder(run.id) / "stderr.log").touch()

    def seconds_left(self) -> float | None:
        minutes = self._run.plan.spec.resources.time_budget_minutes
        return None if minutes is None else minutes * 60 - (time.monotonic() - self._started)

    def requests_left(self) -> int | None:
        cap = self._run.plan.spec.resources.max_requests
        return None if cap is None else cap - self.requests + self._unserved

    def refund(self, requests: int) -> None:
        """Requests that failed on the server's side do not count towards the cap."""
        if requests:
            self._unserved += requests
            memo_rows.replace(self._store, _UNSERVED + self._run.id, str(self._unserved))

    def enter(self, stage: str) -> None:
        if stage != self._stage:
            self._stage = stage
            self.log(f"Stage: {stage}")

    def sketch(self, draw: Callable[[], Tree]) -> None:
        """The tree has changed. It is drawn at the next beat, so quick rounds cost nothing."""
        self._draw = draw

    def sent(self, requests: int) -> None:
        self.requests += requests
        # The pace is taken from the first result on, which leaves out the loading of the model.
        self._first_result = self._first_result or (time.monotonic(), self.requests)

    def log(self, message: str) -> None:
        self._append("stdout.log", message)

    def warn(self, message: str) -> None:
        self._append("stderr.log", message)
        self._warnings = list(dict.fromkeys([*self._warnings, message]))[-3:]
        self._done_before = self.done + self.under_way
        self._watcher(message)

    def fail(self, message: str) -> None:
        # The failure may be a full disk, and the record of the run matters more than its log.
        with contextlib.suppress(OSError):
            self._append("stderr.log", message)

    def notice(self, message: str) -> None:
        """Something that a reader of the report should know."""
        if message not in self.notices:
            self.notices.append(message)
            self.log(message)

    def beat(self) -> None:
        """Publish the progress now and then, and raise `Cancelled` if the run is to stop."""
        if withdrawal(self._store, self._run.plan):
            raise Cancelled
        if time.monotonic() - self._beaten >= _BEAT_SECONDS:
            self._beaten = time.monotonic()
            progress = self.progress()
            run_rows.update(self._store, self._run.id, progress=progress)
            if self._draw:
                memo_rows.replace(self._store, GROWING_TREE + self._run.id, self._draw().model_dump_json())
                self._draw = None
            self._watcher(progress)
            if run_rows.cancel_asked(self._store, self._run.id):
                raise Cancelled

    def progress(self) -> Progress:
        now, planned, left = time.monotonic(), self._run.plan.requests, None
        done, requests = self.done + self.under_way, self.requests + self.under_way
        self._warnings, self._done_before = self._warnings * (done <= self._done_before), done
        if self._first_result and requests > self._first_result[1]:
            pace = (now - self._first_result[0]) / (requests - self._first_result[1])
            left = max(0.0, min(pace * (planned - done), self.seconds_left() or float("inf")))
        return Progress(
            stage=self._stage,
            done=done,
            planned=planned,
            requests=self.requests,
            seconds=now - self._started,
            seconds_left=left,
            warnings=tuple(self._warnings),
        )

    def _append(self, name: str, message: str) -> None:
        if run_files.is_sealed(self._store, self._run.id):
            return
        with (self._store.run_folder(self._run.id) / name).open("a", encoding="utf-8") as file:
            file.write(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {message}\n")
