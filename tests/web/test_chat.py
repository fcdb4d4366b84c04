"""The Open WebUI function against the real API, with a stand-in for the browser. The lab has the real one."""

import asyncio
import base64
import io
import re
import zipfile
from types import ModuleType

import pytest

from appliance.accounts import users
from appliance.governance import approvals, keys
from appliance.governance.verification import verify_pack
from appliance.server import headcount
from appliance.store import run_rows
from support.leaks import PLANTED, holds
from support.terminal import knows, tickets
from tests.conftest import ROOT
from tests.runs.test_patches import write_patch
from tests.web.conftest import HOST

KEY = "k" * 32
TIMED_OUT = {"error": "Event call timed out. The browser tab may be inactive or closed."}


class Browser:
    """An answer is a text box's text, or a form's fields to change. In a tuple it comes back as it is."""

    def __init__(self, function, url):
        self.pipe, self.history, self.forms, self.downloads = function.Pipe(), [], [], []
        self.pipe.valves = self.pipe.Valves(url=url, key=KEY)

    def say(self, name, text, *answers, **extra):
        answers = list(answers)

        async def call(event):
            if event["type"] == "execute":
                self.downloads.append(base64.b64decode(re.search(r'atob\("(.*?)"', event["data"]["code"])[1]))
                return True
            if event["type"] == "input":
                return answers.pop(0)
            self.forms.append(fields := event["data"]["requestedSchema"]["properties"])
            if isinstance(answer := answers.pop(0), tuple):
                return answer[0]
            defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
            return {"action": "accept", "content": defaults | answer}

        async def emit(event):
            self.history.append(event)

        async def reply():
            body, user = {"messages": [{"role": "user", "content": text}]}, {"email": f"{name}@x.org"}
            options = {"__event_emitter__": emit, "__event_call__": call} | extra
            return "".join([part async for part in self.pipe.pipe(body, user, **options)])

        self.history.append(asyncio.run(reply()))
        assert not answers
        return self.history[-1]

    def sent(self, kind):
        return [event["data"] for event in self.history if isinstance(event, dict) and event["type"] == kind]


@pytest.fixture
def function():
    module = ModuleType("function")
    exec((ROOT / "roles/ui_gateway/files/appliance_function.py").read_text(), vars(module))
    module.POLL_SECONDS = 0.05
    return module


@pytest.fixture
def chat(function, scripted, monkeypatch, request):
    monkeypatch.setenv("OLLAMA_HOST", scripted.url)
    monkeypatch.setenv("APPLIANCE_CHAT_KEY", KEY)
    served = request.getfixturevalue("served")
    for name, roles in {"ann": ("operator", "approver"), "bob": ("approver",), "vi": ("viewer",)}.items():
        users.add(served.store, HOST, name, roles, f"{name}@x.org")
    return Browser(function, served.url)


@pytest.fixture
def waiting(chat, desk):
    """Ann's run, with a patch that tries to hide a line and to run a script."""
    desk.evalset()
    patch = write_patch(desk.folder, "import socket  # <think></table><script>x</script>\u202e").read_text()
    spec = desk.spec(run_id="first").read_text()
    assert "waits for approval" in chat.say("ann", "run", spec, patch, {})
    return lambda: approvals.shown(desk.store, HOST, "first")


def test_the_four_actions_and_the_worker_count_leave_no_item_in_the_chat(chat, desk, scripted, tmp_path):
    desk.evalset(
        rows=[row | {"text": f"{PLANTED} {row['text']}"} for row in tickets(120)], requires_approval=True
    )
    headcount.report_sync(desk.store, HOST, actual=3, maximum=6, gpus=4)
    small, large = (f"ollama://{name}:latest@{scripted.url}" for name in ("small", "large"))
    script = scripted.script
    scripted.script = lambda request: script(request | {"model": request["model"].removesuffix(":latest")})
    tree = {"model": small, "rivals": [large], "benchmarks": ["tickets/1"], "requests": 300, "name": "first"}
    said = chat.say("ann", "New Eval Tree", tree | {"workers": 2}, {"scale": True})
    assert re.search("No time estimate.*`first` waits for approval", said, re.S)
    assert (chat.forms[0]["workers"]["default"], chat.forms[0]["workers"]["maximum"]) == (3, 6)
    assert "GPUs available: 4" in chat.forms[0]["workers"]["description"]
    assert (headcount.headcount(desk.store).desired, scripted.chats) == (2, [])

    assert "`approve ap-" in chat.say("bob", "Approve Patch")
    assert "<td>tickets/1</td><td>confidential</td>" in chat.sent("embeds")[-1]["embeds"][0]
    assert "**Approved.**" in chat.say("bob", "approve", {"reason": "Quarterly check"})
    assert "**Switch" in chat.say("ann", "start first", {})
    assert [status["done"] for status in chat.sent("status")][-2:] == [False, True]
    assert "holds: switch in 2 of 2" in chat.say("ann", "Run Replication", {"repeats": 2})

    chat.say("vi", "Generate Report", {"one": "first"})
    (page,) = chat.sent("embeds")[-1]["embeds"]
    assert re.search("data:image/png.*AI-assisted", page, re.S)
    assert page.count("Content-Security-Policy") == page.count("<script>") == 1
    chat.say("vi", "download first")
    assert {"report.md", "plots/scores.png"} <= set(zipfile.ZipFile(io.BytesIO(chat.downloads[0])).namelist())
    chat.say("vi", "evidence first")
    (tmp_path / "pack.zip").write_bytes(chat.downloads[1])
    assert verify_pack(tmp_path / "pack.zip", keys.describe(desk.store).path).ok

    assert "It is now 5" in chat.say("ann", "workers 5", {})
    assert "room for 6 workers, not 7" in chat.say("ann", "workers", {"count": 7})
    assert "| `first` | completed | switch | `ann` |" in chat.say("vi", "runs")
    assert not holds(repr(chat.history).encode())


