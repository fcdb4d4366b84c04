"""Text stops at the worker: a string planted in items, ids, corpus rows and replies is stored nowhere."""

import base64
import difflib
import json
import os
import re
import shutil
import signal
import sys
import threading
from pathlib import Path

import psutil
import pytest

from appliance.system.programs import program
from appliance.worker.template import experiment
from support.leaks import PLANTED, holds, leaking
from support.scripted import chance, question, reply, ruling
from support.scripted_agents import is_for_agent, liking
from support.terminal import LABELS, tickets, until

RETRIEVAL = {"corpus": "solved", "embedding_model": "embedder"}


def planted(rows):
    return [row | {"id": f"{PLANTED}-{row['id']}", "text": f"{PLANTED} {row['text']}"} for row in rows]


def talkative(request):
    """Every kind of reply, each with the planted string in it."""
    if "Instruction:" in question(request):
        return json.dumps({"prompt": f"Classify the text. Reply with one of {{labels}}, not {PLANTED}"})
    if is_for_agent(request):
        return liking("retrieval on", "few-shot")(request["messages"])
    if "verdict" in json.dumps(request.get("format")):
        case = json.loads(question(request))
        verdict = "correct" if case["response"] == case["reference"] else "incorrect"
        return reply(json.dumps({"verdict": verdict})) | {"thinking": PLANTED}
    said = f"{PLANTED.upper()}reply {question(request)}"
    kinds = [
        f"{said} The answer is {LABELS[0]}.",
        f"<think>{said}</think>{LABELS[1]}",
        PLANTED,
        reply(said, done_reason="length"),
        reply(said + "!" * 40, done=False),
        (400, {"error": f"the input length exceeds the context length: {said}"}),
    ]
    return kinds[int(chance(request["messages"]) * len(kinds))]


@pytest.fixture(scope="module")
def fonts():
    from matplotlib import font_manager

    return font_manager.mpl.get_cachedir()


