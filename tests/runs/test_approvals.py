import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from appliance.accounts.local_user import local_person
from appliance.governance import approvals
from appliance.schema.errors import Refused
from appliance.schema.person import Person
from appliance.store import approval_rows
from support.scripted import Scripted
from support.terminal import tickets


@pytest.fixture
def waiting(desk):
    desk.evalset(rows=tickets(20), requires_approval=True)
    return desk.run(code=3)


def approve(desk, summary, *flags):
    return desk.json("approvals", "approve", summary["approval_id"], "--reason", "Quarterly check", *flags)


def test_a_run_waits_then_goes_on_and_the_report_says_who_approved(desk, waiting):
    assert waiting["status"] == "awaiting_approval"
    assert desk.json("runs", "resume", waiting["run_id"], code=3)["approval_id"] == waiting["approval_id"]
    assert desk.ollama.chats == []
    assert "items.read" not in desk.appliance("audit", "list").stdout

    decided = approve(desk, waiting)
    assert (decided["decided_by"], decided["reason"]) == (local_person(desk.store).name, "Quarterly check")
    summary = desk.json("runs", "resume", waiting["run_id"])
    assert (summary["status"], summary["approval_id"]) == ("completed", waiting["approval_id"])
    assert desk.metrics(summary)["approval"]["self_approved"]
    assert json.loads((Path(summary["artifacts"]) / "approvals.json").read_text())[0]["id"] == decided["id"]
    actions = [entry["action"] for entry in desk.json("audit", "list", "--set", "tickets")]
    assert actions[-4:] == ["run.submit", "approval.request", "approval.approve", "items.read"]
    assert desk.run()["approval_id"] == waiting["approval_id"]


def test_running_the_spec_again_takes_up_the_waiting_run(desk, waiting):
    approve(desk, waiting, "--once")
    assert desk.run()["run_id"] == waiting["run_id"]
    assert desk.run(code=3)["approval_id"] != waiting["approval_id"]


def test_any_change_voids_an_approval(desk, waiting):
    approve(desk, waiting)
    spec = desk.spec()
    spec.write_text(spec.read_text() + " ")
    desk.appliance("run", spec, code=3)
    with Scripted() as other:
        desk.run(code=3, endpoints=[other.url])
    desk.ollama.models["small"]["digest"] = "retrained"
    assert desk.json("runs", "resume", waiting["run_id"], code=3)["approval_id"] != waiting["approval_id"]
    assert desk.ollama.chats == []


def test_a_new_version_of_the_data_needs_a_new_approval(desk, waiting):
    approve(desk, waiting)
    desk.evalset(rows=tickets(25), version="2", requires_approval=True)
    assert desk.run(code=3)["approval_id"] != waiting["approval_id"]


def test_an_expired_approval_covers_nothing(desk, waiting):
    approve(desk, waiting)
    (approved,) = approval_rows.latest(desk.store)
    lapsed = approved.model_copy(update={"expires_at": datetime.now(UTC) - timedelta(seconds=1)})
    approval_rows.replace(desk.store, approved, lapsed)
    desk.appliance("runs", "resume", waiting["run_id"], code=3)
    assert [one["status"] for one in desk.json("approvals", "list")] == ["pending", "expired"]


def test_a_rejected_run_cannot_be_resumed(desk, waiting):
    desk.appliance("approvals", "reject", waiting["approval_id"], "--reason", "Wrong model")
    assert desk.json("runs", "show", waiting["run_id"])["status"] == "cancelled"
    assert "Wrong model" in desk.appliance("runs", "resume", waiting["run_id"], code=2).stderr
    desk.appliance("approvals", "approve", waiting["approval_id"], code=2)
    assert desk.ollama.chats == []


def test_the_site_can_demand_a_second_person_with_the_role(desk, waiting):
    desk.policy(allow_self_approval=False)
    assert "another approver" in desk.appliance("approvals", "approve", waiting["approval_id"], code=2).stderr
    with pytest.raises(Refused, match="approver"):
        approvals.approve(desk.store, Person(name="eve", roles={"admin"}), waiting["approval_id"], "")
    ann = Person(name="ann", roles={"approver"})
    with pytest.raises(Refused, match="approval_days"):
        approvals.approve(desk.store, ann, waiting["approval_id"], "", days=8)
    approvals.approve(desk.store, ann, waiting["approval_id"], "Fine")
    assert not desk.metrics(desk.json("runs", "resume", waiting["run_id"]))["approval"]["self_approved"]


def test_a_corpus_needs_its_own_approval(desk):
    desk.evalset()
    desk.corpus(requires_approval=True)
    waiting = desk.run(code=3, examples={"corpus": "solved"})
    assert "solved/1" in desk.appliance("approvals", "show", waiting["approval_id"]).stdout


def test_a_run_that_shares_a_request_finds_it_by_its_own_id(desk, waiting):
    second = desk.run(code=3, run_id="second")
    assert desk.json("approvals", "show", "second")["id"] == second["approval_id"]
