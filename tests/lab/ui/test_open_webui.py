"""The Open WebUI that the role installed, in Chromium."""

import re
import secrets
import zipfile

import httpx
import pytest
import yaml
from playwright.sync_api import expect

from appliance.accounts import users
from appliance.cluster.topology.flows import PORTS
from appliance.governance import approvals
from appliance.server import headcount
from appliance.web.client import trust
from lab import machines
from support.leaks import PLANTED
from tests.lab.test_run import holding
from tests.lab.test_winner import served
from tests.runs.test_patches import write_patch

pytestmark = pytest.mark.ui

MARK = secrets.token_hex(2)
PASSWORD = secrets.token_hex(12)


@pytest.fixture(scope="module")
def api(lab):
    """Open WebUI's own, as its admin."""
    url, authority = f"https://{lab.site.only('ui-gateway').address}", trust(str(lab.site.authority_file()))
    with httpx.Client(base_url=url, verify=authority, trust_env=False, timeout=120) as http:
        login = {
            "email": "admin@ui-gateway.internal",
            "password": lab.site.vault.lasting_password("open-webui"),
        }
        token = http.post("/api/v1/auths/signin", json=login).raise_for_status().json()["token"]
        http.headers["Authorization"] = f"Bearer {token}"
        yield http


@pytest.fixture(scope="module")
def person(lab, api, new_page):
    def signed_in(name, *roles):
        email = f"{name}-{MARK}@example.org"
        if roles:
            lab.call(users.add, name=f"{name}-{MARK}", roles=roles, email=email)
        account = {"name": name.title(), "email": email, "password": PASSWORD, "role": "user"}
        api.post("/api/v1/auths/add", json=account).raise_for_status()
        page = new_page(str(api.base_url))
        page.goto("/auth")
        page.locator("#email").fill(email)
        page.locator("#password").fill(PASSWORD)
        page.keyboard.press("Enter")
        expect(page.locator("#chat-input")).to_be_visible()
        return page

    return signed_in


@pytest.fixture(scope="module")
def ann(person):
    return person("ann", "operator", "approver")


@pytest.fixture(scope="module")
def bob(person):
    return person("bob", "approver")


def say(page, text):
    """In a new chat. Gives the reply."""
    page.locator("#sidebar-new-chat-button").first.dispatch_event("click")
    expect(page.locator(".chat-assistant")).to_have_count(0)
    page.locator("#chat-input").fill(text)
    page.locator("#send-message-button").click()
    return page.locator(".chat-assistant").last


def submit(page):
    page.get_by_role("button", name="Submit", exact=True).click()


def patched(lab, page, run_id):
    """Submits a run whose patch holds markup, and a line that Open WebUI's Markdown would fold away."""
    spec = lab.spec(10, items=5) | {"run_id": run_id, "mode": "eval", "search": {}}
    patch = write_patch(
        lab.folder, "import socket  # <think><img src=x onerror=alert(1)></think>"
    ).read_text()
    reply = say(page, "run")
    for title, text in (("Run spec", yaml.safe_dump(spec)), ("Patch", patch)):
        page.get_by_role("textbox", name=title).fill(text)
        page.get_by_role("button", name="Confirm").click()
    submit(page)
    expect(reply).to_contain_text("waits for approval")
    return lambda: lab.call(approvals.shown, approval_id=run_id)


@pytest.fixture(scope="module", autouse=True)
def neglected(lab, ann, person):
    """A form that is filled in and left open. Its four minutes pass while the other tests run."""
    approval, page = patched(lab, ann, f"neglected-{MARK}"), person("cy", "approver")
    reply = say(page, f"approve neglected-{MARK}")
    page.get_by_label("Reason").fill("I will think about it")
    return page, reply, approval


