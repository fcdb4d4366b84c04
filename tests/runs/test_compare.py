"""`appliance compare`: one table of models, with labels or without."""

import json
import os
import pty
import subprocess
import sys
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

import pytest

import appliance as api
from support.scripted import chance, question
from support.terminal import LABELS, knows, number_of, tickets

SHARES = {"small": 0.6, "twin": 0.9, "large": 0.95}
SIZES = {"small": (1e9, 1e9), "twin": (2e9, 2e9), "large": (9e9, 4e9)}


@pytest.fixture
def three(desk):
    desk.ollama.models = {
        name: {"digest": name * 4, "size": int(size), "size_vram": int(held)}
        for name, (size, held) in SIZES.items()
    }
    desk.ollama.script = knows(SHARES)
    return [desk.ollama.uri("small"), "twin", "large"]


def right(share, count=150):
    return sum(chance(number) < share for number in range(count))


def verified(desk, run_id):
    pack = api.export_evidence(run_id, desk.folder / f"{run_id}.zip")
    return api.verify(desk.folder / f"{run_id}.zip", key=pack.public_key).ok


def test_every_model_gets_a_row_on_the_same_items(desk, three):
    desk.evalset(rows=tickets(150), requires_approval=True)
    flags = ("--approve", "mine", "--junit", "out.xml", "--markdown", "out.md")
    found = desk.json("compare", "tickets", *three, *flags)
    small, twin, large = found["models"]
    assert (found["verdict"], found["best"]["model"], found["requests"]) == ("switch", "large", 450)
    assert [row["quality"] for row in found["models"]] == [
        pytest.approx(right(s) / 150) for s in SHARES.values()
    ]
    assert (small["delta"], small["fixed"], small["near_best"]) == (None, None, False)
    assert (twin["fixed"], twin["broken"], twin["near_best"]) == (right(0.9) - right(0.6), 0, True)
    assert large["delta"]["low"] < large["quality"] - small["quality"] < large["delta"]["high"]
    assert (large["memory_bytes"], large["fits_gpu"], twin["fits_gpu"]) == (9e9, False, True)
    assert twin["seconds_per_item"] == pytest.approx(0.03)
    assert 100 <= twin["tokens_per_second"] <= 150
    assert "twin cannot be told from it. Of those, the smallest is twin" in found["standing"]
    assert verified(desk, found["run_id"])

    report = (Path(found["artifacts"]) / "report.md").read_text()
    headings = [line[3:] for line in report.splitlines() if line.startswith("## ")]
    assert (headings[0], headings[-2]) == ("Models", "What to do next")
    assert all(part in report for part in ("confusion matrix", "plots/speed.png", "That gave no finding"))
    assert not any(word in report for word in ("node", "hypervolume", "urrogate"))
    assert "| twin |" in (desk.folder / "out.md").read_text()
    assert ElementTree.parse(desk.folder / "out.xml").find("testsuite").get("failures") == "0"

    again = api.compare("tickets", three[:2], approve="mine")
    assert (again.requests, again.models[1].fixed) == (0, twin["fixed"])
    assert "9.0 GB" in desk.appliance("runs", "show", found["run_id"]).stdout


def test_items_are_paired_in_memory_where_no_score_of_an_item_may_be_kept(desk, three):
    desk.evalset(rows=tickets(150), allowed_outputs={"store_redacted_outputs": False})
    found = desk.json("compare", "tickets", *three)
    assert [row["fixed"] for row in found["models"]] == [
        None,
        right(0.9) - right(0.6),
        right(0.95) - right(0.6),
    ]
    assert (found["verdict"], found["requests"]) == ("switch", 450)
    assert verified(desk, found["run_id"])
    assert desk.json("replicate", found["run_id"], "--repeats", 1)["replication"]["holds"]


def test_variants_are_entries_under_their_own_names(desk):
    desk.evalset()
    desk.ollama.script = knows(lambda request: 0.95 if "Think" in request["messages"][0]["content"] else 0.4)
    variants = {"careful": {"prompt": {"instruction": "Think."}}, "warm": {"decoding": {"temperature": 0.5}}}
    found = desk.run(mode="compare", variants=variants)
    assert [row["name"] for row in found["models"]] == ["small", "careful", "warm"]
    assert found["headline"].startswith("Switch: careful raises accuracy")
    assert "two entries or more" in desk.run(mode="compare", code=2)


def test_the_other_modes_give_the_same_table(desk, three):
    desk.evalset(rows=tickets(150))
    assert [row["model"] for row in desk.run()["models"]] == ["small"]
    rows = desk.run(mode="v2", models=three[1:], search={"expanders": []})["models"]
    assert sorted(row["model"] for row in rows) == ["large", "small", "twin"]
    assert all(row["delta"]["estimate"] > 0 and row["fixed"] and row["low"] < row["high"] for row in rows[1:])


