"""The doctor's parts that need no host. The lab runs its whole round."""

import json
import os
import subprocess
import time

import pytest

from appliance.cluster.doctor import alerts, examination, inference
from appliance.cluster.doctor.diagnosis import Diagnosis
from appliance.cluster.operations import backups, shell
from appliance.cluster.site import Site
from appliance.schema.errors import ApplianceError
from support.clusters import written
from support.scripted import Scripted

SERVER = {"server": "http://192.168.1.30:11434"}


@pytest.fixture
def site_with(tmp_path, monkeypatch):
    monkeypatch.setenv("APPLIANCE_VAULT_KEY_FILE", str(tmp_path / "key"))
    return lambda **changes: Site(written(tmp_path, **changes))


class OneModelAtATime(Scripted):
    def __init__(self, on_gpu=100, refusal=None, loaded=None):
        self.on_gpu, self.refusal, self.loaded = on_gpu, refusal, loaded
        super().__init__()

    def answer(self, path, request):
        if path == "/api/ps":
            model = {"name": self.loaded, "size": 100, "size_vram": self.on_gpu}
            return {"models": [model] if self.loaded else []}
        if path not in ("/api/generate", "/api/embed"):
            return super().answer(path, request)
        if request.get("keep_alive") == 0:
            self.loaded = None
        elif self.refusal or ("embed" in path) != ("embed" in request["model"]):
            return 500, {"error": self.refusal or "wrong route"}
        else:
            self.loaded = request["model"]
        return {}


@pytest.fixture
def examine(site_with, monkeypatch):
    def here(site, host, script, feed):
        return subprocess.check_output(script, shell=True, input=feed, text=True)

    def examined(ollama, entry, model="small", may_evict=True):
        monkeypatch.setattr(shell, "run", here)
        site = site_with(ollama=[entry], models=[model])
        host = site.host("ollama-01")
        if host.server:
            host = host.model_copy(update={"server": host.server.model_copy(update={"url": ollama.url})})
        else:
            monkeypatch.setattr(inference, "OLLAMA_PORT", ollama.port)
        with ollama:
            (found,) = inference.examined(site, host, may_evict)
        return found

    return examined


@pytest.mark.parametrize(
    ("entry", "on_gpu", "result", "detail"),
    [
        ({"gpus": ["0000:01:00"]}, 100, "ok", "it runs on the GPU"),
        ({"gpus": ["0000:01:00"]}, 0, "failed", "it runs on the CPU"),
        ({"gpus": ["0000:01:00"]}, 60, "failed", "only 60% of it is on the GPU"),
        ({"adopt": "10.30.0.200"}, 0, "failed", "it runs on the CPU"),
        (SERVER, 0, "failed", "it runs on the CPU"),
        (SERVER | {"cpu": True}, 0, "ok", "it runs on the CPU"),
        ({}, 0, "ok", "it runs on the CPU"),
    ],
)
def test_a_model_must_run_on_the_gpu_wherever_there_should_be_one(examine, entry, on_gpu, result, detail):
    found = examine(ollama := OneModelAtATime(on_gpu), entry)
    assert (found.result, found.detail, ollama.loaded) == (result, detail, None)


def test_a_model_that_needs_a_newer_ollama_fails_with_ollamas_reason(examine):
    found = examine(OneModelAtATime(refusal="unknown model architecture: 'next'"), {})
    assert (found.result, "unknown model architecture" in found.detail) == ("failed", True)
    assert "newer Ollama" in found.fix


@pytest.mark.parametrize(
    ("model", "detail"),
    [
        ("embedder", "it runs on the GPU"),
        ("absent", "it is missing"),
        ({"name": "small", "digest": "a" * 12}, "it has another digest than the pinned one"),
    ],
)
def test_each_kind_of_model_is_judged(examine, model, detail):
    assert examine(OneModelAtATime(), SERVER, model).detail == detail


@pytest.mark.parametrize(("loaded", "result"), [("large:latest", "skipped"), ("small:latest", "ok")])
def test_a_model_in_use_stays_loaded(examine, loaded, result):
    found = examine(ollama := OneModelAtATime(loaded=loaded), {}, may_evict=False)
    assert (found.result, ollama.loaded) == (result, loaded)


class Receiver(Scripted):
    status = 200

    def answer(self, path, request):
        self.chats.append(request)
        return self.status, {}


def test_the_webhook_hears_once_of_each_new_failure_and_never_its_detail(site_with):
    def heard(**results):
        receiver.chats.clear()
        rows = [
            Diagnosis(host=host, check="ssh", result=one, detail="PRIVATE") for host, one in results.items()
        ]
        alerts.announce(site, rows)
        assert "PRIVATE" not in json.dumps(receiver.chats)
        return [(post["event"], post["checks"]) for post in receiver.chats]

    with Receiver() as receiver:
        site = site_with(webhook={"url": "http://192.168.1.20/hook"})
        hook = site.cluster.webhook.model_copy(update={"url": f"{receiver.url}/SECRET"})
        site.cluster = site.cluster.model_copy(update={"webhook": hook})
        assert heard(queue="ok") == []
        receiver.status = 503
        with pytest.raises(ApplianceError, match="next round") as refusal:
            heard(queue="failed")
        assert "SECRET" not in str(refusal.value)
        receiver.status = 200
        assert heard(queue="failed") == [("doctor.failed", "queue: ssh")]
        assert heard(queue="skipped") == []
        assert heard(queue="failed", vector="failed") == [("doctor.failed", "vector: ssh")]
        assert heard(queue="ok", vector="failed") == []
        assert heard(queue="failed", vector="failed") == [("doctor.failed", "queue: ssh")]


def backup(folder, whole=True):
    folder.mkdir(parents=True)
    (folder / (backups.FILE_NAME if whole else "registry.tar.age")).touch()


def test_the_doctor_misses_a_nightly_backup_once_they_are_set_up(site_with):
    def results():
        return [one.result for one in examination.nightly_backup(site)]

    site = site_with()
    assert results() == []
    assert [backups.expect(site), backups.expect(site), results()] == [True, False, ["ok"]]
    os.utime(site.folder / "backups-expected", (time.time() - 37 * 3600,) * 2)
    backup(backups.nightly_folder(site) / "2030-01-01T030000Z", whole=False)
    assert results() == ["failed"]
    backup(backups.nightly_folder(site) / "2030-01-02T030000Z")
    assert results() == ["ok"]


def test_only_old_nightly_backups_are_deleted_and_a_broken_one_does_not_count(site_with):
    site = site_with(backups={"keep": 2})
    nightly = backups.nightly_folder(site)
    others = (nightly.parent / "2020-01-01T000000Z", nightly / "0-mine")
    for folder in others:
        backup(folder)
    for day, whole in enumerate((True, True, False, True, False), 1):
        backup(nightly / f"2030-01-0{day}T030000Z", whole)
    assert [folder.name[:10] for folder in backups.prune(site)] == ["2030-01-01", "2030-01-03"]
    assert all(folder.exists() for folder in others)
