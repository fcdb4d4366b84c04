"""Sessions, CSRF and roles, on every page of the console's table."""

import re

import httpx
import pytest

from appliance.accounts import tokens, users
from appliance.governance import auditing
from appliance.runs import records
from appliance.server import headcount
from appliance.web.console.views import PAGES
from support.terminal import tickets, until
from tests.web.conftest import HOST

GUARDED = [page for page in PAGES if not page.open_to_all]
FOR_VIEWERS = {"/sign-out", "/account/code", "/account/email", "/account/key", "/audit"}
FOR_VIEWERS |= {
    f"/runs/{{run_id}}/{name}"
    for name in ("report.html", "report.zip", "evidence.zip", "winner.zip", "wrong")
}
FILLED = {"reason": "x", "spec": "x", "name": "x", "version": "1", "file_name": "x.csv"}


class Tab(httpx.Client):
    def __init__(self, served):
        super().__init__(base_url=f"{served.url}/console", trust_env=False)

    def csrf(self, path="/account"):
        return re.search(r'name="csrf" value="(\w+)"', self.get(path).text)[1]

    def sign_in(self, secret, **fields):
        return self.post("/sign-in", data={"secret": secret, "csrf": self.csrf("/sign-in"), **fields})

    def visit(self, page, **options):
        return self.request(page.method, re.sub(r"{\w+}", "x", page.path), **options)

    @property
    def signed_in(self):
        return self.get("/runs").status_code == 200


