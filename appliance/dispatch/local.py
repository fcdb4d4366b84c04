"""Workers as child processes of this one."""

import contextlib
import os
import queue
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence

from appliance.dispatch.checking import MAX_RESULT_BYTES
from appliance.dispatch.workers import Advanced, Delivered, Event, Lost, Presence
from appliance.schema.job import AnyJob

# A worker's arithmetic is small, and idle BLAS threads would spin on the cores that Ollama needs.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
# Under `appliance serve` our other settings hold keys. They are all left out, so that no new one is missed.
_SETTINGS = ("APPLIANCE_HOME", "APPLIANCE_CACHE", "APPLIANCE_CONDA_CHANNEL")
_PROGRESS = re.compile(rb"([0-9a-f]{24}) (\d{1,9})\n")


class LocalWorkers:
    """Up to `count` processes. Each starts when it is first needed, and again after it has died."""

    alike = True

    def __init__(self, count: int) -> None:
        self._names = [f"local-{number}" for number in range(1, count + 1)]
        self._children: dict[str, _Child] = {}
        self._notify: Callable[[Event], None] = lambda event: None

    def open(self, notify: Callable[[Event], None]) -> None:
        self._notify = notify
        self._children[self._names[0]] = _Child(self._names[0], notify)

    def names(self) -> Sequence[str]:
        return self._names

    def known(self) -> Mapping[str, Presence]:
        return dict.fromkeys(self._children, "ready")

    def key(self, worker: str) -> str | None:
        return None

    def send(self, worker: str, job: AnyJob) -> None:
        if not (worker in self._children and self._children[worker].take(job)):
            self._children[worker] = _Child(worker, self._notify, job)

    def abort(self, worker: str, job_id: str) -> None:
        if (child := self._children.get(worker)) and child.job_id == job_id:
            child.kill()

    def close(self) -> None:
        for child in self._children.values():
            child.kill()


class _Child:
    def __init__(self, name: str, notify: Callable[[Event], None], job: AnyJob | None = None) -> None:
        self._name, self._notify = name, notify
        self._lock, self._alive = threading.Lock(), True
        self._jobs: queue.SimpleQueue[AnyJob | None] = queue.SimpleQueue()
        self.job_id: str | None = None
        self._process = subprocess.Popen(
            # -P keeps a user's files in the working folder from shadowing our imports.
            [sys.executable, "-P", "-m", "appliance.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_environment(),
            # Ctrl-C is for the run, which then stops its workers.
            process_group=0,
        )
        if job:
            self.take(job)
        # A large job fills the pipe of a process that is still starting, and must not hold up the others.
        threading.Thread(target=self._feed, daemon=True).start()
        threading.Thread(target=self._listen, daemon=True).start()

    def take(self, job: AnyJob) -> bool:
        """False if the process has died."""
        with self._lock:
            if self._alive:
                self.job_id = job.id
                self._jobs.put(job)
            return self._alive

    def kill(self) -> None:
        with self._lock:
            self._alive = False
        self._process.kill()
        self._process.wait()

    def _feed(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            while job := self._jobs.get():
                pipe.write(job.model_dump_json().encode() + b"\n")
                pipe.flush()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            while line := pipe.readline(MAX_RESULT_BYTES + 1):
                if said := _PROGRESS.fullmatch(line):
                    self._notify(Advanced(self._name, said[1].decode(), int(said[2])))
                    continue
                self._notify(Delivered(self._name, line))
                if len(line) > MAX_RESULT_BYTES:
                    break
        self.kill()
        self._jobs.put(None)
        if self.job_id:
            self._notify(Lost(self._name, self.job_id))


def _environment() -> dict[str, str]:
    kept = (
        name for name in os.environ if name in _SETTINGS or not name.startswith(("APPLIANCE_", "MLFLOW_"))
    )
    return {name: os.environ[name] for name in kept} | ONE_THREAD
