"""Real RabbitMQ, the least permissions, and real worker processes."""

import json
import signal
import threading
import time
from pathlib import Path

import pytest
from amqp import Message
from amqp.exceptions import AccessRefused, PreconditionFailed
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.dispatch import messages, topology
from appliance.dispatch.checking import MAX_RESULT_BYTES
from appliance.dispatch.dispatcher import Dispatcher
from appliance.dispatch.lane import Lane
from appliance.dispatch.messages import Announcement, Order
from appliance.dispatch.permissions import DEAD, JOBS, RESULTS, job_queue
from appliance.dispatch.placement import Work
from appliance.dispatch.workers import Dropped
from appliance.schema.failure import Failure
from support import jobs
from support.leaks import PLANTED, holds
from support.terminal import until

pytestmark = pytest.mark.cluster


def work(errand, **fields):
    return Work("p", "m", [errand.ollama.url], 5, lambda endpoint, allowance: errand(**fields))


def ended(lane):
    while (outcome := lane.outcomes.get(timeout=120)).retrying:
        pass
    return outcome


def states(dispatcher):
    return {status.name: status.state for status in dispatcher.workers()}


def hold(errand):
    gate = threading.Event()
    errand.ollama.script = lambda request: (gate.wait(240), "yes")[1]
    return gate


def waiting_in(channel, queue):
    return channel.queue_declare(queue, passive=True).message_count


def test_a_worker_can_only_read_its_own_queue_and_report_in_its_own_name(site):
    channel = site.channel()
    topology.declare_shared(channel)
    for name in ("w.1", "wx1", "w.10"):
        topology.declare_worker(channel, name)
    url = site.account("w.1")
    forbidden = [
        *(lambda c, q=q: c.basic_get(q) for q in (job_queue("wx1"), job_queue("w.10"), RESULTS, DEAD)),
        lambda c: c.basic_publish(Message(b"x"), JOBS, "wx1"),
        lambda c: c.basic_publish(Message(b"x"), JOBS, "w.1"),
        lambda c: c.basic_publish(Message(b"x"), "", job_queue("wx1")),
        lambda c: c.basic_publish(Message(b"x"), DEAD),
        lambda c: c.queue_declare("parking", durable=True, auto_delete=False),
        lambda c: c.queue_declare("", exclusive=True),
        lambda c: c.queue_bind(job_queue("w.1"), JOBS, "wx1"),
        lambda c: c.queue_bind(job_queue("w.1"), RESULTS),
        lambda c: c.queue_purge(RESULTS),
        lambda c: c.queue_delete(job_queue("w.1")),
    ]
    for attempt in forbidden:
        with pytest.raises(AccessRefused):
            attempt(site.channel(url))
    with pytest.raises(PreconditionFailed):
        site.channel(url).basic_publish(Message(b"x", user_id="wx1"), RESULTS)
    own = site.channel(url)
    assert own.basic_get(job_queue("w.1")) is None
    own.basic_publish(Message(b"x", user_id="w.1"), RESULTS)
    assert waiting_in(channel, RESULTS) == 1


