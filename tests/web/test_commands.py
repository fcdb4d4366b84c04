"""Commands through a server print what they print standalone."""

import json
import threading
from functools import partial
from pathlib import Path

import pytest

from appliance.governance.patches import template
from appliance.runs import records
from appliance.store import run_rows
from support.scripted import Scripted
from support.terminal import until

EVERY_ROLE = ("operator", "approver", "data_steward", "admin")


@pytest.fixture
def ann(served, command):
    return partial(command, served.url, served.user("ann", *EVERY_ROLE))


@pytest.fixture
def bob(served, command):
    return partial(command, served.url, served.user("bob", "operator", "approver"))


def test_output_and_exit_codes_are_those_of_standalone(desk, command, ann, monkeypatch):
    desk.evalset()
    spec = desk.spec(mode="v1", change={"model": "large"})
    done = ann("run", spec, "--json")
    assert (done["verdict"], done["submitter"]) == ("switch", "ann")
    (desk.folder / "bad.yaml").write_text("model: small\nbenchmarks: [{id: ticket}]")
    monkeypatch.setenv("OLLAMA_HOST", desk.ollama.url)
    for code, *words in (
        (0, "run", spec, "--dry-run"),
        (0, "runs", "list"),
        (0, "runs", "list", "--json"),
        (0, "runs", "show", done["run_id"], "--json"),
        (0, "runs", "watch", done["run_id"], "--json"),
        (0, "runs", "resume", done["run_id"], "--json"),
        (0, "approvals", "list"),
        (0, "audit", "list", "--action", "run", "--since", "2020-01-01", "--csv"),
        (0, "audit", "verify"),
        (0, "policy", "show"),
        (0, "models", "list"),
        (0, "evalset", "expire", "--dry-run"),
        (0, "evalset", "expire"),
        (2, "run", desk.folder / "bad.yaml"),
        (2, "runs", "show", "no such?#run"),
        (2, "runs", "cancel", done["run_id"]),
        (2, "approvals", "approve", "ap-0"),
        (2, "evalset", "withdraw", "nothing", "--reason", "why"),
    ):
        assert ann(*words, code=code) == command(None, None, *words, code=code), words

    monkeypatch.setattr(records, "summary", None)
    assert ann("runs", "list", "--json") == [done]


def test_the_approver_is_never_the_submitter_whatever_the_policy_says(desk, ann, bob):
    desk.evalset(requires_approval=True)
    desk.policy(allow_self_approval=True)
    asked = ann("run", desk.spec(), "--json", code=3)
    assert "two-person rule" in ann("approvals", "approve", asked["approval_id"], code=2)
    bob("approvals", "approve", asked["approval_id"])
    # What bob approved for ann does not cover the same spec from bob.
    assert bob("run", desk.spec(), "--json", code=3)["approval_id"] != asked["approval_id"]
    assert not desk.ollama.chats


def test_a_patch_travels_as_text_and_is_scanned_by_the_server(desk, ann, monkeypatch):
    monkeypatch.setattr("appliance.sandbox.box.require_sandbox", lambda: None)
    desk.evalset()
    first = template()["experiment.py"].splitlines()[0]
    patch = desk.folder / "change.patch"
    patch.write_text(f"--- a/experiment.py\n+++ b/experiment.py\n@@ -1 +1,2 @@\n+import socket\n {first}\n")
    asked = ann("run", desk.spec(), "--patch", patch, "--json", code=3)
    approval = ann("approvals", "show", asked["approval_id"], "--json")
    assert approval["patch"] == patch.read_text()
    assert approval["findings"]


def test_the_server_contacts_only_what_the_policy_lists_even_for_public_data(desk, ann):
    desk.evalset(data_classification="public")
    desk.policy(allowed_endpoints=[desk.ollama.url])
    with Scripted() as other:
        heard = []
        other.answer = lambda path, request: heard.append(path) or {}
        for keys in (
            {"model": other.uri()},
            {"endpoints": [other.url]},
            {"mode": "v1", "change": {"model": other.uri()}},
            {"mode": "v2", "models": [other.uri()]},
            {"mode": "v2", "search": {"rewriter": other.uri()}},
        ):
            assert "allowed_endpoints" in ann("run", desk.spec(**keys), "--dry-run", code=2)
        assert "allowed_endpoints" in ann("models", "list", "--endpoint", other.url, code=2)
    assert not heard