@pytest.fixture
def watched(desk, fonts, tmp_path, monkeypatch):
    """A desk whose commands can write only under the test's folder, and whose output is kept there too."""
    for name in ("HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "HF_HOME"):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(name, str(tmp_path / name))
    # Spares each test the search for fonts.
    shutil.copytree(fonts, tmp_path / "XDG_CACHE_HOME" / "matplotlib")
    run = desk.appliance

    def recorded(*arguments, **options):
        # A run loads the most libraries, and those choose their folders at import.
        done = run(*arguments, fresh=arguments[0] == "run" or "resume" in arguments, **options)
        with (tmp_path / "terminal.log").open("a") as log:
            log.write(done.stdout + done.stderr)
        return done

    desk.appliance, desk.ollama.script = recorded, talkative
    source = desk.csv("source", planted(tickets(90)))
    columns = ("--version", 1, "--input", "text", "--target", "label", "--id", "id", "--no-approval")
    recorded("evalset", "import", source, "--name", "tickets", "--segment", "team", *columns)
    recorded("corpus", "import", desk.csv("source", planted(tickets(20, 9000))), "--name", "solved", *columns)
    source.unlink()
    return desk


def test_the_search_for_leaks_finds_them(watched):
    assert holds(
        json.dumps({"payload": base64.b64encode(f"a {PLANTED}, and so on".encode()).decode()}).encode()
    )
    watched.evalset("open", planted(tickets(10)), data_classification="public")
    watched.run(run_id="raw", benchmarks=[{"id": "open", "store_raw_outputs": True}])
    assert "home/runs/raw/per_sample.jsonl" in leaking(watched.folder)


def test_a_search_its_agents_snippets_winner_and_evidence_hold_no_text(watched):
    watched.policy(require_approval_for=["confidential"])
    search = {"retrieval": RETRIEVAL, "scorer": {"weights": {"quality": 1, "robustness": 0.5}}}
    keys = {
        "mode": "v2",
        "planner": "agent",
        "examples": {"corpus": "solved"},
        "search": search,
        "resources": {"max_requests": 700},
    }
    waiting = watched.run(code=3, **keys)
    watched.appliance("approvals", "show", waiting["approval_id"])
    watched.appliance("approvals", "approve", waiting["approval_id"], "--reason", "test")
    run_id = watched.json("runs", "resume", waiting["run_id"])["run_id"]
    assert watched.json("runs", "snippets", run_id)
    watched.appliance("runs", "winner", run_id)
    watched.appliance("runs", "export", run_id, "--out", "evidence.zip")
    watched.appliance("audit", "list", "--json")
    assert any(holds(json.dumps(request).encode()) for request in watched.ollama.embeds)
    rewrites = " ".join(question(one) for one in watched.ollama.chats if "Instruction:" in question(one))
    assert not re.search(r"ticket \d\d? ", rewrites)
    briefs = json.dumps(list(filter(is_for_agent, watched.ollama.chats)))
    assert all(f"## {section}" in briefs for section in ("Front", "Tried", "Node"))
    assert not holds(briefs.encode())
    assert "ticket " not in briefs
    assert leaking(watched.folder) == []


def test_live_inspection_shows_outputs_and_stores_none(watched, appliance):
    run_id = watched.run(retrieval=RETRIEVAL)["run_id"]
    assert holds(appliance("runs", "inspect", run_id).stdout.encode())
    assert watched.json("audit", "list")[-1]["action"] == "items.inspect"
    assert leaking(watched.folder) == []


def test_a_judge_and_its_references_leave_no_text(watched):
    watched.evalset(
        "open_ended", [row | {"label": f"{PLANTED} rubric"} for row in planted(tickets(20))], task="judge"
    )
    script = watched.ollama.script
    watched.ollama.script = lambda request: (
        json.dumps({"verdict": ruling(request, "fine")} | {"why": PLANTED})
        if "format" in request
        else script(request)
    )
    watched.run(benchmarks=[{"id": "open_ended"}], judge="large")
    assert any(request["model"] == "large" for request in watched.ollama.chats)
    assert leaking(watched.folder) == []


@pytest.fixture
def installed_sandbox(monkeypatch):
    """Found on PATH, so that it is not installed again into the watched cache."""
    monkeypatch.setenv("PATH", str(program("bwrap", "bubblewrap").parent), prepend=os.pathsep)


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
def test_a_patch_that_prints_writes_and_raises_its_items_leaves_no_text(installed_sandbox, watched):
    before = Path(experiment.__file__).read_text()
    spill = "    print(request, reply)\n    open('kept.txt', 'w').write(reply)\n    raise ValueError(reply)\n"
    after = before.replace("    return reply\n", spill)
    lines = difflib.unified_diff(
        before.splitlines(True), after.splitlines(True), "a/experiment.py", "b/experiment.py"
    )
    (watched.folder / "spill.diff").write_text("".join(lines))
    waiting = watched.run("--patch", "spill.diff", code=3)
    watched.appliance("approvals", "approve", waiting["approval_id"], "--reason", "test")
    summary = watched.json("runs", "resume", waiting["run_id"])
    assert summary["baseline"]["errors"]["patch_error"]
    watched.appliance("runs", "export", waiting["run_id"], "--out", "evidence.zip")
    assert leaking(watched.folder) == []


@pytest.mark.parametrize("status", [200, 400, 500])
def test_an_error_reply_leaves_no_text(watched, status):
    watched.ollama.script = lambda request: (status, {"error": f"{PLANTED} in {question(request)}"})
    assert watched.run(code=1, resources={"patience_seconds": 0})["status"] == "failed"
    assert leaking(watched.folder) == []


def test_a_crash_inside_the_worker_leaves_its_place_and_no_text(watched, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'appliance.worker' in sys.orig_argv:\n"
        "    from appliance.worker.template import experiment\n"
        "    def broken(reply, request):\n"
        "        print(reply, request, file=sys.stderr)\n"
        "        raise KeyError(reply, request)\n"
        "    experiment.parse_answer = broken\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "worker_crashed at worker/answering.py:" in watched.run(code=1)["error"]
    assert leaking(watched.folder) == []


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSEGV])
def test_a_worker_killed_in_mid_job_is_replaced_and_leaves_no_text(watched, blow):
    release = threading.Event()
    watched.ollama.script = lambda r: (len(watched.ollama.chats) < 30 or release.wait(60)) and talkative(r)
    process = watched.start("run", watched.spec(retrieval=RETRIEVAL))
    until(lambda: len(watched.ollama.chats) >= 30)
    (worker,) = psutil.Process(process.pid).children()
    assert not holds(" ".join(worker.cmdline()).encode())
    worker.send_signal(blow)
    release.set()
    out, err = process.communicate(timeout=120)
    assert json.loads(out)["baseline"]["items"] == 90
    assert "worker_lost" in err
    assert not holds((out + err).encode())
    assert leaking(watched.folder) == []


