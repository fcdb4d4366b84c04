"""The dispatcher with workers that the test plays, on a clock that the test moves."""

import threading
from collections import Counter
from contextlib import ExitStack

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.dispatch import dispatcher as module
from appliance.dispatch.dispatcher import Dispatcher
from appliance.dispatch.lane import NO_WORKER, Lane
from appliance.dispatch.placement import Work
from appliance.dispatch.workers import Delivered, Lost
from appliance.schema.failure import Failure
from appliance.schema.tally import Incident
from appliance.server.staffing import dispatcher_on
from support import jobs

KEY = Ed25519PrivateKey.generate()
SILENCE = "silence"


class Marker(threading.Event):
    """An event about no worker, which shows when the dispatcher has come to it."""

    @property
    def worker(self):
        self.set()


class World:
    """Stands in for `Workers`. `fate(worker, job)` gives a job's failure, and `seconds(job)` its length."""

    alike = False

    def __init__(self, bundle):
        self.bundle = bundle.model_copy(update={"location": "http://127.0.0.1:1/bundle"})
        self.present, self.now = ["w1", "w2", "w3"], 0.0
        self.fate, self.seconds = lambda worker, job: None, lambda job: 1
        self.sent, self.held, self.aborted, self.loads = [], {}, [], []
        self.dispatcher, self.stack = Dispatcher(self, clock=lambda: self.now), ExitStack()

    def open(self, notify):
        self.notify = notify

    def close(self):
        pass

    def names(self):
        return self.present

    def known(self):
        return dict.fromkeys(self.present, "ready")

    def key(self, worker):
        return jobs.public(KEY)

    def send(self, worker, job):
        self.sent.append((worker, job))
        self.held[worker] = (job, self.now + self.seconds(job))
        self.loads.append(Counter(job.endpoint for job, _ in self.held.values()))

    def abort(self, worker, job_id):
        self.aborted.append(job_id)

    def run(self, count, endpoints="a", model="m", parallel=8, patience=30, mint=None, **options):
        def minted(endpoint, allowance):
            return jobs.job(self.bundle, endpoint, allowance=allowance, grant=model)

        lane = Lane(parallel, patience, **options)
        lane.jobs, lane.ended, lane.errors = count, [], []
        work = [Work(model, model, list(endpoints), 5, mint or minted) for _ in range(count)]
        self.stack.enter_context(self.dispatcher.running(lane, work))
        self.settle()
        return lane

    def settle(self):
        """Wait until the dispatcher has acted on all that has happened."""
        self.notify(marker := Marker())
        assert marker.wait(60)
        self.dispatcher.statistics()

    def wait(self, seconds, step=0.25):
        for _ in range(int(seconds / step)):
            self.now += step
            for worker, (job, due) in list(self.held.items()):
                if due <= self.now and (fate := self.fate(worker, job)) != SILENCE:
                    del self.held[worker]
                    lost = fate is Failure.WORKER_LOST
                    self.notify(
                        Lost(worker, job.id) if lost else Delivered(worker, jobs.signed(KEY, job, fate))
                    )
                    self.settle()
            self.settle()

    def finish(self, lane, step=0.25):
        """The failures that were final."""
        for _ in range(5000):
            while not lane.outcomes.empty():
                if isinstance(outcome := lane.outcomes.get(), Exception):
                    raise outcome
                if not outcome.retrying:
                    lane.ended.append(outcome.failure)
            if len(lane.ended) == lane.jobs or any(lane.ended):
                return [failure for failure in lane.ended if failure]
            self.wait(step, step)
        pytest.fail("the run stalled")

    def jobs_by(self, what):
        return Counter(worker if what == "worker" else getattr(job, what) for worker, job in self.sent)


@pytest.fixture
def world(words, monkeypatch):
    monkeypatch.setattr(module, "_TICK", 60)
    world = World(words)
    with world.dispatcher, world.stack:
        yield world


def test_an_endpoint_gets_as_many_jobs_at_once_as_it_has_slots(world):
    world.present = [f"w{n}" for n in range(8)]
    assert not world.finish(world.run(20, "ab", slots={"a": 3}))
    assert [max(load[name] for load in world.loads) for name in "ab"] == [3, 1]
    assert len(world.sent) == 20


def test_a_run_has_no_more_workers_than_it_allows(world):
    assert not world.finish(world.run(12, "abc", parallel=2))
    assert max(load.total() for load in world.loads) == 2


