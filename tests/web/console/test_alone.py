"""One person with a spreadsheet, a browser and a new server."""

import json
import shlex
import zipfile

import openpyxl
import pytest
from playwright.sync_api import expect

from appliance.accounts import users
from appliance.governance import auditing
from appliance.store import run_rows
from support.browser import choose_file, press, upload
from support.leaks import PLANTED, leaking
from support.terminal import LABELS, knows, tickets
from tests.serving.test_winner import asking, serving
from tests.web.conftest import HOST


@pytest.fixture(autouse=True)
def own_ollama(scripted, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", scripted.url)
    scripted.script = knows({"small:latest": 0.5, "large:latest": 0.95})


@pytest.fixture
def admin(served, signed_in):
    return signed_in(served.url, served.user("admin", "operator", "approver", "data_steward", "admin"))


def workbook(folder):
    book = openpyxl.Workbook()
    book.active.append(["Support tickets", "March"])
    book.active.append(["Nr", "Message from customer", "Category"])
    for row in tickets(120):
        book.active.append([row["id"], f"{PLANTED} {row['text']}", row["label"]])
    book.save(path := folder / "March tickets.xlsx")
    return path


def saved(page, folder, act):
    with page.expect_download() as download:
        act()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_from_a_spreadsheet_to_a_deployed_winner(admin, desk):
    page, path = admin, workbook(desk.folder)
    choose_file(page, path, Nr="Input")
    expect(page.locator("#columns label")).to_have_text(["Nr", "Message from customer", "Category"])
    expect(page.locator("#preview .alert")).to_contain_text("The inputs look like ids")
    page.get_by_label("Nr", exact=True).select_option(label="Id")
    page.get_by_label("Message from customer").select_option(label="Input")
    expect(page.locator("#preview")).to_contain_text("Message from customerInput, typically 4")
    expect(page.locator("#preview")).to_contain_text("billing, delivery, refund")
    assert desk.json("evalset", "list") == []
    press(page, "Import")

    page.get_by_role("link", name="Compare models on it").click()
    expect(page.get_by_role("radio", name="Compare models")).to_be_checked()
    expect(page.get_by_label("March_tickets/1")).to_be_checked()
    page.get_by_label("Baseline").select_option(label="small:latest")
    page.get_by_role("checkbox", name="large:latest").check()
    page.get_by_label("Run name").fill("first")
    page.get_by_label("Most requests").fill("5")
    press(page, "Start")
    expect(page.get_by_role("alert")).to_contain_text("and “Most requests” is 5")
    page.get_by_label("Most requests").fill("")
    press(page, "Start")
    page.get_by_label("Reason for approving your own run").fill("Choosing a model")
    press(page, "Approve and start")
    expect(page.locator(".verdict")).to_contain_text("Switch")
    expect(page.locator("#models tbody td:first-child")).to_have_text(["small:latest", "large:latest"])
    assert run_rows.find(desk.store, "first").results.approval.self_approved

    files = zipfile.ZipFile(saved(page, desk.folder, lambda: press(page, "Download its files")))
    assert "FROM large:latest" in files.read("Modelfile").decode()
    assert page.inner_text("#serve") == "appliance runs serve first"
    with serving(desk, "first") as server:
        assert server.ollama.chat("best", asking("ticket 4")).message.content == LABELS[1]
    saved(page, desk.folder, lambda: press(page, "Download the evidence"))
    saved(page, desk.folder, page.get_by_role("link", name="public key").click)
    desk.appliance(*shlex.split(page.inner_text("#verify"))[1:])

    page.get_by_role("link", name="Wrong answers").click()
    expect(page.get_by_label("Eval set")).to_have_value("March_tickets")
    page.get_by_label("Whose").select_option(label="The baseline's")
    press(page, "Show snippets")
    expect(page.locator("tbody tr").first).to_contain_text("[label]")
    press(page, "Run them again, live")
    expect(page.locator("dd").first).to_contain_text(PLANTED)
    actions = [entry.action for entry in auditing.entries(desk.store, HOST).entries]
    assert (actions[-2:], leaking(desk.store.root)) == (["snippets.read", "items.inspect"], [])

    page.goto("/console/runs/first")
    page.get_by_role("link", name="History of March_tickets").click()
    expect(page.locator("tbody td:first-child")).to_have_text(["large", "small"])
    page.go_back()
    page.get_by_role("link", name="Run again with changes").click()
    expect(page.get_by_role("checkbox", name="large:latest")).to_be_checked()
    page.get_by_label("Most minutes").fill("30")
    page.get_by_label("Reason for approving it yourself").fill("Once more")
    press(page, "Start")
    expect(page.locator(".verdict")).to_contain_text("Switch")

    choose_file(page, desk.csv("other", tickets(9)))
    expect(page.get_by_label("Name", exact=True)).to_have_value("other")
    page.get_by_label("File", exact=True).set_input_files(path)
    expect(page.get_by_label("Name", exact=True)).to_have_value("March_tickets")
    expect(page.get_by_label("Version")).to_have_value("2")


def test_columns_chats_tools_groups_and_no_labels_are_uploaded(admin, desk):
    def row(n):
        turns = [{"role": "user", "content": f"Find order {n}"}]
        call = [{"name": "find", "arguments": {"order": n}}]
        return {"messages": turns, "kit": [{"name": "find"}], "call": call, "a": f"One {n}", "team": n % 4}

    shapes = {
        "calls": ({"kit": "Tools", "call": "Answer"}, {"task": "tools", "offers_tools": True}),
        "bare": (
            {"a": "Input", "team": "Group"},
            {"labelled": False, "groups": 4, "columns": ["messages", "a"]},
        ),
    }
    for name, (uses, wanted) in shapes.items():
        (path := desk.folder / f"{name}.jsonl").write_text("\n".join(json.dumps(row(n)) for n in range(12)))
        upload(admin, path, **uses)
        expect(admin.get_by_role("heading", name=f"Imported {name}/1")).to_be_visible()
        assert wanted.items() <= desk.json("evalset", "show", name).items()


def test_a_second_person_ends_self_approval_until_they_are_disabled(admin, desk, served, signed_in):
    desk.evalset(rows=tickets(5), requires_approval=True)
    admin.get_by_role("link", name="People").click()
    admin.get_by_label("Name", exact=True).fill("bob")
    admin.get_by_role("checkbox", name="Approver decides").check()
    press(admin, "Add")
    code = admin.get_by_label("One-time code").input_value()
    assert served.ask(None, "POST", "/login", json={"code": code}).json()["user"] == "bob"

    admin.goto("/console/new")
    press(admin, "Start")
    expect(admin.get_by_text("An approver other than admin must decide")).to_be_visible()
    run = admin.url
    admin.goto("/console/people")
    admin.locator("#user-bob").get_by_text("Change or disable").click()
    press(admin, "Disable bob")
    expect(admin.locator("#user-bob")).to_contain_text("Disabled")
    admin.goto(run)
    expect(admin.get_by_role("button", name="Approve and start")).to_be_visible()


def test_a_server_shows_the_way_in_at_each_start_until_someone_has_come(served):
    first, second = (users.first_admin(served.store).code for _ in range(2))
    assert [
        served.ask(None, "POST", "/login", json={"code": one}).status_code for one in (first, second)
    ] == [401, 200]
    assert users.first_admin(served.store) is None
