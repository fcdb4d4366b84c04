"""A job in, a signed result out. No exception, and so no text, gets past this module."""

import base64
import threading
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import appliance
from appliance.ollama.client import Allowance, Client
from appliance.ollama.pinning import at_any, confirm, with_texts
from appliance.sandbox.box import SandboxBroken
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import AnyJob, ImportJob, Job, JobResult, Pin, SignedResult
from appliance.schema.signing import IN_TOTO, sign
from appliance.schema.tally import Tally
from appliance.tasks.judging import JudgeFailed
from appliance.worker.answering import Bench, Done
from appliance.worker.counting import tallies
from appliance.worker.grading import arms, try_judge
from appliance.worker.outputs import store_outputs
from appliance.worker.pace import Pace
from appliance.worker.reflecting import reflect
from appliance.worker.retrieval import Corpora
from appliance.worker.rooms import Rooms
from appliance.worker.transfer import BundleCache

_PACKAGE = Path(appliance.__file__).parent


class Worker:
    """Runs one job at a time. Its signing key is made here and never leaves memory."""

    def __init__(self) -> None:
        self._key = Ed25519PrivateKey.generate()
        self.public_key = base64.b64encode(self._key.public_key().public_bytes_raw()).decode()
        self._bundles = BundleCache()
        self._corpora = Corpora(self._bundles)
        self._rooms, self._paces = Rooms(), dict[str, Pace]()
        self._lock = threading.Lock()
        self.progress = ("", 0)
        """The latest job's id, and how many of its items are answered. Any thread may read it."""

    def run(self, job: AnyJob) -> SignedResult:
        allowance = Allowance(job.allowance)
        try:
            result = self.bring_in(job) if isinstance(job, ImportJob) else self._tallied(job, allowance)
        except Failed as error:
            result = JobResult(id=job.id, failure=error.failure, place=error.place)
        except Exception as error:
            result = JobResult(id=job.id, failure=Failure.WORKER_CRASHED, place=place_of(error))
        result = result.model_copy(update={"requests": allowance.spent, "unserved": allowance.unserved})
        signature = sign(result.statement(), IN_TOTO, self._key).signatures[0].sig
        return SignedResult(result=result, key=self.public_key, signature=signature)

    def bring_in(self, job: ImportJob) -> JobResult:
        from appliance.worker.importing import build

        return JobResult(id=job.id, files={"outcome": build(job)})

    def _tallied(self, job: Job, allowance: Allowance) -> JobResult:
        manifest = job.bundle.manifest
        if job.controls:
            self.with_bench(job, try_judge, allowance)
            blank = (0.0,) * len(manifest.metrics)
            return JobResult(
                id=job.id, tallies=tuple(Tally(manifest.blocks.rows(b), 1, blank) for b in job.blocks)
            )
        if job.rewrite:
            return JobResult(id=job.id, files=dict(self.with_bench(job, reflect, allowance).items()))
        done = self.with_bench(job, arms, allowance)
        by_block = tallies(done, manifest, judged=job.judge is not None)
        return JobResult(
            id=job.id,
            tallies=tuple(by_block[block] for block in job.blocks),
            left_out=self._corpora.left_out(job),
            files={} if job.rivals else dict(store_outputs(job, done[0].answers).items()),
        )

    def with_bench(
        self, job: Job, work: Callable[[Job, Bench], Done], allowance: Allowance | None = None
    ) -> Done:
        """Do the work with the job's models, once they are confirmed. What it gives may hold text."""
        models = [
            job.model,
            job.embedder,
            job.judge,
            job.rewrite.model if job.rewrite else None,
            *(m for one in job.rivals for m in (one.model, one.embedder)),
        ]
        self.progress = (job.id, 0)

        def answered() -> None:
            with self._lock:
                self.progress = (job.id, self.progress[1] + 1)

        with ExitStack() as stack:

            def confirmed(model: Pin, endpoint: str) -> Client:
                client = stack.enter_context(Client(endpoint, job.timeout, allowance, job.grant))
                confirm(client, model)
                return client

            # Before, so that no item goes to another model. After, so that no tally comes from one.
            clients = {
                m: at_any(job.endpoints_of(m), partial(confirmed, m)) for m in dict.fromkeys(models) if m
            }
            whole = {model: with_texts(client, model) for model, client in clients.items()}
            rivals = tuple(rival.model_copy(update={"model": whole[rival.model]}) for rival in job.rivals)
            pins = {"model": whole[job.model], "judge": job.judge and whole[job.judge], "rivals": rivals}
            clients |= {whole[model]: client for model, client in clients.items()}
            bench = Bench(
                clients.__getitem__, self._bundles, self._corpora, self._rooms, answered, self._paces
            )
            try:
                done = work(job.model_copy(update=pins), bench)
            except JudgeFailed:
                raise Failed(Failure.JUDGE_FAILED) from None
            except SandboxBroken:
                raise Failed(Failure.SANDBOX_BROKEN) from None
            for model in whole:
                confirm(clients[model], model)
        return done


def place_of(error: Exception) -> str | None:
    """The innermost line of our own code. The exception's message may quote an item, so it is dropped."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        path = Path(frame.f_code.co_filename)
        if path.is_relative_to(_PACKAGE):
            return f"{path.relative_to(_PACKAGE)}:{line}"
    return None
