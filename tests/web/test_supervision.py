"""Runs on a server outlast outages and stops, and are cleared again before they go on."""

import threading
from functools import partial

import pytest

from appliance.runs import records
from appliance.runs.submission import Submission, submit
from appliance.schema.person import Person
from appliance.server import supervisor
from appliance.store import identity_rows, run_rows, tally_rows
from appliance.store.outages import ObjectsAway
from support.terminal import until

ANN = Person(name="ann", roles=frozenset({"operator"}), token="t")


def submitted(desk):
    return submit(desk.store, ANN, Submission(spec=desk.spec().read_text())).run_id


def ended(store, run_id):
    return until(lambda: (now := records.show(store, ANN, run_id)).status != "running" and now)


def test_a_run_and_its_follower_wait_out_an_outage(desk, served, command, monkeypatch):
    desk.evalset()
    away, turned_down, saved = threading.Event(), [], []

    def unless_away(function, *arguments):
        if away.is_set():
            turned_down.append(function.__name__)
            if {"holder", "save_job"} <= set(turned_down):
                away.clear()
            raise ObjectsAway("away")
        return function(*arguments)

    def save_job(*arguments, real=tally_rows.save_job):
        saved.append(arguments)
        if len(saved) == 2:
            away.set()
        return unless_away(real, *arguments)

    monkeypatch.setattr(tally_rows, "save_job", save_job)
    monkeypatch.setattr(identity_rows, "holder", partial(unless_away, identity_rows.holder))
    said = command(served.url, served.user("ann", "operator"), "run", desk.spec())
    assert "Still waiting" in said
    assert "60 items" in said


def test_a_job_that_fails_while_the_object_store_is_away_does_not_fail_the_run(desk, served, monkeypatch):
    desk.evalset()
    script, probed = desk.ollama.script, []

    def get(key, *limit, real=desk.store.objects.get):
        if desk.ollama.chats and not probed:
            probed.append(key)
            desk.ollama.script = script
            raise ObjectsAway("away")
        return real(key, *limit)

    desk.ollama.script = lambda request: (500, {"error": "down"})
    monkeypatch.setattr(desk.store.objects, "get", get)
    spec = desk.spec(resources={"patience_seconds": 0}).read_text()
    assert ended(desk.store, submit(desk.store, ANN, Submission(spec=spec)).run_id).status == "completed"
    assert probed


def test_a_stop_leaves_runs_running_and_the_next_start_ends_and_tracks_them(desk, served, monkeypatch):
    desk.evalset()
    script, go, tracked = desk.ollama.script, threading.Event(), []
    desk.ollama.script = lambda request: go.wait(120) and script(request)
    monkeypatch.setattr(supervisor, "track_pending", lambda store: tracked.append(run_rows.counts(store)))
    run_ids = [submitted(desk), submitted(desk)]
    until(lambda: desk.ollama.chats)
    served.stop()
    assert [one.status for one in records.listed(desk.store, ANN)] == ["running", "running"]
    go.set()
    served.start()
    assert [ended(desk.store, run_id).status for run_id in run_ids] == ["completed", "completed"]
    until(lambda: {"completed": 2} in tracked)


@pytest.mark.parametrize(
    ("meanwhile", "status"),
    [
        (lambda desk, run_id: desk.policy(require_approval_for=["confidential"]), "awaiting_approval"),
        (lambda desk, run_id: desk.policy(allowed_endpoints=[]), "failed"),
        (lambda desk, run_id: desk.policy(allow_internal_data_access=False), "failed"),
        (lambda desk, run_id: run_rows.update(desk.store, run_id, cancel=True), "cancelled"),
    ],
)
def test_what_changed_while_the_server_was_down_holds_for_its_runs(desk, request, meanwhile, status):
    desk.evalset()
    run_id = submitted(desk)
    meanwhile(desk, run_id)
    request.getfixturevalue("served")
    assert ended(desk.store, run_id).status == status
    assert not desk.ollama.chats
