import logging

import pytest

from appliance.governance import auditing
from appliance.schema.person import Person
from appliance.store import run_rows
from appliance.store.outages import ObjectsAway
from appliance.web import authentication

PLANTED = "planted-7f3a"
JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize(
    "content",
    [
        f'{{"submission": "{PLANTED}"}}',
        f'{{"submission": {{"spec": "", "{PLANTED}": 1}}, "{PLANTED}": 1}}',
        f'{{"submission": {{"spec": "", "pulled": {{"{PLANTED} ": "{PLANTED} "}}}}}}',
        f'{{"submission": {{"spec": "{PLANTED}\\ud800"}}}}',
        f'{{"{PLANTED}',
        "[" * 100_000,
    ],
    ids=range(6),
)
def test_an_invalid_request_is_refused_without_being_echoed(served, content):
    reply = served.ask(served.user("op", "operator"), "POST", "/runs", JSON, content=content)
    assert reply.status_code in (400, 422)
    assert PLANTED not in reply.text


def test_a_body_past_the_limit_is_refused_with_or_without_its_length(served):
    for content in (b" " * 2000, iter([b" " * 1000] * 2)):
        assert served.ask(None, "POST", "/login", JSON, content=content).status_code == 413


def test_a_client_cannot_set_what_the_server_supplies(served):
    token = served.user("steward", "data_steward")
    for forged in ({"now": "2999-01-01T00:00:00Z"}, {"person": {"name": "x", "roles": ["admin"]}}):
        assert served.ask(token, "POST", "/retention/expire", json=forged).status_code == 422


def test_a_fault_is_logged_by_type_and_place_alone(served, monkeypatch, caplog):
    def broken(*_):
        raise RuntimeError(PLANTED)

    monkeypatch.setattr(run_rows, "with_memos", broken)
    with caplog.at_level(logging.INFO):
        reply = served.ask(served.user("vi", "viewer"), "GET", "/runs")
    assert reply.status_code == 500
    assert "RuntimeError" in caplog.text
    assert PLANTED not in caplog.text + reply.text


def test_in_an_outage_the_server_is_live_but_not_ready(served, store, monkeypatch):
    def away(key):
        raise ObjectsAway("away")

    token = served.user("vi", "viewer")
    assert served.ask(token, "GET", "/health/ready").status_code == 200
    monkeypatch.setattr(store.objects, "get", away)
    assert served.ask(token, "GET", "/health/ready").status_code == 503
    assert served.ask(None, "GET", "/health/live").json() == {"status": "ok"}


def test_strangers_cannot_fill_the_audit_log(served, store, monkeypatch):
    monkeypatch.setattr(authentication, "STRANGERS_PER_MINUTE", 2)
    assert {served.ask(None, "GET", "/runs").status_code for _ in range(30)} == {401}
    logged = auditing.entries(store, Person(name="a", roles=frozenset({"viewer"}))).entries
    # The requests may straddle the turn of a minute.
    assert 2 <= len(logged) <= 4


def test_metrics_name_routes_and_never_what_a_client_sent(served):
    token = served.user("vi", "viewer")
    served.ask(token, "GET", f"/runs/{PLANTED}")
    text = served.ask(token, "GET", "/metrics").text
    assert 'appliance_http_requests_total{method="GET",route="/runs/{run_id}",status="400"} 1.0' in text
    assert 'appliance_runs{status="running"} 0.0' in text
    assert PLANTED not in text