@pytest.mark.parametrize("options", [{}, {"data_files": "spec.yaml"}, {"num_fewshot": 1}])
def test_the_server_pulls_nothing_for_a_client(desk, served, options):
    desk.evalset(data_classification="public")
    benchmark = {"id": "tickets" if options else "gsm8k", "source": "public"} | options
    submission = {"spec": desk.spec(benchmarks=[benchmark]).read_text()}
    reply = served.ask(served.user("ann", *EVERY_ROLE), "POST", "/runs", json={"submission": submission})
    assert reply.status_code == 400
    assert "appliance evalset pull" in reply.json()["message"]


def test_what_a_client_has_pulled_stands_in_for_the_specs_files(desk, served):
    desk.evalset(data_classification="public")
    spec = desk.spec(benchmarks=[{"id": "tickets", "source": "public", "data_files": "absent.jsonl"}])
    submission = {"spec": spec.read_text(), "pulled": {"tickets": "1"}}
    reply = served.ask(served.user("ann", "operator"), "POST", "/previews", json={"submission": submission})
    assert [(each["version"], each["items"]) for each in reply.json()["benchmarks"]] == [("1", 60)]


def test_keys_checkpoints_and_policies_are_files_on_the_clients_machine(desk, ann):
    key = Path(ann("key", "show", "--json")["path"])
    assert not key.is_relative_to(desk.store.root)
    assert len(ann("key", "rotate", "--json")["earlier"]) == 1
    assert key.read_bytes() == (desk.store.root / "keys" / "public.pem").read_bytes()
    kept = desk.folder / "kept.json"
    for _ in range(2):
        seq = ann("audit", "checkpoint", "--out", kept, "--json")["seq"]
    (desk.folder / "new.yaml").write_text("approval_days: 2")
    assert ann("policy", "set", desk.folder / "new.yaml", "--json")["approval_days"] == 2
    assert seq in ann("audit", "verify", "--checkpoint", kept, "--key", key, "--json")["checkpoints"]
    kept.write_text(json.dumps(json.loads(kept.read_text()) | {"payload": "e30="}))
    assert str(kept) in ann("audit", "verify", "--checkpoint", kept, code=1)


def test_a_detached_run_can_be_cancelled_and_resumed(desk, ann):
    desk.evalset()
    script, go = desk.ollama.script, threading.Event()
    desk.ollama.script = lambda request: go.wait(120) and script(request)
    run_id = ann("run", desk.spec(), "--detach", "--json")["run_id"]
    until(lambda: desk.ollama.chats)
    assert "is running" in ann("runs", "resume", run_id, code=2)
    assert ann("runs", "cancel", run_id, "--json")["status"] == "cancelled"
    go.set()
    assert ann("runs", "resume", run_id, "--json")["baseline"]["items"] == 60
    assert run_rows.counts(desk.store) == {"completed": 1}


def test_a_server_that_is_not_there_fails_with_the_fix(served, command):
    served.stop()
    for words in (("runs", "list"), ("runs", "watch", "x")):
        assert "Check APPLIANCE_URL" in command(served.url, "mas_0_0", *words, code=1)
    assert "not a server's address" in command("127.0.0.1:1", None, "runs", "list", code=2)


def test_standalone_a_run_is_tracked_afterwards_and_no_fault_in_that_fails_it(desk, command, monkeypatch):
    def broken(store):
        raise RuntimeError

    desk.evalset()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", desk.ollama.url)
    monkeypatch.setattr("appliance.runs.publish.tracking.track_pending", broken)
    assert "Tracking in MLflow is delayed" in command(None, None, "run", desk.spec())