def test_a_slow_endpoint_adds_its_rate_and_does_not_hold_up_the_end(world):
    world.seconds = lambda job: 4 if job.endpoint == "c" else 1
    assert not world.finish(world.run(36, "abc"))
    assert world.now == 36 / 2.25


def test_runs_share_one_endpoint_by_time_whatever_their_jobs_lengths(world):
    world.seconds = lambda job: {"long": 4, "short": 1}[job.grant]
    world.run(100, model="long")
    world.run(400, model="short")
    world.wait(200, 1)
    jobs = world.jobs_by("grant")
    assert abs(4 * jobs["long"] - jobs["short"]) <= 15
    models = [job.grant for _, job in world.sent]
    assert sum(map(str.__ne__, models, models[1:])) <= 10


def test_a_late_run_gets_its_share_and_each_keeps_its_endpoint(world):
    world.run(100, "ab", model="first")
    world.wait(10)
    world.run(100, "ab", model="second")
    world.wait(2)
    world.sent.clear()
    world.wait(20)
    assert sorted(Counter((job.grant, job.endpoint) for _, job in world.sent).values()) == [20, 20]


@pytest.mark.parametrize("patience", [0, 30])
def test_work_fails_over_from_a_dead_endpoint_however_long_the_other_is_busy(world, patience):
    world.seconds = lambda job: 0 if job.endpoint == "a" else 60
    world.fate = lambda worker, job: Failure.UNREACHABLE if job.endpoint == "a" else None
    assert not world.finish(world.run(3, "ab", patience=patience), step=1)


def test_a_run_fails_once_its_only_endpoint_has_outlasted_its_patience(world):
    world.fate = lambda worker, job: Failure.UNREACHABLE
    assert world.finish(world.run(1)) == [Failure.UNREACHABLE]
    assert 30 <= world.now <= 45


@pytest.mark.parametrize(
    "failure",
    [
        Failure.WORKER_CRASHED,
        Failure.WORKER_LOST,
        Failure.STORAGE,
        Failure.SANDBOX_BROKEN,
        Failure.UNREACHABLE,
    ],
)
def test_a_failing_worker_is_rested_while_the_others_finish_the_run(world, failure):
    world.present = ["w1", "w2"]
    world.fate = lambda worker, job: failure if worker == "w1" else None
    world.seconds = lambda job: 0.25 if "w2" in world.held else 1
    assert not world.finish(world.run(40, "ab", patience=0))
    assert world.jobs_by("worker")["w1"] <= 9
    assert world.dispatcher.workers()[0].last_failure is failure


def test_a_workers_failure_does_not_rest_the_endpoint(world):
    world.fate = lambda worker, job: Failure.WORKER_LOST if len(world.sent) == 1 else None
    assert not world.finish(world.run(1))
    assert world.now == 2


@pytest.mark.parametrize(("alike", "tries"), [(False, 5), (True, 3)])
def test_a_job_that_kills_its_worker_is_tried_a_few_times_only(world, alike, tries):
    world.alike, world.present = alike, [f"w{n}" for n in range(20)]
    world.fate = lambda worker, job: Failure.WORKER_LOST
    assert world.finish(world.run(1)) == [Failure.WORKER_LOST]
    assert len(world.sent) == tries
    assert len(world.jobs_by("worker")) == (1 if alike else tries)


def test_an_expired_grant_is_retried_with_a_new_job(world):
    world.fate = lambda worker, job: Failure.DENIED if len(world.sent) == 1 else None
    assert not world.finish(world.run(1, patience=0))
    assert len(world.jobs_by("id")) == 2


def test_an_outage_of_the_store_uses_no_patience_but_has_an_end(world):
    world.fate = lambda worker, job: Failure.STORAGE if world.now < 120 else None
    assert not world.finish(world.run(6, "abc", patience=1), step=1)
    assert world.now < 135
    assert len(world.sent) < 80
    world.fate = lambda worker, job: Failure.STORAGE
    assert world.finish(world.run(1), step=5) == [Failure.STORAGE]


def test_without_workers_a_run_waits_says_so_once_and_keeps_its_patience(world):
    world.fate = lambda worker, job: Failure.BUSY if len(world.sent) <= 4 else None
    lane = world.run(1, patience=20)
    world.wait(1)
    world.present = []
    world.wait(120, 1)
    assert list(lane.messages) == [NO_WORKER]
    world.present = ["w1"]
    assert not world.finish(lane)


def test_jobs_lost_with_the_broker_count_against_nobody(world):
    lane = world.run(1)
    for _ in range(10):
        worker, (job, _) = world.held.popitem()
        world.notify(Lost(worker, job.id, outage=True))
        world.settle()
    assert not world.finish(lane)


