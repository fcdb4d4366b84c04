"""An operator who never opens a terminal."""

import difflib
import re
import threading
import zipfile

import pytest
from playwright.sync_api import expect

from appliance.accounts import tokens
from appliance.governance import approvals, keys
from appliance.governance.patches import template
from appliance.governance.verification import verify_pack
from appliance.runs import records
from appliance.sandbox import box
from appliance.server import headcount
from appliance.store import run_rows
from support.browser import choose_file, press
from support.leaks import PLANTED, holds, leaking
from support.terminal import tickets
from tests.web.conftest import HOST

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture(autouse=True)
def own_ollama(scripted, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", scripted.url)


def test_a_tree_is_started_approved_watched_replicated_and_reported(
    served, desk, signed_in, scripted, monkeypatch
):
    desk.evalset(rows=tickets(120), requires_approval=True)
    headcount.report_sync(desk.store, HOST, actual=3, maximum=6, gpus=4)
    ann = signed_in(served.url, served.user("ann", "operator"))
    ann.get_by_role("link", name="New eval tree").click()
    expect(ann.get_by_label("Workers", exact=True)).to_have_value("3")
    expect(ann.get_by_text("4 GPUs available")).to_be_visible()
    ann.get_by_label("Baseline").select_option(label="small:latest")
    ann.get_by_role("checkbox", name="large:latest").check()
    ann.get_by_label("Most requests").fill("300")
    ann.get_by_label("Workers", exact=True).fill("4")
    ann.get_by_label("Also scale the cluster").check()
    ann.get_by_label("Run name").fill("first")
    ann.get_by_label("tickets/1").check()
    expect(ann.locator("#estimate")).to_contain_text("no earlier run here has timed")
    press(ann, "Start")
    expect(ann.get_by_text("Waiting for approval.")).to_be_visible()
    resources = run_rows.find(desk.store, "first").plan.spec.resources
    assert (resources.max_requests, resources.max_parallel_workers) == (300, 4)
    assert (headcount.headcount(desk.store).desired, scripted.chats) == (4, [])

    bob = signed_in(served.url, served.user("bob", "approver"))
    bob.get_by_role("link", name="Approvals").click()
    bob.get_by_role("link", name="first").click()
    expect(bob.get_by_role("row", name="tickets/1 Confidential")).to_be_visible()
    bob.get_by_label("Reason").fill("Quarterly check")
    press(bob, "Approve")
    expect(bob.get_by_text("ann can start the run now")).to_be_visible()

    # The rival stalls, so that what is seen next is the tree of a run that is under way.
    script, go_on = scripted.script, threading.Event()
    monkeypatch.setattr("appliance.runs.execute.journal._BEAT_SECONDS", 0.01)
    scripted.script = lambda request: (
        (request["model"] == "small:latest" or go_on.wait(120))
        and script(request | {"model": request["model"].removesuffix(":latest")})
    )
    press(ann, "Start run")
    ann.get_by_role("group", name="Search tree").get_by_role("link", name="Node 1:").click()
    expect(ann.locator("#node")).to_contain_text("Model small:latest → large:latest")
    assert run_rows.find(desk.store, "first").status == "running"
    go_on.set()
    expect(ann.locator(".verdict")).to_contain_text("Switch")
    tree = run_rows.find(desk.store, "first").results.tree
    expect(ann.locator("a.node")).to_have_count(len(tree.nodes))
    expect(ann.locator("a.point.on")).to_have_count(len(tree.front))
    ann.locator("#node-0").focus()
    ann.keyboard.press("Enter")
    expect(ann.locator("#node")).to_contain_text(f"Score{tree.nodes[0].score:.3f}")
    expect(ann.locator("#node-0")).to_be_focused()

    ann.get_by_label("Repeats").fill("2")
    press(ann, "Run replication")
    expect(ann.locator(".verdict")).to_contain_text("The verdict holds: switch in 2 of 2 repeats")

    ann.goto("/console/runs/first")
    ann.get_by_role("link", name="Generate report").click()
    expect(ann.get_by_role("article")).to_contain_text(re.compile("The verdict holds.*AI-assisted", re.S))
    assert ann.get_by_role("img", name="scores").evaluate(
        "image => image.decode().then(() => image.naturalWidth)"
    )
    saved = {}
    for name in ("Markdown and plots", "Evidence pack"):
        with ann.expect_download() as download:
            press(ann, name)
        saved[name] = download.value.path()
    with zipfile.ZipFile(saved["Markdown and plots"]) as archive:
        linked = re.findall(r"\((plots/\w+\.png)\)", archive.read("report.md").decode())
        assert sorted(archive.namelist()) == sorted([*linked, "report.md"])
    assert verify_pack(saved["Evidence pack"], keys.describe(desk.store).path).ok

    ann.goto("/console/compare?first=first&second=first-replication")
    expect(ann.get_by_role("row", name="accuracy")).to_contain_text("0.0 points")
    ann.goto("/console/new?like=first")
    expect(ann.get_by_role("checkbox", name="large:latest")).to_be_checked()
    expect(ann.get_by_label("Most requests")).to_have_value("300")
    expect(ann.locator("#estimate")).to_contain_text(re.compile(r"About \d+ \w+ for up to"))

    ann.get_by_role("link", name="Workers").click()
    ann.get_by_label("Worker count").fill("5")
    press(ann, "Set worker count")
    expect(ann.locator("#headcount")).to_contain_text("the next one scales to 5")
    ann.goto("/console/audit?action=workers.desire&person=ann")
    expect(ann.locator("tbody tr")).to_have_count(2)


def test_markup_stays_text_and_a_submitter_cannot_approve(served, desk, signed_in, monkeypatch):
    monkeypatch.setattr(box, "require_sandbox", lambda: None)
    desk.evalset(description=MARKUP)
    source = template()["experiment.py"]
    changed = f"{source}import socket  # {MARKUP}\u202e\n"
    names = ("a/experiment.py", "b/experiment.py")
    patch = desk.folder / "change.patch"
    patch.write_text(
        "".join(difflib.unified_diff(source.splitlines(True), changed.splitlines(True), *names)), "utf-16"
    )

    ann, key = (
        signed_in(served.url, served.user("ann", "operator", "approver")),
        served.user("bob", "approver"),
    )
    ann.goto("/console/new")
    ann.get_by_label("tickets/1").check()
    ann.get_by_text("Add a patch").click()
    ann.get_by_label("Read the patch from a file").set_input_files(patch)
    expect(ann.locator("#estimate")).to_contain_text("carries a patch")
    ann.get_by_label("Run name").fill(f'">{MARKUP}')
    press(ann, "Start")
    expect(ann.get_by_role("alert")).to_contain_text("“Run name”: use up to 100 letters")
    expect(ann.get_by_label("Run name")).to_have_value(f'">{MARKUP}')
    ann.get_by_label("Run name").fill("patched")
    press(ann, "Start")
    ann.get_by_role("link", name="See the request").click()
    expect(ann.locator("tr.added")).to_contain_text(f"+import socket  # {MARKUP}\\u202e")
    expect(ann.locator("tr.added + tr.finding").first).to_be_visible()
    expect(ann.locator("#scan")).to_contain_text("socket")
    asked = approvals.shown(desk.store, HOST, "patched")
    assert asked.patch == patch.read_text("utf-16")

    expect(ann.get_by_role("button", name="Approve")).to_have_count(0)
    ann.get_by_label("Reason").fill("Mine")
    ann.get_by_role("button", name="Reject").evaluate("(b, to) => b.formAction = to", f"{ann.url}/approve")
    press(ann, "Reject")
    expect(ann.get_by_role("alert")).to_contain_text("two-person rule")

    bob = signed_in(served.url, key)
    press(bob, "Sign out")
    code = tokens.own_code(desk.store, tokens.identify(desk.store, key)).token
    bob.goto(f"/console/approvals/{asked.id}#{code}")
    press(bob, "Sign in")
    bob.get_by_label("Reason").fill(MARKUP)
    bob.get_by_label("Days that it lasts").press("Enter")
    assert approvals.shown(desk.store, HOST, asked.id).status == "pending"
    press(bob, "Reject")
    expect(bob.get_by_role("complementary")).to_contain_text("Rejected by")
    assert records.show(desk.store, HOST, "patched").status == "cancelled"
    for path in (
        f"approvals/{asked.id}",
        "runs/patched",
        "sets",
        "sets/tickets/1",
        "audit",
        f"runs/{MARKUP[:28]}",
    ):
        bob.goto(f"/console/{path}")
        expect(bob.locator("main")).to_contain_text(MARKUP[:28])
        expect(bob.locator("main img, main script")).to_have_count(0)


def test_an_uploads_text_ends_up_in_the_bundle_and_nowhere_else(served, desk, signed_in, monkeypatch, caplog):
    monkeypatch.setattr(
        "appliance.evalsets.readers.formats.read", lambda _: pytest.fail("the server read it")
    )
    path = desk.csv("tickets", [row | {"text": f"{PLANTED} {row['text']}"} for row in tickets(30)])
    ann = signed_in(served.url, served.user("ann", "operator"))

    choose_file(ann, path)
    ann.get_by_text("How to read the file").click()
    ann.get_by_label("Answer by name").fill("category")
    ann.keyboard.press("Tab")
    expect(ann.get_by_role("alert")).to_contain_text('tickets.csv has no column "category"')
    assert "--" not in ann.get_by_role("alert").inner_text()
    assert leaking(desk.store.root) == []

    ann.get_by_label("Answer by name").fill("")
    ann.keyboard.press("Tab")
    press(ann, "Import")
    expect(ann.get_by_role("heading", name="Imported tickets/1")).to_be_visible()
    expect(ann.get_by_text("30 rows, confidential")).to_be_visible()
    assert leaking(desk.store.root) == []
    assert desk.store.objects.listing("uploads/") == {}
    ann.get_by_role("link", name="See its manifest").click()
    expect(ann.get_by_text("billing, delivery, refund")).to_be_visible()
    assert not holds(ann.content().encode() + caplog.text.encode())


def test_a_user_links_their_own_chat_account(served, signed_in):
    page = signed_in(served.url, served.user("ann", "viewer"))
    page.goto("/console/account")
    for address, said in (
        ("Ann@x.org", "The chat account ann@x.org acts as you"),
        ("", "No chat account acts"),
    ):
        page.get_by_label("e-mail address").fill(address)
        press(page, "Save address")
        expect(page.get_by_text(said)).to_be_visible()


def test_a_steward_says_in_the_upload_form_that_names_are_public(served, desk, signed_in):
    cho = signed_in(served.url, served.user("cho", "data_steward"))
    choose_file(cho, desk.csv("tickets", tickets(30)))
    cho.get_by_label("names are not confidential").check()
    press(cho, "Import")
    cho.get_by_role("link", name="See its manifest").click()
    expect(cho.get_by_text("not confidential")).to_be_visible()
    assert "- billing" in (desk.store.bundles / "tickets/1/manifest.yaml").read_text()


def test_a_comparison_without_labels_shows_its_table(served, desk, signed_in, scripted):
    desk.evalset(rows=[{"text": row["text"]} for row in tickets(30)], task="text")
    run_id = desk.json("compare", "tickets", scripted.uri("small"), "large")["run_id"]
    ann = signed_in(served.url, served.user("ann", "operator"))
    ann.get_by_role("link", name=run_id).click()
    expect(ann.locator("#models")).to_contain_text(re.compile("Agreement.*small.*large.*%", re.S))
    ann.get_by_role("link", name="Generate report").click()
    expect(ann.get_by_role("article")).to_contain_text("What to do next")
    ann.goto(f"/console/compare?first={run_id}&second={run_id}")
    expect(ann.get_by_role("heading", name="Compare two runs")).to_be_visible()