def test_bad_results_are_counted_and_kept_nowhere_and_the_true_one_counts_once(site, errand, caplog):
    key, other = Ed25519PrivateKey.generate(), Ed25519PrivateKey.generate()
    workers, lane = site.workers(silence=300), Lane(1, 0)
    with Dispatcher(workers) as dispatcher, dispatcher.running(lane, [work(errand)]):
        until(lambda: workers.connected)
        channels = {name: site.channel(site.account(name)) for name in ("w1", "w2")}

        def send(body, kind=messages.RESULT, name="w1", **properties):
            message = Message(body, **{"type": kind, "user_id": name} | properties)
            channels[name].basic_publish(message, RESULTS)

        send(
            Announcement(key=jobs.public(key), recipient=jobs.RECIPIENT, state="ready").model_dump_json(),
            messages.ANNOUNCEMENT,
        )
        until(lambda: dispatcher.statistics().jobs_running)
        body = until(lambda: channels["w1"].basic_get(job_queue("w1"), no_ack=True)).body
        job = messages.unsealed(body, [site.key.public_key()], jobs.OWN).job
        assert not holds(body if isinstance(body, bytes) else body.encode(), job.bundle.key)

        send(jobs.signed(other, job))
        send(jobs.signed(key, job), user_id=None)
        send(PLANTED.encode(), content_encoding="no such encoding")
        send(PLANTED, messages.ANNOUNCEMENT)
        send(PLANTED.encode() * (MAX_RESULT_BYTES // 10))
        send(jobs.signed(other, job), name="w2")
        until(lambda: sum(dispatcher.statistics().rejected.values()) == 6)
        assert lane.outcomes.empty()
        send(jobs.signed(key, job))
        send(jobs.signed(key, job))
        until(lambda: sum(dispatcher.statistics().rejected.values()) == 7)

        assert dispatcher.statistics().rejected == {
            "forged": 4,
            "oversized": 1,
            "unfitting": 0,
            "duplicate": 2,
        }
        assert (ended(lane).failure, lane.outcomes.empty()) == (None, True)
    assert [waiting_in(site.channel(), queue) for queue in (RESULTS, DEAD)] == [0, 0]
    assert PLANTED not in caplog.text


def test_a_queue_with_other_settings_is_made_anew(site):
    site.channel().queue_declare(job_queue("w1"), durable=True, auto_delete=False)
    channel, workers = site.channel(site.account("w1")), site.workers()
    said = Announcement(key=jobs.public(site.key), recipient=jobs.RECIPIENT, state="ready").model_dump_json()
    with Dispatcher(workers):
        until(lambda: workers.connected)
        for _ in range(2):
            channel.basic_publish(Message(said, type=messages.ANNOUNCEMENT, user_id="w1"), RESULTS)
        assert until(workers.names) == ["w1"]


def test_announcements_are_read_in_order_while_a_queue_is_declared(site):
    channel, workers = site.channel(site.account("w1")), site.workers()
    topology.declare_shared(own := site.channel())
    for state in ("connecting", "ready"):
        said = Announcement(key=jobs.public(site.key), recipient=jobs.RECIPIENT, state=state)
        message = Message(said.model_dump_json(), type=messages.ANNOUNCEMENT, user_id="w1")
        channel.basic_publish(message, RESULTS)
    channel.basic_publish(Message("the last", user_id="w1"), RESULTS)
    until(lambda: waiting_in(own, RESULTS) == 3)
    events = []
    workers.open(events.append)
    try:
        until(lambda: Dropped("forged") in events)
        assert workers.names() == ["w1"]
    finally:
        workers.close()


def test_a_worker_runs_only_genuine_jobs_leaves_no_trace_and_finishes_on_sigterm(site, errand, words):
    process, workers = site.start("w1"), site.workers()
    with Dispatcher(workers) as dispatcher:
        until(workers.names)
        channel = site.channel()

        def order(signer=site.key, recipient=None, **changes):
            job = errand()
            fields = {"worker": "w1", "key": workers.key("w1"), "expires_at": time.time() + 600}
            return messages.sealed(
                Order(job_id=job.id, job=job, **fields | changes),
                signer,
                recipient or workers._roster.recipient("w1"),
            )

        stranger = Ed25519PrivateKey.generate()
        chained = json.loads(order())
        chained[2]["callbacks"] = [{"task": "celery.map"}]
        refused = [
            order(stranger),
            order(worker="w2"),
            order(recipient=jobs.RECIPIENT),
            order(key=jobs.public(stranger)),
            order(expires_at=time.time() - 1),
            json.dumps(chained),
            PLANTED,
            b"",
        ]
        for body in refused:
            channel.basic_publish(Message(body, content_type="application/x-python-serialize"), JOBS, "w1")
        until(lambda: waiting_in(channel, DEAD) == len(refused))
        assert not errand.ollama.chats

        twice = order()
        for _ in range(2):
            channel.basic_publish(Message(twice), JOBS, "w1")
        until(lambda: " done: " in site.log("w1") or " stopped: " in site.log("w1"))

        channel.queue_delete(job_queue("w1"))
        until(lambda: site.log("w1").count("takes jobs") >= 2)

        for fields in ({"bundle": words}, {"uploads": {"rows": str(site.folder / "w1" / "rows")}}):
            with dispatcher.running(lane := Lane(1, 0), [work(errand, **fields)]):
                assert ended(lane).failure is Failure.PATH_REFUSED
        assert len(errand.ollama.chats) <= 5
        assert "Max core file size        0 " in Path(f"/proc/{process.pid}/limits").read_text()

        errand.ollama.chats.clear()
        gate = hold(errand)
        with dispatcher.running(lane := Lane(1, 0), [work(errand, grant="zqgrantxv")]):
            until(lambda: errand.ollama.chats)
            process.send_signal(signal.SIGTERM)
            until(lambda: states(dispatcher) == {"w1": "stopping"})
            gate.set()
            assert lane.outcomes.get(timeout=120).failure is None
        assert process.wait(120) == 0
        assert waiting_in(channel, job_queue("w1")) == 0

    log = site.log("w1")
    assert [log.count(f"job as {reason}") for reason in ("forged", "misaddressed", "expired")] == [4, 3, 1]
    assert log.count("Job ") == 4
    assert not holds(log.encode())
    assert not any(word in log for word in ("zq", "http", "amqp", "Traceback"))
    assert not list((site.folder / "w1").iterdir())


def test_a_job_outlives_the_broker_and_one_left_by_a_dead_orchestrator_is_stopped(site, errand, rabbitmq):
    site.start("w1")
    gate = hold(errand)
    with Dispatcher(site.workers()) as dispatcher, dispatcher.running(lane := Lane(1, 0), [work(errand)]):
        until(lambda: errand.ollama.chats)
        topology.declare_worker(site.channel(), "newcomer")
        rabbitmq.kill()
        gate.set()
        until(lambda: " done: " in site.log("w1") and states(dispatcher) == {"w1": "lost"})
        rabbitmq.start()
        assert ended(lane).failure is None
        assert len(errand.ollama.chats) == 5
        assert site.channel().basic_get(job_queue("newcomer")) is None

    errand.ollama.seconds, earlier = 1, site.workers()
    earlier.open(lambda event: None)
    until(earlier.names)
    earlier.send("w1", left := errand(blocks=range(12), in_flight=1))
    until(lambda: len(errand.ollama.chats) > 5)
    earlier.close()

    with Dispatcher(site.workers()) as dispatcher:
        until(lambda: f"{left.id} stopped" in site.log("w1"))
        errand.ollama.seconds = 0
        with dispatcher.running(lane := Lane(1, 0), [work(errand)]):
            assert ended(lane).failure is None
        assert dispatcher.statistics().jobs_done == 1


def test_a_worker_with_the_wrong_password_says_so(site, appliance, monkeypatch):
    monkeypatch.setenv("APPLIANCE_BROKER_URL", site.account("w1").replace("w1:", "w1:zq"))
    message = appliance("worker", "--key", site.folder / "jobs.pem", code=2).stderr
    assert 'refuses the account "w1"' in message
    assert "zq" not in message
