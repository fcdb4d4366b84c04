"""A user's own scorer, in the sandbox."""

import sys

import pytest

from support.terminal import tickets

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

SCORER = """def score(reply, target, row):
    if "break" in reply:
        raise ValueError(reply)
    return {"right": reply == target, "of_team_a": 1 if row["team"] == "a" else WEIGHT}
"""


def imported(desk, source, version=1, code=0):
    (desk.folder / "mine.py").write_text(source)
    flags = ("--name", "tickets", "--version", version, "--input", "text", "--target", "label")
    return desk.appliance(
        "evalset", "import", desk.csv("rows", tickets(20)), *flags, "--scorer", "mine.py", code=code
    )


def test_a_scorer_is_shown_to_the_approver_grades_each_reply_and_keys_the_cache(desk):
    desk.ollama.script = lambda request: "billing"
    imported(desk, SCORER.replace("WEIGHT", "0.5"))
    waiting = desk.run(code=3)
    assert "else 0.5}" in desk.appliance("approvals", "show", waiting["approval_id"]).stdout
    (score,) = desk.metrics(desk.run("--approve", "read"))["baseline"]["benchmarks"]
    assert score["metrics"] == {"right": 0.35, "of_team_a": 0.75}

    imported(desk, SCORER.replace("WEIGHT", "0"), code=2)
    imported(desk, SCORER.replace("WEIGHT", "2"), version=2)
    assert "bad_score" in desk.run("--approve", "read", code=1)["error"]
    desk.ollama.script = lambda request: "break"
    failed = desk.run("--approve", "read", code=1)
    assert "scorer_failed at scorer.py:3" in failed["error"]
    assert failed["baseline"] is None


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("def score(reply, target, row)\n", "line 1"),
        ("import os\nimport pandas\ndef score(reply, target, row): return 1\n", "does not load (line 2)"),
        ("def score(reply, target, row): return {row['id']: 1}\n", "stand in its source"),
    ],
)
def test_a_scorer_that_cannot_work_is_refused_at_import(desk, source, fault):
    assert fault in imported(desk, source, code=2).stderr
