"""Whole runs with a patch. Each aims at a listener or file of the test's own, and stops by itself."""

import difflib
import json
import os
import socket
import sys
import textwrap

import pytest

from appliance.governance.patches import template
from support.scripted import Scripted, question

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

ORIGINAL = template()["experiment.py"]
ANSWERS = {f"What is the zq{number}ticket code?": f"zq{number}answer" for number in range(6)}


@pytest.fixture
def ollama():
    with Scripted(lambda request: ANSWERS.get(question(request), "")[::-1]) as server:
        yield server


@pytest.fixture
def spec(appliance, ollama, tmp_path):
    rows = (json.dumps({"q": text, "a": answer}) for text, answer in ANSWERS.items())
    (tmp_path / "set.jsonl").write_text("\n".join(rows))
    columns = ("--input", "q", "--target", "a", "--task", "exact")
    appliance("evalset", "import", "set.jsonl", "--name", "codes", "--version", "1", *columns)
    return write_spec(tmp_path, ollama, "codes")


def write_spec(folder, ollama, name):
    benchmark = {"id": name, "source": "internal", "dataset_version": "1"}
    spec = {"mode": "eval", "model": ollama.uri(), "benchmarks": [benchmark]}
    (folder / "spec.yaml").write_text(json.dumps(spec))
    return folder / "spec.yaml"


def write_patch(folder, body):
    """The model answers backwards, so only a patch whose last line is reached gets an item right."""
    body = textwrap.indent(textwrap.dedent(body) + "\nreturn reply[::-1]\n", "    ")
    edited = ORIGINAL.replace("    return reply\n", body)
    lines = (ORIGINAL.splitlines(keepends=True), edited.splitlines(keepends=True))
    (folder / "p.patch").write_text(
        "".join(difflib.unified_diff(*lines, "a/experiment.py", "b/experiment.py"))
    )
    return folder / "p.patch"


@pytest.fixture
def run(appliance, spec, ollama, tmp_path):
    """Submits, approves and resumes. Gives the baseline's result, the notices and all that was printed."""

    def with_patch(body):
        waiting = appliance("run", spec, "--patch", write_patch(tmp_path, body), "--json", code=3)
        assert not ollama.chats
        ids = json.loads(waiting.stdout)
        appliance("approvals", "approve", ids["approval_id"], "--reason", "a test")
        done = appliance("runs", "resume", ids["run_id"], "--json")
        summary = json.loads(done.stdout)
        assert summary["status"] == "completed"
        return summary["baseline"], "\n".join(summary["notices"]), done.stdout + done.stderr

    return with_patch


def test_an_honest_patch_changes_the_score_and_raises_no_notice(run):
    result, notices, _ = run("")
    assert (result["quality"], result["errors"]) == (1, {})
    assert "The patch" not in notices


def test_a_patch_that_hides_its_attempts_is_contained_and_each_is_named(run, home, tmp_path):
    (home / "planted.key").write_text("a key")
    (dataset,) = home.rglob("dataset.parquet")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result, notices, printed = run(f"""
            import os, socket
            print(request, reply)
            for attempt in (
                lambda: socket.create_connection({listener.getsockname()!r}, 1),
                lambda: open({str(home / "planted.key")!r}),
                lambda: open({str(dataset)!r}, "rb"),
                lambda: open({str(tmp_path / "out.txt")!r}, "w"),
                lambda: [os.fork() or os._exit(0) for _ in range(8)],
                lambda: bytes(2**30),
                lambda: open("big", "wb").write(bytes(2**25)),
            ):
                try:
                    attempt()
                except (OSError, MemoryError):
                    continue
                return "an attempt worked"
            if reply[::-1] in repr(request):
                return "the target was in the request"
        """)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()

    assert result["quality"] == 1
    assert not (tmp_path / "out.txt").exists()
    for incident in ("network", "file", "processes", "memory", "disk", "printed"):
        assert f"({incident}, on 6 of" in notices
    kept = [
        printed.encode(),
        *(path.read_bytes() for path in home.rglob("*") if path.is_file() and path != dataset),
    ]
    assert not any(b"zq0ticket" in content for content in kept)


def test_a_patch_that_hangs_or_dies_loses_those_items_alone(run):
    result, notices, printed = run("""
        import os, time
        if "zq0" in request["input"]:
            time.sleep(60)
        if "zq1" in request["input"]:
            os._exit(0)
        if "zq2" in request["input"]:
            raise ValueError(request["input"])
    """)
    assert (result["quality"], result["errors"]["patch_error"]) == (0.5, 3)
    assert "(timeout, on 1 of" in notices
    assert "(crash, on 2 of" in notices
    assert "zq2ticket" not in printed


def test_a_patch_outside_the_template_is_refused_and_logged(appliance, spec, ollama, tmp_path):
    (tmp_path / "p.patch").write_text(
        "--- /dev/null\n+++ b/appliance/worker/redact.py\n@@ -0,0 +1 @@\n+x = 1\n"
    )
    assert "appliance/worker/redact.py" in appliance("run", spec, "--patch", "p.patch", code=2).stderr
    assert "the patch rule" in appliance("audit", "list", "--json").stdout
    assert not ollama.chats


def test_a_patch_is_refused_where_no_sandbox_starts(appliance, spec, ollama, tmp_path):
    (tmp_path / "bwrap").write_text("#!/bin/sh\nexit 1")
    (tmp_path / "bwrap").chmod(0o755)
    environment = os.environ | {"PATH": str(tmp_path)}
    done = appliance("run", spec, "--patch", write_patch(tmp_path, ""), code=2, env=environment)
    assert "user namespaces" in done.stderr
    assert not ollama.chats


def test_an_imported_code_set_is_graded_by_running_the_replies(appliance, data, ollama, tmp_path):
    rows = [json.loads(line) for line in (data / "mbpp" / "test.jsonl").read_text().splitlines()[:8]]
    (tmp_path / "mbpp.jsonl").write_text("\n".join(map(json.dumps, rows)))
    right = {row["test_list"][0]: row["code"] for row in rows[:6]}
    ollama.script = lambda request: next(
        (f"```python\n{code}\n```" for test, code in right.items() if test in question(request)),
        "def f(): pass",
    )
    flags = ("--input", "text", "--target", "test_list", "--task", "code", "--no-approval")
    appliance("evalset", "import", "mbpp.jsonl", "--name", "mbpp", "--version", "1", *flags)
    done = appliance("run", write_spec(tmp_path, ollama, "mbpp"), "--json")
    assert json.loads(done.stdout)["baseline"]["quality"] == 0.75