@pytest.fixture
def tab(served, scripted, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", scripted.url)
    with Tab(served) as client:
        yield client


def test_every_page_needs_a_session_and_every_change_a_csrf_token_and_a_role(served, tab, store):
    key = served.user("vi", "viewer")
    for page in GUARDED:
        reply = tab.visit(page, headers={"Authorization": f"Bearer {key}"})
        assert reply.headers["Location"].startswith("/console/sign-in"), page
    assert tab.post("/sign-in", data={"secret": key}).status_code == 403
    stale = tab.csrf("/sign-in")
    tab.sign_in(key)
    csrf = tab.csrf()

    for page in GUARDED:
        if page.method == "GET":
            reply = tab.visit(page)
            assert reply.status_code == (400 if "{" in page.path and "history" not in page.path else 200), (
                page
            )
            assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
            assert "unsafe" not in reply.headers["Content-Security-Policy"]
            assert not re.search(r"<style|\sstyle=|\son\w+=|<script(?! src=\"/console/)", reply.text)
            continue
        for forged in ({}, {"X-CSRF-Token": stale}, {"X-CSRF-Token": csrf, "Sec-Fetch-Site": "same-site"}):
            assert "Refused by csrf" in tab.visit(page, data=FILLED, headers=forged).text, page
        if page.path not in FOR_VIEWERS:
            reply = tab.visit(page, data=FILLED, headers={"X-CSRF-Token": csrf})
            assert (reply.status_code, reply.json()["rule"]) == (403, "roles"), page
    refusals = auditing.entries(store, HOST, action="refusal").entries
    changes = [page for page in GUARDED if page.method != "GET"]
    assert sum(entry.detail["rule"] == "roles" for entry in refusals) == len(changes) - len(FOR_VIEWERS)
    assert tab.get("/nowhere").status_code == 404


def test_an_invitation_gives_a_key_that_serves_the_browser_and_the_terminal(served, tab, command):
    code = served.code("ann", "operator")
    reply = tab.sign_in(code)
    key = re.search(r'value="(mas_\w+)"', reply.text)[1]
    assert {"HttpOnly", "SameSite=lax"} <= set(reply.headers["Set-Cookie"].split("; "))
    session = tab.cookies["appliance-session"]
    assert served.ask(session, "GET", "/me").status_code == 401
    assert tab.get(f"{served.url}/api/v1/me").status_code == 401

    own = re.search(r'value="(mas_\w+)"', tab.post("/account/code", data={"csrf": tab.csrf()}).text)[1]
    assert command(served.url, None, "login", own, "--json")["user"] == "ann"
    tab.post("/sign-out", data={"csrf": tab.csrf()})
    assert tab.get("/runs", headers={"Cookie": f"appliance-session={session}"}).status_code == 303
    assert [tab.sign_in(used).status_code for used in (code, own, session)] == [401] * 3

    link = command(served.url, None, "console", "--json")["url"]
    assert (
        tab.sign_in(link.partition("#")[2], next="//elsewhere.invalid").headers["Location"] == "/console/runs"
    )
    assert tab.sign_in(link.partition("#")[2]).status_code == 401
    assert tab.sign_in(key, next="/console/sets").headers["Location"] == "/console/sets"
    new = re.search(r'value="(mas_\w+)"', tab.post("/account/key", data={"csrf": tab.csrf()}).text)[1]
    assert tab.signed_in
    assert [served.ask(token, "GET", "/me").status_code for token in (key, new)] == [401, 200]
    behind_tls = tab.get("/sign-in", headers={"X-Forwarded-Proto": "https"}).headers["Set-Cookie"]
    assert behind_tls.startswith("__Host-")
    assert "Secure" in behind_tls


def test_a_session_can_do_no_more_than_its_token_and_ends_with_it(served, tab, store, monkeypatch):
    key = served.user("ann", "operator")
    narrow = tokens.create(store, tokens.identify(store, key), roles=("viewer",))
    tab.sign_in(narrow.token)
    assert tab.post("/workers", data={"csrf": tab.csrf(), "count": 2}).status_code == 403
    assert tab.post("/account/code", data={"csrf": tab.csrf()}).status_code == 403
    tokens.revoke(store, HOST, narrow.id)
    assert not tab.signed_in

    tab.sign_in(key)
    headcount.report_sync(store, HOST, 3, 4, 3)
    for count, status in (("many", 400), (5, 403), (2, 303)):
        assert tab.post("/workers", data={"csrf": tab.csrf(), "count": count}).status_code == status
    monkeypatch.setattr("appliance.accounts.sessions.HOURS", -1)
    with Tab(served) as late:
        late.sign_in(key)
        assert not late.signed_in
    assert tab.signed_in
    users.disable(store, HOST, "ann")
    assert not tab.signed_in


def test_the_forms_work_without_scripts_and_a_failed_run_says_why(served, tab, desk, scripted):
    desk.evalset()
    tab.sign_in(served.user("ann", "operator", "admin"))
    form = {"csrf": tab.csrf(), "model": scripted.uri(), "name": "doomed", "requests": 200, "mode": "v2"}
    assert "Choose at least one benchmark" in tab.post("/new", data=form).text
    form["benchmarks"] = "tickets/1"
    estimated = tab.post("/new/estimate", data=form).text
    assert "No time estimate" in estimated
    assert 'value="tickets/1" checked' in estimated

    scripted.script = lambda request: (400, {"error": "no"})
    assert tab.post("/new", data=form).headers["Location"] == "/console/runs/doomed"
    until(lambda: records.show(desk.store, HOST, "doomed").status == "failed")
    assert "Ollama rejects this configuration" in tab.get("/runs/doomed").text
    assert "doomed" in tab.get("/runs?status=failed&q=ANN").text
    assert "No run matches" in tab.get("/runs?status=running").text
    scripted.stop()
    assert "Not usable" in tab.get("/workers").text
    assert tab.post("/runs/doomed/resume", data=form).status_code == 400
    assert "Give it jobs" in tab.post("/workers/local-1/drain", data=form, follow_redirects=True).text
    assert "The log is intact" in tab.post("/audit", data=form).text


def test_a_routers_request_can_be_read_and_approved(served, tab, desk):
    desk.evalset(rows=tickets(50), purpose="training", requires_approval=True)
    page = f"/approvals/{desk.json('route', 'train', desk.route_spec(), code=3)['approval_id']}"
    tab.sign_in(served.user("bob", "approver"))
    assert "Serving or routing" in tab.get(page).text
    tab.post(f"{page}/approve", data={"csrf": tab.csrf(), "reason": "Read the spec"})
    assert "Read the spec" in tab.get(page).text
