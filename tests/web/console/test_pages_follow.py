"""Pages say what is so now, whatever happened while they were open."""

import difflib
import re
import threading
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from appliance.accounts.local_user import local_person
from appliance.governance import approvals
from appliance.governance.patches import template
from appliance.runs import records
from appliance.store import identity_rows
from support.browser import press
from support.terminal import knows, tickets


@pytest.fixture(autouse=True)
def own_ollama(scripted, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", scripted.url)
    scripted.script = knows(lambda request: 0.95 if "large" in request["model"] else 0.5)


@pytest.fixture
def key(served):
    served.user("bob", "approver")
    return served.user("olga", "operator", "approver")


@pytest.fixture
def olga(served, signed_in, key):
    return signed_in(served.url, key)


def sees(page, text):
    expect(page.locator("main")).to_contain_text(text)


def start(page, name):
    page.goto("/console/new")
    page.get_by_label("Run name").fill(name)
    press(page, "Start")


def decide(page, approval_id, button):
    page.goto(f"/console/approvals/{approval_id}")
    page.get_by_label("Reason").fill("Second thoughts")
    press(page, button)


def test_a_cancelled_runs_request_closes_and_the_badge_and_the_page_follow(olga, desk):
    desk.evalset(rows=tickets(5), requires_approval=True)
    start(olga, "first")
    press(olga, "Cancel run")
    sees(olga, "The run was cancelled")
    start(olga, "first")
    olga.goto("/console/approvals")
    expect(olga.locator("tbody tr")).to_contain_text([re.compile(r"first-2.*Pending", re.S), "Closed"])

    olga.goto("/console/runs/first")
    expect(olga.locator("#waiting")).to_have_text("1")
    approvals.approve(desk.store, local_person(desk.store), "first-2", "Fine")
    expect(olga.locator("#waiting")).to_be_hidden()
    desk.appliance("runs", "resume", "first")
    expect(olga.locator("#models")).to_be_visible()


def test_decisions_that_are_late_taken_back_or_moot(olga, desk):
    desk.evalset(rows=tickets(5), requires_approval=True)
    done = desk.run(code=3)
    olga.goto(f"/console/approvals/{done['approval_id']}")
    olga.get_by_label("Reason").fill("Not today")
    approvals.approve(desk.store, local_person(desk.store), done["approval_id"], "Fine")
    press(olga, "Reject")
    expect(olga.get_by_role("alert")).to_contain_text("has just approved this")
    desk.appliance("runs", "resume", done["run_id"])
    decide(olga, done["approval_id"], "Take the approval back")
    sees(olga, "Approved, later taken back")

    rejected = desk.run(code=3, run_id="unwanted")
    decide(olga, rejected["approval_id"], "Reject")
    olga.get_by_role("link", name="unwanted").click()
    sees(olga, "olga rejected this run: Second thoughts")
    expect(olga.get_by_role("button", name="Resume")).to_have_count(0)
    olga.get_by_role("link", name="Run again with changes").click()
    expect(olga.get_by_label("Spec", exact=True)).to_have_value(re.compile("run_id: unwanted"))
    olga.goto("/console/runs?q=tickets/1")
    expect(olga.get_by_role("row", name="unwanted")).to_contain_text("Rejected")

    olga.goto(f"/console/approvals/{desk.run(code=3)['approval_id']}")
    olga.get_by_label("Reason").fill("Fine")
    desk.appliance("evalset", "withdraw", "tickets", "--reason", "Consent ended")
    press(olga, "Approve")
    sees(olga, "The data is gone")
    expect(olga.get_by_role("button", name="Approve")).to_have_count(0)


def test_a_finding_stands_at_its_line_of_a_series_and_a_viewer_sees_no_secret(olga, desk, served, signed_in):
    desk.evalset(rows=tickets(5))
    first = template()["experiment.py"]
    second = f'{first}import socket\napi_key = "hunter2hunter2"\n'
    third = second.replace("def parse_answer", "# One\n# Two\n\n\ndef parse_answer")
    names, steps = ("a/experiment.py", "b/experiment.py"), ((first, second), (second, third))
    lines = (
        line
        for a, b in steps
        for line in difflib.unified_diff(a.splitlines(True), b.splitlines(True), *names)
    )
    (desk.folder / "a.patch").write_text("".join(lines))
    run = desk.run("--patch", "a.patch", "--approve", "Mine")
    viewer = served.user("vi", "viewer")
    for page, secret in ((olga, "hunter2hunter2"), (signed_in(served.url, viewer), "[hidden]")):
        page.goto(f"/console/approvals/{run['approval_id']}")
        expect(page.locator("tr.added:has(+ tr.finding)")).to_contain_text(["+import socket", secret])
    assert "hunter2" not in page.content()
    assert served.ask(viewer, "POST", f"/runs/{run['run_id']}/evidence").status_code == 403
    assert "patch.diff" not in served.ask(viewer, "POST", f"/runs/{run['run_id']}/files").json()


def test_a_warning_clears_and_workers_follow_when_ollama_dies_and_returns(olga, desk, scripted):
    desk.evalset(rows=tickets(120))
    script, allowed = scripted.script, threading.Semaphore(30)
    scripted.script = lambda request: allowed.acquire(timeout=120) and script(request)
    workers = olga.context.new_page()
    workers.goto("/console/workers")
    expect(workers.locator("#endpoints")).to_contain_text("Ready")
    start(olga, "shaky")
    sees(olga, re.compile("[1-9].* of 120 requests"))

    scripted.stop()
    expect(olga.locator(".note.warn").first).to_contain_text("will be tried again")
    scripted.start()
    allowed.release(40)
    expect(olga.locator(".note.warn")).to_have_count(0)
    assert records.show(desk.store, local_person(desk.store), "shaky").status == "running"
    allowed.release(1000)
    expect(olga.locator("#models")).to_be_visible()
    scripted.stop()
    expect(workers.locator("#endpoints")).to_contain_text("Not usable")


def test_a_hanging_ollama_is_named_on_the_form(olga, scripted, monkeypatch):
    monkeypatch.setattr("appliance.runs.plan.allowlist._PAGE_SECONDS", 0.2)
    over = threading.Event()
    scripted.answer = lambda path, request: over.wait(120) and {}
    olga.goto("/console/new")
    sees(olga, "No answer from Ollama")
    over.set()


def test_the_list_names_a_kept_model_and_warns_of_a_replication_that_fails(olga, desk, scripted):
    desk.evalset(rows=tickets(120))
    desk.run(run_id="down", mode="v1", model=scripted.uri("large"), change={"model": "small"})
    desk.run(run_id="up", mode="v1", change={"model": "large"})
    scripted.script = knows(lambda request: 0.5)
    olga.goto("/console/runs/up")
    olga.get_by_label("Repeats").fill("1")
    press(olga, "Run replication")
    sees(olga, "Does not hold")
    olga.goto("/console/runs/up")
    expect(olga.locator("#head .pill.warn")).to_have_text("Switch, not repeated")
    sees(olga, "A replication did not hold")
    olga.goto("/console/runs")
    expect(olga.get_by_role("row", name="up Test")).to_contain_text("A replication did not hold")
    expect(olga.get_by_role("row", name="down Test")).to_contain_text(re.compile(r"Keep\s*large"))

    olga.goto("/console/runs/up")
    with olga.expect_download():
        press(olga, "Download the evidence")
    olga.goto("/console/audit?person=Olga&action=export")
    expect(olga.locator("tbody tr")).to_contain_text(["run.export"])

    olga.set_viewport_size({"width": 380, "height": 800})
    for path, figure in (
        ("runs", "[data-label=Difference]:has(small)"),
        ("runs/up", "#models td:last-child"),
        ("compare?first=up&second=down", "#contrast [data-label]"),
        ("runs/up/report", "figure img"),
    ):
        olga.goto(f"/console/{path}")
        box = olga.locator(figure).last.bounding_box()
        assert box["x"] + box["width"] <= 380 == olga.evaluate("document.documentElement.scrollWidth")
    # The plots are drawn at 160 pixels an inch, in type of 8.5 points.
    shown = olga.locator("figure img").evaluate_all("all => all.map(one => one.width / one.naturalWidth)")
    assert min(shown) * 8.5 * 160 / 72 >= 9


def test_a_key_is_replaced_on_confirmation_and_a_reload_shows_the_way_on(olga, served, key):
    olga.goto("/console/account")
    olga.get_by_role("link", name="Replace my key").click()
    assert served.ask(key, "GET", "/me").status_code == 200
    press(olga, "Yes, replace it")
    new = olga.get_by_label("Your key").input_value()
    olga.wait_for_load_state()
    olga.reload()
    sees(olga, "if you have not saved it, replace it now")
    assert [served.ask(one, "GET", "/me").status_code for one in (key, new)] == [401, 200]


def test_a_form_outlasts_the_end_of_its_session(olga, desk, key):
    desk.evalset()
    olga.goto("/console/new")
    olga.get_by_label("Run name").fill("kept")
    olga.get_by_role("checkbox", name="small:latest").check()
    for token in identity_rows.tokens(desk.store, "olga"):
        if token.kind == "session":
            identity_rows.revoke(desk.store, token.id, datetime.now(UTC))
    press(olga, "Start")
    sees(olga, "Your session has ended")
    olga.get_by_label("Key or one-time code").fill(key)
    press(olga, "Sign in")
    expect(olga.get_by_label("Run name")).to_have_value("kept")
    expect(olga.get_by_role("checkbox", name="small:latest")).to_be_checked()