def test_a_tree_is_started_approved_replicated_and_reported(lab, ann, bob, shot):
    name, evalset = f"tree-{MARK}", lab.imported(30)
    lab.command("workers", "sync")
    ann.goto("/")
    expect(ann.get_by_text("Repeat a run with fixed seeds")).to_be_visible()
    shot(ann, "chat-home")
    ann.get_by_text("Choose models, benchmarks and a budget").click()
    ann.get_by_label("Baseline").select_option(label="small:lab")
    ann.get_by_label("Benchmarks").select_option(label=f"{evalset}/1: confidential, 30 rows")
    ann.get_by_label("Most requests").fill("60")
    ann.get_by_label("Workers").fill("2")
    ann.get_by_label("Run name").fill(name)
    expect(ann.get_by_text("GPUs available: 0. Workers now: 2")).to_be_visible()
    shot(ann, "chat-new")
    submit(ann)
    expect(ann.get_by_role("dialog")).to_contain_text(re.compile("for up to|sends up to"))
    shot(ann, "chat-estimate")
    submit(ann)
    expect(ann.locator(".chat-assistant").last).to_contain_text(f"{name} waits for approval")
    expect(say(ann, f"approve {name}")).to_contain_text("another approver must approve it")

    reply = say(bob, "Approve Patch")
    bob.get_by_label("Request").select_option(label=f"{name}, from ann-{MARK}")
    submit(bob)
    expect(bob.frame_locator("iframe").get_by_role("row", name=f"{evalset}/1 confidential")).to_be_visible()
    bob.get_by_role("button", name=re.compile("approve ap-")).last.click()
    bob.get_by_label("Reason").fill("Quarterly check")
    submit(bob)
    expect(reply).to_contain_text("Approved.")
    assert lab.call(approvals.shown, approval_id=name).decided_by == f"bob-{MARK}"

    reply = say(ann, f"start {name}")
    submit(ann)
    expect(ann.get_by_text(re.compile(r": \d+%")).first).to_be_visible()
    shot(ann, "chat-progress")
    expect(reply).to_contain_text(f"report {name}", timeout=900_000)
    assert lab.summary(name).status == "completed"

    reply = say(ann, f"Run Replication {name}")
    ann.get_by_label("Repeats").fill("1")
    submit(ann)
    expect(reply).to_contain_text(f"report {name}", timeout=900_000)
    assert len(lab.summary(f"{name}-replication").replication.repeats) == 1
    shot(ann, "chat-replication")

    say(bob, f"Generate Report {name}")
    report = bob.frame_locator("iframe")
    expect(report.locator("body")).to_contain_text("AI-assisted")
    assert report.locator("img").first.evaluate("image => image.decode().then(() => image.naturalWidth)")
    report.locator("img").first.scroll_into_view_if_needed()
    shot(bob, "chat-report")
    for verb in ("download", "evidence"):
        with bob.expect_download() as download:
            say(bob, f"{verb} {name}")
        download.value.save_as(lab.folder / f"{verb}.zip")
    assert "report.md" in zipfile.ZipFile(lab.folder / "download.zip").namelist()
    lab.command("verify", "evidence.zip", "--key", lab.json("key", "show")["path"])


def test_a_patch_shows_as_text_beside_its_findings_and_is_rejected_with_a_reason(lab, ann, bob, shot):
    approval = patched(lab, ann, f"patched-{MARK}")
    reply = say(bob, f"review patched-{MARK}")
    frame = bob.frame_locator("iframe")
    expect(frame.locator(".added").first).to_contain_text(
        "import socket  # <think><img src=x onerror=alert(1)>"
    )
    expect(frame.locator(".finding").first).to_contain_text(approval().findings[0].message)
    expect(reply).to_contain_text("reject ap-")
    frame.locator("h2").first.scroll_into_view_if_needed()
    shot(bob, "chat-patch")
    reply = say(bob, f"reject patched-{MARK}")
    bob.get_by_label("Reason").fill("It needs no socket")
    submit(bob)
    expect(reply).to_contain_text("Rejected.")
    assert (approval().status, approval().reason) == ("rejected", "It needs no socket")


