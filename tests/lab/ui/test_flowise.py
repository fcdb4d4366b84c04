"""The Flowise that the role installed, in Chromium."""

import re
import secrets

import httpx
import pytest
import yaml
from playwright.sync_api import expect

from appliance.accounts import tokens
from appliance.cluster.topology.hosts import FLOWISE
from appliance.server import headcount
from appliance.web.client import Client, trust
from lab.adapting import FLOWISE_USER
from tests.runs.test_patches import write_patch

pytestmark = pytest.mark.ui


@pytest.fixture(scope="module")
def flo(lab):
    """Flowise's holder. She may approve others' runs."""
    lab.on("orchestrator", f"appliance-local users add {FLOWISE_USER} --role operator,approver", check=False)
    printed = lab.on("orchestrator", f"appliance-local users recover {FLOWISE_USER}").stdout
    client = Client(lab.site.url, authority=str(lab.site.authority_file()))
    lab.tokens[FLOWISE_USER] = client.call(tokens.log_in, code=printed.split()[-1]).token
    return FLOWISE_USER


@pytest.fixture(scope="module")
def page(lab, flo, new_page):
    page = new_page(f"https://{FLOWISE}")
    page.goto("/signin")
    page.locator("input[name=username]").fill("admin@ui-gateway.internal")
    page.locator("input[name=password]").fill(lab.site.vault.lasting_password("flowise"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("Agentflows").first).to_be_visible()
    return page


def open_chat(page):
    """Gives its history, which takes the place of the form."""
    with page.expect_response(re.compile("internal-chatmessage")) as history:
        page.get_by_role("button", name="chat", exact=True).click()
    return history.value.json()


def run_flow(page, title, **fields):
    """Gives the reply."""
    if title:
        page.goto("/agentflows")
        page.get_by_text(title, exact=True).click()
    if open_chat(page):
        page.get_by_role("button", name="clear", exact=True).click()
        with page.expect_response(lambda reply: reply.request.method == "DELETE"):
            page.get_by_role("dialog").get_by_role("button", name="Clear").click()
        page.reload()
        assert not open_chat(page)
    for name, value in fields.items():
        page.locator(f"input[name={name}]").fill(str(value))
    page.get_by_role("button", name="Submit").click()
    return page.locator(".markdownanswer").last


def test_a_tree_is_started_handed_over_for_approval_replicated_and_reported(lab, flo, page, shot):
    page.goto("/agentflows")
    expect(page.get_by_text("Generate Report")).to_be_visible()
    shot(page, "flowise-flows")
    tree = {
        "model": "small:lab",
        "rivals": "none",
        "benchmarks": lab.imported(30),
        "requests": 60,
        "workers": 2,
    }
    reply = run_flow(page, "New Eval Tree", **tree)
    expect(reply).to_contain_text("waits for approval")
    shot(page, "flowise-new")
    link = reply.get_by_role("link", name="decide in the console").get_attribute("href")
    assert link.startswith(f"{lab.site.url}/console/approvals/ap-")
    approval = lab.json("approvals", "show", link.rpartition("/")[2])
    run_id, approve = approval["run_id"], ("approvals", "approve", approval["id"], "--reason", "Read it")

    assert "flo submitted this run" in lab.command(*approve, who=flo, code=2).stderr
    lab.tokens["flows"] = lab.site.vault.password("flows")
    assert "the flows key" in lab.command(*approve, who="flows", code=2).stderr
    lab.command(*approve, who="ada")
    expect(run_flow(page, "Approval", run=run_id)).to_contain_text("is running")
    assert lab.json("runs", "watch", run_id)["status"] == "completed"

    expect(run_flow(page, "Approval", run=run_id).get_by_role("row", name="small:lab").first).to_be_visible()
    shot(page, "flowise-table")
    alone = {"model": "small:lab", "rivals": "none", "benchmarks": tree["benchmarks"]}
    expect(run_flow(page, "Compare Models", **alone)).to_contain_text("A comparison needs two entries")
    expect(run_flow(page, "Run Replication", run=run_id, repeats=1)).to_contain_text("is running")
    assert len(lab.json("runs", "watch", f"{run_id}-replication")["replication"]["repeats"]) == 1
    reply = run_flow(page, "Generate Report", run=run_id)
    expect(reply).to_contain_text("AI-assisted")
    shot(page, "flowise-report")


def test_the_approval_step_shows_the_scan_and_decides_nothing(lab, page, shot):
    (lab.folder / "spec.yaml").write_text(
        yaml.safe_dump(lab.spec(10, items=5) | {"mode": "eval", "search": {}})
    )
    run_id = lab.json("run", "spec.yaml", "--patch", write_patch(lab.folder, "import socket"), code=3)[
        "run_id"
    ]
    expect(run_flow(page, "Approval", run=run_id)).to_contain_text(re.compile(r"experiment.py:\d+: .*socket"))
    shot(page, "flowise-approval")
    assert lab.json("approvals", "show", run_id)["status"] == "pending"


def test_an_exported_flow_is_imported_and_sets_the_worker_count(lab, flo, page):
    lab.command("front-ends")
    page.goto("/v2/agentcanvas")
    page.get_by_title("Settings").click()
    page.locator("input[type=file][accept='.json']").set_input_files(lab.folder / "front-ends/workers.json")
    page.get_by_title("Save Agents").click()
    page.get_by_role("dialog").get_by_role("textbox").fill(f"Imported {secrets.token_hex(2)}")
    page.get_by_role("dialog").get_by_role("button", name="Save").click()
    page.wait_for_url(re.compile("agentcanvas/."))
    expect(run_flow(page, None, count=2)).to_contain_text("The desired worker count is now 2.")
    assert lab.call(headcount.headcount).set_by == flo
    lab.command("workers", "sync")
    expect(run_flow(page, "Workers", count=500)).to_contain_text("room for 8 workers, not 500")


def test_no_flow_runs_for_a_stranger(lab):
    flow = lab.on(
        "ui-gateway", "cd /; runuser -u flowise -- psql -Atc 'SELECT id FROM chat_flow LIMIT 1'"
    ).stdout.strip()
    url, authority = (
        f"https://{lab.site.only('ui-gateway').address}/api/v1",
        trust(str(lab.site.authority_file())),
    )
    with httpx.Client(base_url=url, verify=authority, trust_env=False, headers={"Host": FLOWISE}) as http:
        for route in ("prediction", "internal-prediction"):
            reply = http.post(
                f"/{route}/{flow}", json={"form": {"count": "1"}}, extensions={"sni_hostname": FLOWISE}
            )
            assert reply.status_code == 401
