"""The keys of Open WebUI and Flowise, and the addresses that say for whom the first acts."""

import json
import re

import pytest

from appliance.accounts import front_end_keys, users
from appliance.governance import auditing
from appliance.schema.errors import BadInput
from tests.web.conftest import HOST
from tests.web.test_roles import MAY

CHAT, FLOWS = "c" * 32, "f" * 32


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    monkeypatch.setenv("APPLIANCE_CHAT_KEY", CHAT)
    monkeypatch.setenv("APPLIANCE_FLOWS_KEY", FLOWS)
    monkeypatch.setenv("APPLIANCE_FLOWS_USER", "ann")


def as_(served, email, method, path, key=CHAT, **options):
    return served.ask(key, method, path, {"X-Appliance-Email": email}, **options)


def test_a_key_reaches_its_own_routes_alone_whoever_it_acts_for(served, scripted, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", scripted.url)
    users.add(served.store, HOST, "ann", ("operator", "approver", "data_steward", "admin"), "ann@x.org")
    for front_end in front_end_keys.configured_front_ends():
        reached = {
            route
            for route, allowed in MAY.items()
            for method, path in [re.sub(r"{\w+}", "x", route).split()]
            if "no token" not in allowed
            and as_(served, "ann@x.org", method, path, front_end.key).status_code != 403
        }
        assert reached == front_end.routes
        assert not re.search("token|login|users|policy|snippets|inspection|files|upload", " ".join(reached))
    assert as_(served, "", "POST", "/approvals/x/approve", FLOWS).json()["rule"] == "the flows key"
    assert as_(served, "", "GET", "/me", FLOWS).json()["roles"] == ["operator"]
    assert sorted(as_(served, "Ann@X.org", "GET", "/me").json()["roles"]) == ["approver", "operator"]


def test_a_key_acts_for_no_stranger_and_a_token_for_nobody_else(served):
    vi = served.user("vi", "viewer")
    users.add(served.store, HOST, "bob", ("operator",), "bob@x.org")
    assert [as_(served, email, "GET", "/me").status_code for email in ("", "vi", "eve@x.org")] == [401] * 3
    assert "ann, who is no user" in as_(served, "bob@x.org", "GET", "/me", FLOWS).json()["message"]
    assert as_(served, "bob@x.org", "GET", "/me", vi).json()["name"] == "vi"

    assert as_(served, "bob@x.org", "PUT", "/workers/headcount", json={"count": 2}).json()["set_by"] == "bob"
    (entry,) = auditing.entries(served.store, HOST, action="front_end.request").entries
    assert (entry.person, entry.detail) == ("bob", {"front_end": "chat", "route": "PUT /workers/headcount"})
    users.set_roles(served.store, HOST, "bob", ("viewer",))
    assert as_(served, "bob@x.org", "PUT", "/workers/headcount", json={"count": 2}).status_code == 403
    users.disable(served.store, HOST, "bob")
    assert as_(served, "bob@x.org", "GET", "/me").status_code == 401
    users.recover(served.store, HOST, "bob")
    assert as_(served, "bob@x.org", "GET", "/me").status_code == 401


def test_an_admin_cannot_point_a_user_with_a_login_at_another_chat_account(served, command):
    root, bob = served.user("root", "admin"), served.user("bob", "approver")
    script = served.ask(bob, "POST", "/tokens", json={}).json()["token"]
    assert "bob has a login" in command(served.url, root, "users", "email", "bob", "root@x.org", code=2)
    assert "only a token from" in command(served.url, script, "users", "email", "bob", "e@x.org", code=2)
    assert "admin" in command(served.url, bob, "users", "email", "root", "bob@x.org", code=2)
    assert "no e-mail address" in command(served.url, bob, "users", "email", "bob", "bob", code=2)
    assert command(served.url, bob, "users", "email", "bob", " Bob@X.org", "--json")["email"] == "bob@x.org"

    assert "bob has that address" in command(
        served.url, root, "users", "add", "cy", "--email", "bob@x.org", code=2
    )
    command(served.url, root, "users", "add", "cy", "--email", "cy@x.org")
    for again in (("add", "cy", "--email", "root@x.org"), ("email", "cy", "root@x.org"), ("email", "cy", "")):
        command(served.url, root, "users", *again, code=2)
    assert as_(served, "cy@x.org", "GET", "/me").json()["name"] == "cy"


def test_a_run_from_the_flows_is_its_holders_who_cannot_approve_it(served, desk, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", desk.ollama.url)
    desk.evalset(requires_approval=True)
    ann, _ = served.user("ann", "operator", "approver"), served.user("bob", "viewer")
    users.set_email(served.store, HOST, "ann", "ann@x.org")
    run = served.ask(FLOWS, "POST", "/runs", json={"submission": {"spec": desk.spec().read_text()}}).json()
    path = f"/approvals/{run['approval_id']}/approve"
    rules = [
        as_(served, "ann@x.org", "POST", path, key, json={"reason": "r"}).json()["rule"]
        for key in (ann, CHAT, FLOWS)
    ]
    assert rules == ["the two-person rule", "the two-person rule", "the flows key"]


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [
        ("APPLIANCE_CHAT_KEY", "short", "at least 32"),
        ("APPLIANCE_FLOWS_KEY", CHAT, "its own"),
        ("APPLIANCE_FLOWS_USER", "", "needs APPLIANCE_FLOWS_USER"),
    ],
)
def test_a_weak_setting_stops_the_server(monkeypatch, variable, value, said):
    monkeypatch.setenv(variable, value)
    with pytest.raises(BadInput, match=said):
        front_end_keys.configured_front_ends()


def test_the_files_for_a_users_own_front_ends_are_written(command, tmp_path):
    function, *flows = command(None, None, "front-ends", "--out", tmp_path / "new", "--json")["files"]
    assert "class Pipe" in (tmp_path / function).read_text()
    assert [len(json.loads((tmp_path / flow).read_text())["nodes"]) for flow in flows] == [2] * 6
    assert "Give another folder" in command(None, None, "front-ends", "--out", function, code=2)