def test_the_worker_count_is_set_as_the_person(lab, ann):
    reply = say(ann, "Workers")
    ann.get_by_role("spinbutton").fill("2")
    submit(ann)
    expect(reply).to_contain_text("It is now 2.")
    assert lab.call(headcount.headcount).set_by == f"ann-{MARK}"


def test_an_account_that_is_no_users_gets_nothing_and_nobody_can_sign_up(api, person, shot):
    eve = person("eve")
    expect(say(eve, "runs")).to_contain_text("no user has this chat account's e-mail address")
    shot(eve, "chat-stranger")
    account = {"name": "Mal", "email": "mal@example.org", "password": PASSWORD}
    assert api.post("/api/v1/auths/signup", json=account).status_code == 403
    assert [model["id"] for model in api.get("/api/models").json()["data"]] == ["appliance"]


def test_a_form_that_times_out_approves_nothing(neglected, shot):
    page, reply, approval = neglected
    expect(reply).to_contain_text("The form got no answer, so nothing was changed.", timeout=400_000)
    expect(page.get_by_label("Reason")).to_have_count(0)
    shot(page, "chat-timeout")
    assert approval().status == "pending"


def test_the_chats_are_kept_with_no_item_and_no_key(lab):
    state = machines.disk("ui-gateway") / "var"
    assert holding(state, f"tree-{MARK}")
    assert holding(state, PLANTED, lab.site.vault.password("chat")) == []


def test_workers_cannot_have_open_webuis_packages(lab):
    fetch = "python3 -c 'import urllib.request as web; web.urlopen(\"https://mirror.internal:3141/simple/ldap3/\")'"
    lab.on("ui-gateway", f"SSL_CERT_FILE=/etc/appliance/ca.pem {fetch}")
    assert "403" in lab.on("worker-01", f"SSL_CERT_FILE=/etc/appliance/ca.pem {fetch}", check=False).stderr


def test_a_comparison_shows_its_table_and_its_winner_is_a_model_that_open_webui_can_call(lab, api, ann, shot):
    name, model = f"compared-{MARK}", lab.site.cluster.models[0].name
    spec = lab.spec(10, items=5) | {"run_id": name, "mode": "compare", "search": {}, "resources": {}}
    lab.json("runs", "watch", lab.begin(spec | {"variants": {"held": {"decoding": {"constrained": True}}}}))
    expect(say(ann, f"watch {name}").get_by_role("row", name=model)).to_be_visible()
    shot(ann, "chat-table")
    say(ann, "Compare Models")
    expect(ann.get_by_label("Judge")).to_be_visible()

    with served(lab, name) as token:
        url = f"https://orchestrator.internal:{PORTS['winner']}"
        settings = {
            "openai": {
                "OPENAI_API_BASE_URLS": [f"{url}/v1"],
                "OPENAI_API_KEYS": [token],
                "OPENAI_API_CONFIGS": {},
            },
            "ollama": {"OLLAMA_BASE_URLS": [url], "OLLAMA_API_CONFIGS": {"0": {"key": token}}},
        }
        for (dialect, own), called in zip(settings.items(), ("winner", "winner:latest"), strict=True):
            switch, path = f"ENABLE_{dialect.upper()}_API", f"/{dialect}/config/update"
            api.post(path, json=own | {switch: True}).raise_for_status()
            assert called in [one["id"] for one in api.get("/api/models?refresh=true").json()["data"]]
            ann.goto(f"/?models={called}")
            ann.locator("#chat-input").fill("Where is my parcel?")
            ann.locator("#send-message-button").click()
            body = {"model": called, "messages": [{"role": "user", "content": "Where is my parcel?"}]}
            said = api.post("/api/chat/completions", json=body).json()["choices"][0]["message"]["content"]
            expect(ann.locator(".chat-assistant").last).to_contain_text(said.split()[0])
            shot(ann, f"chat-winner-{dialect}")
            api.post(path, json=own | {switch: False}).raise_for_status()