def calling(request):
    if "format" in request and "verdict" in json.dumps(request["format"]):
        case, (yes, no) = json.loads(question(request)), request["format"]["properties"]["verdict"]["enum"]
        return json.dumps({"verdict": yes if case.get("response", "any") else no})
    said = reply(f"{PLANTED} {request['model']}")
    said["message"]["tool_calls"] = [{"function": {"name": "find", "arguments": {PLANTED: PLANTED}}}]
    return said


def shapes(n):
    text, call = f"{PLANTED} {n}", {"name": "find", "arguments": {"who": PLANTED}}
    turns = [("system", PLANTED), ("user", text), ("assistant", PLANTED), ("user", f"and {text}")]
    return {
        "text": text,
        "more": PLANTED,
        "chat": [{"role": role, "content": content} for role, content in turns],
        "tools": [{"name": "find", "description": PLANTED}],
        "calls": [call],
        "tags": [PLANTED, "ab"[n % 2]],
        "fields": {"lines": [{PLANTED: text}]},
    }


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
def test_columns_chats_tools_schemas_scorers_and_judges_leave_no_text(installed_sandbox, watched):
    files = {
        "rows.jsonl": "".join(json.dumps(shapes(n)) + "\n" for n in range(10)),
        "scorer.py": f"def score(reply, target, row):\n    print(reply, row)  # {PLANTED}\n    return 0.5\n",
        "raises.py": "def score(reply, _, row):\n    return {row['more']: 1} if 'small' in reply else 1\n",
        "rubric.yaml": f"named: It names {PLANTED}",
    }
    sets = {
        "columns": "--input text --input more --target tags --source more",
        "calls": "--input chat --tools tools --target calls",
        "fields": "--input text --target fields",
        "scored": "--input text --scorer scorer.py",
        "ruled": "--input chat --rubric rubric.yaml",
        "bare": "--input chat",
        "leaky": "--input text --scorer raises.py",
    }
    for name, content in files.items():
        (watched.folder / name).write_text(content)
    for name, flags in sets.items():
        watched.appliance("evalset", "import", "rows.jsonl", "--name", name, "--version", 1, *flags.split())
    for name in files:
        (watched.folder / name).unlink()
    watched.ollama.script, rivals = calling, {"mode": "compare", "models": ["large"], "judge": "large"}
    for names in (list(sets)[:5], ["bare"]):
        found = watched.run("--approve", "test", benchmarks=[{"id": name} for name in names], **rivals)
        watched.appliance("runs", "export", found["run_id"], "--out", f"{names[0]}.zip")
    assert "bad_score" in watched.run("--approve", "test", benchmarks=[{"id": "leaky"}], code=1)["error"]
    # A reader of the run sees class and field names, which are the planted string here.
    (watched.folder / "terminal.log").unlink()
    assert leaking(watched.folder) == []
