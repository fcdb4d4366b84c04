"""Each part dies in the middle of a search, which must end as if nothing had happened."""

import json
from collections import Counter
from contextlib import contextmanager

import pytest

from support.leaks import holds, leaking
from support.planted_search import SPEC, outcome
from support.stack_users import PATIENCE, slowly
from support.terminal import until

pytestmark = pytest.mark.cluster


def ending(site, run_id):
    site.ended(run_id)
    # A series is named after the model's digest, which is new in each test.
    return outcome(site.results(run_id)), Counter(row[1:] for row in site.tallies(run_id))


def listening_to(*parts):
    """A function that says whether one of the parts has logged some words since now."""
    marks = {part.log: part.log.stat().st_size for part in parts}
    return lambda words: any(words.encode() in log.read_bytes()[mark:] for log, mark in marks.items())


def holder(site, pool):
    """The first server at which a chat waits, and its gateway."""
    server = next(iter(pool.held))
    return server, site.cluster.gateways[pool.servers.index(server)]


def warnings(site, run_id):
    return (site.home / "runs" / run_id / "stderr.log").read_text()


@pytest.fixture(scope="module")
def undisturbed(site, pool):
    pool.renew("undisturbed")
    site.forget_tries()
    return ending(site, site.begin(SPEC))


@pytest.fixture
def mid_run(site, pool, undisturbed, request):
    """In the block a search has tallies stored, and a job whose requests wait for `pool.release()`."""

    @contextmanager
    def searching(alone=False):
        slowly(lambda: len(site.workers("idle") + site.workers("resting")) == 3)
        pool.renew(request.node.name)
        site.forget_tries()
        pool.hold_after(150, alone)
        run_id = site.begin(SPEC)
        until(lambda: pool.held and site.tallies(run_id), PATIENCE)
        yield run_id
        pool.release()
        assert ending(site, run_id) == undisturbed

    yield searching
    pool.release()
    for part in site.cluster.all:
        part.start()


def test_a_worker_dies_and_stays_dead(site, pool, mid_run):
    with mid_run() as run_id:
        _, gateway = holder(site, pool)
        busy = next(worker for worker in site.workers("busy") if worker.endpoint == gateway.url)
        site.worker(busy.name).kill()
    assert "worker_lost" in warnings(site, run_id)


def test_the_orchestrator_dies(site, pool, mid_run):
    with mid_run() as run_id:
        logged = listening_to(site.cluster.orchestrator, *site.cluster.workers)
        site.cluster.orchestrator.kill()
        pool.release()
        until(lambda: logged("Job "), PATIENCE)
        site.cluster.orchestrator.start()
    assert logged(f"Taking up {run_id}")


def test_rabbitmq_dies(site, pool, mid_run):
    with mid_run():
        logged = listening_to(*site.cluster.workers)
        site.services.rabbitmq.kill()
        pool.release()
        until(lambda: logged("Job ") and logged("cannot be reached"), PATIENCE)
        site.services.rabbitmq.start()


def test_postgres_dies(site, pool, mid_run):
    with mid_run():
        logged = listening_to(site.cluster.orchestrator)
        site.services.postgres.kill()
        pool.release()
        until(lambda: logged("is away") and logged("is suspended"), PATIENCE)
        site.services.postgres.start()


def test_the_object_store_dies(site, pool, mid_run):
    with mid_run():
        logged = listening_to(*site.cluster.workers)
        site.services.minio.kill()
        pool.release()
        until(lambda: logged("failed (storage"), PATIENCE)
        site.services.minio.start()


def test_an_ollama_dies_and_stays_dead(site, pool, mid_run, request):
    with mid_run(alone=True) as run_id:
        server, gateway = holder(site, pool)
        server.stop()
        request.addfinalizer(server.start)
    assert gateway.url in warnings(site, run_id)


def test_a_gateway_dies_and_stays_dead(site, pool, mid_run):
    with mid_run(alone=True) as run_id:
        _, gateway = holder(site, pool)
        gateway.kill()
    assert gateway.url in warnings(site, run_id)


def test_every_result_is_delivered_twice(site, pool, mid_run, monkeypatch):
    before = site.metric("appliance_rejected_results_total", cause="duplicate")
    embedded = sum(len(server.embeds) for server in pool.servers)
    monkeypatch.setattr(site.tap, "echo", True)
    with mid_run() as run_id:
        pass
    assert site.metric("appliance_rejected_results_total", cause="duplicate") > before
    sent = sum(len(server.chats) + len(server.embeds) for server in pool.servers) - embedded
    assert site.ended(run_id).requests == sent


def test_after_all_that_the_planted_string_is_in_the_bundles_alone(site, pool, undisturbed):
    """It comes last, so that the logs of every failure above are searched."""
    pool.renew("planted")
    site.forget_tries()
    run_id = site.begin(SPEC)
    site.ended(run_id)
    site.tracked(run_id)
    assert holds(json.dumps([server.chats for server in pool.servers]).encode())

    kinds = {message.properties.get("type", "job") for message in site.tap.messages}
    assert kinds == {"job", "result", "announcement"}
    for message in list(site.tap.messages):
        assert not holds(bytes(message.body) + repr(message.properties).encode())

    dump = site.services.postgres.dump()
    assert run_id in dump
    assert not holds(dump.encode())

    objects = site.objects()
    assert {"rows", "snippets", "runs"} <= {key.partition("/")[0] for key in objects}
    found = sorted(key for key, content in objects.items() if holds(key.encode()) or holds(content))
    assert found == []

    for folder in (site.folder, site.services.rabbitmq.folder, site.services.mlflow.folder):
        assert leaking(folder) == []
    assert not any(holds(part.log.read_bytes()) for part in site.cluster.all)
