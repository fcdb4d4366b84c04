"""Whose fault a failure may be, and whether its work is tried again."""

from dataclasses import dataclass

from appliance.dispatch.lane import Lane
from appliance.dispatch.placement import Work
from appliance.ollama.client import PASSING
from appliance.schema.failure import Failure
from appliance.schema.job import AnyJob, Job
from appliance.store.locations import is_url

OUTAGE_SECONDS = 600.0
"""How long an object store may be away, on top of the run's patience."""

FINAL = {
    Failure.REJECTED,
    Failure.NO_TOOLS,
    Failure.BUNDLE_DAMAGED,
    Failure.OVER_BUDGET,
    Failure.JUDGE_FAILED,
    Failure.JUDGE_UNSOUND,
    Failure.SCORER_FAILED,
    Failure.BAD_SCORE,
    Failure.PATH_REFUSED,
}
OF_THE_WORKER = {
    Failure.WORKER_CRASHED,
    Failure.WORKER_LOST,
    Failure.SANDBOX_BROKEN,
    Failure.BAD_RESULT,
    Failure.OVERDUE,
}
OF_THE_ENDPOINT = set(Failure) - FINAL - OF_THE_WORKER - {Failure.STORAGE}
OF_THE_SERVER = {*PASSING, Failure.TIMEOUT}
OF_THE_CANDIDATE = {Failure.REJECTED, Failure.NO_TOOLS, Failure.OUT_OF_MEMORY}
"""A search closes the node, and goes on."""

_TRIES = 3
_MOST_WORKERS = 5
"""Work that kills its worker must not go through them all."""
_WAITING_DOES_NOT_HELP = {Failure.OUT_OF_MEMORY, Failure.MODEL_CHANGED}


@dataclass(frozen=True)
class Prospects:
    """Whether there is a sound one on which the work has not failed."""

    worker: bool
    endpoint: bool


def again(lane: Lane, work: Work, job: AnyJob, failure: Failure, prospects: Prospects, now: float) -> bool:
    """Count a failure against the work, and say whether it gets another try."""
    if failure in FINAL:
        return False
    other_worker = prospects.worker and len(work.failed_on) < _MOST_WORKERS
    if failure in OF_THE_WORKER:
        work.mishaps += 1
        return other_worker or (work.mishaps < _TRIES and failure is not Failure.SANDBOX_BROKEN)
    if failure is Failure.STORAGE:
        work.failing_since = None
        if lane.store_away_since is None:
            lane.store_away_since = now
        # Someone is waiting for an import, so that does not sit an outage out.
        remote = isinstance(job, Job) and is_url(job.bundle.location)
        patience = lane.patience + (OUTAGE_SECONDS if remote else 0)
        return other_worker or now - lane.store_away_since < patience
    work.failures += 1
    if work.failing_since is None or work.failing_since < lane.stalled_at:
        work.failing_since = now
    patient = failure not in _WAITING_DOES_NOT_HELP and now - work.failing_since < lane.patience
    return patient or prospects.endpoint or work.failures < _TRIES + len(work.endpoints) - 1


def seconds_allowed(work: Work, job: AnyJob) -> float:
    """A job's deadline. It doubles with each mishap, in case the job is merely long."""
    return float(max(6 * job.timeout, 600) * 2**work.mishaps)