def test_a_terminal_offers_to_approve(desk, three):
    desk.evalset(requires_approval=True)
    ours, theirs = pty.openpty()
    os.write(ours, b"my own data\n")
    command = [sys.executable, "-m", "appliance", "compare", "tickets", *three[:2]]
    done = subprocess.run(
        command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, text=True, timeout=120
    )
    assert (done.returncode, desk.json("approvals", "list")[0]["reason"]) == (0, "my own data")
    desk.policy(allow_self_approval=False)
    assert (
        "Ask another approver"
        in desk.appliance("compare", "tickets", *three, "--approve", "x", code=3).stderr
    )


def unlabelled(desk, *flags):
    source = desk.csv("prompts", [{"text": row["text"]} for row in tickets(100)])
    columns = ("--name", "prompts", "--version", 1, "--input", "text", "--no-approval")
    assert "no labels" in desk.appliance("evalset", "import", source, *columns, *flags).stdout


def test_with_no_labels_agreement_is_given_and_is_no_verdict(desk, three):
    unlabelled(desk, "--classes", ",".join(LABELS))
    wording = {"small": "{}", "twin": "The label is {}.", "large": "{}"}

    def script(request):
        differs = request["model"] == "large" and number_of(request) % 4 == 0
        return wording[request["model"]].format(LABELS[(number_of(request) + differs) % 3])

    desk.ollama.script = script
    found = desk.json("compare", "prompts", *three)
    assert [(row["agreement"], row["quality"]) for row in found["models"]] == [
        (None, None),
        (1, None),
        (0.75, None),
    ]
    assert found["models"][2]["agreement_low"] < 0.75 < found["models"][2]["agreement_high"]
    assert (found["verdict"], found["reason"], found["requests"]) == (None, "no_labels", 300)
    assert [request["model"] for request in desk.ollama.chats] == [
        name for name in SHARES for _ in range(100)
    ]
    assert '"classes"' not in (Path(found["artifacts"]) / "tallies.jsonl").read_text()
    assert "That gave no finding" in (Path(found["artifacts"]) / "report.md").read_text()
    assert verified(desk, found["run_id"])
    assert "no labels" in desk.run(benchmarks=[{"id": "prompts"}], code=2)

    found = desk.run(mode="v1", change={"model": "large"}, benchmarks=[{"id": "prompts"}])
    (seen,) = desk.json("runs", "inspect", found["run_id"], "--limit", 1)
    assert {seen["target"], seen["output"]} < set(LABELS)


def test_a_baseline_that_samples_is_set_beside_itself(desk, three):
    unlabelled(desk)
    desk.ollama.script = lambda r: (
        f"{question(r)} is {'fine' if chance(r['options']['seed']) < 0.5 else 'awful'}"
    )
    found = desk.run(
        mode="compare", models=["twin"], decoding={"temperature": 1}, benchmarks=[{"id": "prompts"}]
    )
    itself, twin = (row["agreement"] for row in found["models"])
    assert 0.85 < itself < 0.97
    assert (twin, found["requests"]) == (pytest.approx(itself, abs=0.04), 300)


def judging(prefers):
    def script(request):
        if "format" not in request:
            return f"{request['model']} on {number_of(request)}"
        return json.dumps({"verdict": prefers(json.loads(question(request)))})

    return script


def test_a_judge_sees_each_pair_in_both_orders_and_a_split_is_a_tie(desk, three):
    unlabelled(desk)

    def prefers(case):
        by_place = int(case["A"].split()[-1]) % 5 == 0
        return "A" if by_place or "twin" in case["A"] else "B"

    desk.ollama.script = judging(prefers)
    found = desk.json("compare", "prompts", *three[:2], "--judge", "large")
    twin = found["models"][1]
    assert (found["verdict"], twin["quality"], twin["fixed"], twin["broken"]) == ("switch", 0.9, 80, 0)
    assert [model for model, _ in groupby(r["model"] for r in desk.ollama.chats)] == [*SHARES]
    assert (found["judge"]["name"], found["requests"]) == ("large", 400)
    assert verified(desk, found["run_id"])

    desk.ollama.script = judging(lambda case: "A")
    found = desk.json("compare", "prompts", *three[:2], "--judge", "twin")
    assert (found["verdict"], found["models"][1]["quality"]) == ("inconclusive", 0.5)
    assert any("judges its own replies" in notice for notice in found["notices"])
