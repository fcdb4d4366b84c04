"""One life of a cluster's worker: which orders it takes, and what it has to report. It knows no broker."""

import base64
import queue
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from appliance.dispatch.messages import Announcement, Order, unsealed
from appliance.ollama.client import Allowance
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import AnyJob, ImportJob, Job, JobResult
from appliance.store.locations import is_url
from appliance.worker.answering import Bench, Done
from appliance.worker.worker import Worker

_REMEMBERED = 100_000
"""Job ids, so that one delivered again is not run again."""
_REFUSALS = {
    "forged": "no key of --key signed it",
    "unreadable": "it comes from another version of the appliance",
    "misaddressed": "it is for another worker, or for this one before its restart",
    "expired": "it has expired. If that keeps happening, check this machine's clock",
}


class Shift:
    """`admit` and `run` are called from a thread each. `say` hears only our own wording."""

    def __init__(self, name: str, keys: Sequence[Ed25519PublicKey], say: Callable[[str], None]) -> None:
        self.name, self._keys, self.say = name, keys, say
        self._worker, self._own = _Guarded(), X25519PrivateKey.generate()
        self._lock = threading.Lock()
        self._open: dict[str, tuple[AnyJob, threading.Event]] = {}
        self._seen: OrderedDict[str, None] = OrderedDict()
        self.reports: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        """Results. None asks for an announcement."""
        self.consuming = self.stopping = False

    @property
    def idle(self) -> bool:
        return not self._open

    def announcement(self) -> Announcement:
        with self._lock:
            job_id, (begun, answered) = next(reversed(self._open), None), self._worker.progress
            return Announcement(
                key=self._worker.public_key,
                recipient=base64.b64encode(self._own.public_key().public_bytes_raw()).decode(),
                state="stopping" if self.stopping else "ready" if self.consuming else "connecting",
                job_id=job_id,
                answered=answered if begun == job_id else 0,
            )

    def admit(self, body: bytes | str) -> Order | None:
        """The order, or None if it is refused. Only one with a job is left to `run`."""
        order = unsealed(body, self._keys, self._own)
        if isinstance(order, str):
            return self._refuse(order)
        if (order.worker, order.key) != (self.name, self._worker.public_key):
            return self._refuse("misaddressed")
        with self._lock:
            if order.job is None:
                if order.job_id in self._open:
                    self._open[order.job_id][1].set()
            elif order.job_id not in self._seen:
                if time.time() > order.expires_at:
                    return self._refuse("expired")
                # A worker is given one job at a time, so any earlier one has been given up.
                for _, abandoned in self._open.values():
                    abandoned.set()
                self._open[order.job_id], self._seen[order.job_id] = (order.job, threading.Event()), None
                if len(self._seen) > _REMEMBERED:
                    self._seen.popitem(last=False)
        return order

    def run(self, job_id: str) -> None:
        """Does nothing for a job that has been run already."""
        if job_id not in self._open:
            return
        job, self._worker.abandoned = self._open[job_id]
        try:
            signed = self._worker.run(job)
        finally:
            # First, so that no announcement that follows the result still names the job.
            with self._lock:
                del self._open[job_id]
        self.reports.put(signed.model_dump_json(exclude_defaults=True).encode())
        result = signed.result
        if not result.failure:
            ending = "done"
        elif self._worker.abandoned.is_set():
            ending = "stopped"
        else:
            ending = f"failed ({result.failure}{f' at {result.place}' if result.place else ''})"
        what = (
            f"{len(job.blocks)} blocks, {result.requests} requests" if isinstance(job, Job) else "an import"
        )
        self.say(f"Job {job_id} {ending}: {what}.")

    def _refuse(self, reason: str) -> Order | None:
        self.say(f"Refused a job as {reason}: {_REFUSALS[reason]}.")
        return None


class _Guarded(Worker):
    """It reads and writes no path, and sends no further request once its job is abandoned."""

    def __init__(self) -> None:
        super().__init__()
        self.abandoned = threading.Event()

    def with_bench(
        self, job: Job, work: Callable[[Job, Bench], Done], allowance: Allowance | None = None
    ) -> Done:
        bundles = (job.bundle, *job.corpora.values(), *job.unseen)
        kept = (place for vectors in job.vectors.values() for place in (vectors.read, vectors.write) if place)
        if not all(map(is_url, (*(bundle.location for bundle in bundles), *job.uploads.values(), *kept))):
            raise Failed(Failure.PATH_REFUSED)
        return super().with_bench(job, work, _Revocable(allowance or Allowance(), self.abandoned))

    def bring_in(self, job: ImportJob) -> JobResult:
        if not all(map(is_url, (job.source, *job.uploads.values()))):
            raise Failed(Failure.PATH_REFUSED)
        return super().bring_in(job)


class _Revocable(Allowance):
    def __init__(self, counted: Allowance, revoked: threading.Event) -> None:
        super().__init__()
        self._counted, self._revoked = counted, revoked

    def take(self) -> None:
        if self._revoked.is_set():
            raise Failed(Failure.WORKER_LOST)
        self._counted.take()

    def give_back(self, sent: bool = False) -> None:
        self._counted.give_back(sent)