def test_only_a_submitted_form_of_another_approver_approves(chat, waiting, function):
    for answer in (TIMED_OUT, True, None, "accept", {"action": "decline", "content": {"reason": "Yes"}}):
        assert "nothing was changed" in chat.say("bob", "approve first", (answer,))
    assert "lacks: Reason" in chat.say("bob", "approve first", {"reason": " "})
    assert "needs a person" in chat.say("bob", "approve first", __event_call__=None)
    assert chat.say("bob", "approve first", __task__="title_generation") == "{}"
    assert "You act as `bob`" in chat.say("bob", "approve first, reason: yes")
    assert "another approver must" in chat.say("ann", "approve first")
    assert "takes the role approver" in chat.say("vi", "approve first")
    function.FORM_SECONDS = -5
    assert "got no answer" in chat.say("bob", "approve first", __event_call__=lambda _: asyncio.sleep(60))
    assert waiting().status == "pending"

    function.FORM_SECONDS = 240
    assert "**Rejected.**" in chat.say("bob", "reject first", {"reason": "No `sockets` <b>"})
    assert (waiting().decided_by, waiting().reason) == ("bob", "No `sockets` <b>")
    assert "`` No `sockets` <b> ``" in chat.say("vi", "review first")


def test_a_patch_shows_as_text_with_each_finding_at_its_line(chat, waiting):
    assert "<think>" not in chat.say("vi", "approvals")
    (page,) = chat.sent("embeds")[-1]["embeds"]
    line = "+    import socket  # &lt;think&gt;&lt;/table&gt;&lt;script&gt;x&lt;/script&gt;\\u202e"
    number = waiting().findings[0].line
    assert f'<tr class="added"><td>{number}</td><td>{line}</td></tr><tr class="finding">' in page
    assert page.count("<tr") == len(waiting().patch.splitlines()) + len(waiting().findings) + 2


def test_an_account_that_is_no_users_gets_nothing(chat, waiting, function):
    before = len(chat.history)
    replies = {chat.say("eve", words.partition("|")[0]) for words in ("help", *function.COMMANDS.values())}
    assert len(chat.history) == before + len(function.COMMANDS) + 1
    (reply,) = replies
    assert "no user has this chat account" in reply


def test_a_fault_is_explained_and_changes_nothing(chat, desk):
    assert "no eval set yet" in chat.say("ann", "new")
    assert "No run is completed" in chat.say("ann", "report")
    assert "no run" in chat.say("ann", "watch ..")
    assert "nothing was changed" in chat.say("ann", "run", "mode: eval", TIMED_OUT)
    assert "The spec" in chat.say("ann", "run", "", "")
    assert run_rows.latest(desk.store) == []
    for valves, said in (
        ({"key": ""}, "has no key"),
        ({"key": "x" * 32}, "does not know"),
        ({"key": KEY, "url": f"{chat.pipe.valves.url}/console"}, "does not answer"),
        ({"url": "https://127.0.0.1:1", "ca_file": "missing.pem"}, "ca\\_file is wrong"),
    ):
        chat.pipe.valves = chat.pipe.valves.model_copy(update=valves)
        assert said in chat.say("ann", "runs")


def test_models_are_compared_in_one_table(chat, desk, scripted):
    desk.evalset()
    scripted.script = knows({"small:latest": 0.5, "large:latest": 0.95})
    small, large = (f"ollama://{name}:latest@{scripted.url}" for name in ("small", "large"))
    said = chat.say(
        "ann", "Compare Models", {"model": small, "rivals": [large], "benchmarks": ["tickets/1"]}, {}
    )
    assert re.search(r"Switch.*\| Model \| Quality.*\n\| small:latest \|.*\n\| large:latest \|", said, re.S)