def test_a_job_without_a_result_is_stopped_at_its_deadline_and_retried(world):
    world.fate = lambda worker, job: SILENCE if worker == "w1" else None
    assert not world.finish(world.run(1), step=100)
    assert world.aborted == [world.sent[0][1].id]
    assert world.dispatcher.statistics().failures == {Failure.OVERDUE: 1}


def test_bad_results_are_counted_and_the_work_is_still_done_once(world):
    lane = world.run(1)
    job, earlier = world.sent[0][1], jobs.job(world.bundle)
    world.notify(Delivered("w1", jobs.signed(Ed25519PrivateKey.generate(), job)))
    world.notify(Delivered("w1", b" " * 5_000_000 + jobs.signed(KEY, job)))
    world.notify(Delivered("w1", jobs.signed(KEY, earlier)))
    world.notify(Delivered("w2", jobs.signed(KEY, job)))
    world.notify(Lost("w1", earlier.id))
    world.settle()
    assert lane.outcomes.empty()
    world.notify(Delivered("w1", jobs.signed(KEY, job, items=6)))
    assert not world.finish(lane)
    world.wait(5)
    counted = world.dispatcher.statistics()
    assert counted.rejected == {"forged": 1, "oversized": 1, "unfitting": 1, "duplicate": 3}
    assert (counted.jobs_sent, counted.jobs_done, counted.jobs_retried, lane.outcomes.empty()) == (
        2,
        1,
        1,
        True,
    )


def test_one_runs_exception_spares_the_others(world):
    sound, broken = world.run(5), world.run(5, "b", mint=lambda endpoint, allowance: 1 / 0)
    assert isinstance(broken.outcomes.get(timeout=60), ZeroDivisionError)
    assert not world.finish(sound)


def test_leaving_a_round_aborts_its_jobs_and_blames_nobody(world):
    world.fate = lambda worker, job: Failure.WORKER_LOST
    world.run(9, "ab")
    world.stack.close()
    world.wait(10)
    assert sorted(world.aborted) == sorted(world.jobs_by("id"))
    assert [(one.state, one.jobs_failed) for one in world.dispatcher.workers()] == [("idle", 0)] * 3


def test_a_drained_worker_finishes_its_job_and_gets_no_other_until_undone(world):
    lane = world.run(30, "abc")
    world.dispatcher.drain("w1")
    assert world.dispatcher.workers()[0].state == "draining"
    world.wait(5)
    assert (world.dispatcher.workers()[0].state, world.jobs_by("worker")["w1"]) == ("drained", 1)
    world.dispatcher.drain("w1", undo=True)
    assert not world.finish(lane)
    assert world.jobs_by("worker")["w1"] > 1


def test_an_attempt_to_leave_the_sandbox_marks_its_worker_and_a_limit_does_not(world):
    world.run(3, "abc")
    for worker, incidents in {
        "w1": ((Incident.NETWORK, 1),),
        "w2": ((Incident.TIMEOUT, 1),),
        "w3": (),
    }.items():
        world.notify(Delivered(worker, jobs.signed(KEY, world.held[worker][0], incidents=incidents)))
    world.settle()

    marked = [(one.jobs_done, bool(one.last_violation)) for one in world.dispatcher.workers()]
    assert marked == [(1, True), (1, False), (1, False)]


def test_a_violation_outlasts_the_server(words, store):
    world = World(words)
    world.dispatcher = dispatcher_on(store, world)
    with world.dispatcher, world.stack:
        lane = world.run(1)
        tried = jobs.signed(KEY, world.held["w1"][0], incidents=((Incident.FILE, 1),))
        world.notify(Delivered("w1", tried))
        assert lane.outcomes.get(timeout=60).failure is None
    before, after = (
        [one.last_violation for one in each.workers()]
        for each in (world.dispatcher, dispatcher_on(store, world))
    )
    assert before[0]
    assert after == [before[0], None, None]


@pytest.mark.parametrize(("spare", "outage", "allowed"), [(9, False, 9), (3, False, 3), (3, True, 8)])
def test_a_lost_job_has_spent_its_requests_unless_the_broker_lost_it(world, spare, outage, allowed):
    lane = world.run(1, parallel=1, spare=spare)
    worker, (job, _) = world.held.popitem()
    world.notify(Lost(worker, job.id, outage))
    world.settle()
    assert lane.outcomes.get(timeout=60).requests == (0 if outage else 5)
    assert [job.allowance for _, job in world.sent] == [5 + spare, allowed]
