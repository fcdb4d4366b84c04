"""The contract of `Workers`, which both kinds keep."""

import subprocess
import threading
from types import SimpleNamespace

import pytest

from appliance.dispatch.checking import authentic, fits
from appliance.dispatch.local import LocalWorkers
from appliance.dispatch.workers import Delivered, Lost
from appliance.ollama import tokens
from appliance.schema.failure import Failure
from support.processes import descendants
from support.terminal import until


@pytest.fixture(params=["local", pytest.param("broker", marks=pytest.mark.cluster)])
def crew(request):
    if request.param == "local":
        workers = LocalWorkers(1)

        def kill():
            (child,) = descendants(lambda one: one.cmdline()[-1:] == ["appliance.worker"])
            child.kill()
    else:
        site = request.getfixturevalue("site")
        workers, process = site.workers(), site.start("w1")

        def kill():
            process.kill()
            process.wait()
            site.start("w1")

    events = []
    workers.open(events.append)
    name = until(workers.names)[0]

    def ending(job):
        def find():
            for event in events:
                if isinstance(event, Lost) and event.job_id == job.id:
                    return event
                signed = isinstance(event, Delivered) and authentic(event.message, workers.key(name))
                if signed and signed.result.id == job.id:
                    return signed
            return None

        return until(find)

    yield SimpleNamespace(workers=workers, name=name, ending=ending, kill=kill)
    workers.close()


def test_each_job_ends_in_a_signed_result_or_a_loss_and_the_worker_goes_on(crew, errand):
    workers, name = crew.workers, crew.name

    def runs_well():
        job = errand(blocks=(0, 1), uploads={"rows": errand.shelves.url("/rows")})
        until(lambda: name in workers.names())
        workers.send(name, job)
        signed = crew.ending(job)
        assert fits(signed, job)
        assert [tally.sums[0] for tally in signed.result.tallies] == [5, 5]
        return signed.key

    def held_job():
        gate, before = threading.Event(), len(errand.ollama.chats)
        errand.ollama.script = lambda request: (gate.wait(120), "yes")[1]
        job = errand(blocks=range(12), in_flight=1)
        workers.send(name, job)
        until(lambda: len(errand.ollama.chats) > before)
        return job, gate, before

    first_key = runs_well()
    assert runs_well() == first_key
    assert workers.known() == {name: "ready"}

    job, gate, before = held_job()
    workers.abort(name, job.id)
    errand.ollama.seconds = 1
    gate.set()
    ending = crew.ending(job)
    assert isinstance(ending, Lost) or ending.result.failure
    assert len(errand.ollama.chats) - before < 30
    errand.ollama.seconds = 0
    runs_well()

    job, gate, _ = held_job()
    crew.kill()
    assert crew.ending(job) == Lost(name, job.id)
    gate.set()
    assert runs_well() != first_key


def test_a_worker_sends_the_token_that_its_own_machine_keeps(crew, errand, tmp_path, monkeypatch):
    def failure():
        crew.workers.send(crew.name, job := errand(blocks=(0,)))
        return crew.ending(job).result.failure

    errand.ollama.token = "zqsecret"
    assert failure() is Failure.DENIED
    if not isinstance(crew.workers, LocalWorkers):
        monkeypatch.setenv("APPLIANCE_HOME", str(tmp_path / crew.name))
    tokens.keep(errand.ollama.url, "zqsecret")
    assert failure() is None


def test_a_local_worker_gets_none_of_the_servers_keys(monkeypatch, home):
    for name in (
        "APPLIANCE_QDRANT_KEY",
        "APPLIANCE_CHAT_KEY",
        "APPLIANCE_S3_SECRET_KEY",
        "MLFLOW_TRACKING_URI",
    ):
        monkeypatch.setenv(name, "zqsecret")
    given, start = {}, subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: (given.update(k["env"]), start(*a, **k))[1])
    workers = LocalWorkers(1)
    workers.open(lambda event: None)
    workers.close()
    assert "zqsecret" not in given.values()
    assert given["APPLIANCE_HOME"] == str(home)
