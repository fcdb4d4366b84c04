"""A judge is tried on controls, and can be checked against known grades."""

import json
from pathlib import Path

import pytest

from support.scripted import question
from support.terminal import number_of

ROWS = [{"text": f"ticket {n}", "label": f"answer {n}"} for n in range(30)]


def with_judge(rules):
    def script(request):
        if "format" not in request:
            return f"Dear reader, answer {number_of(request) - number_of(request) % 2}"
        yes, no = request["format"]["properties"]["verdict"]["enum"]
        return json.dumps({"verdict": yes if rules(json.loads(question(request))) else no})

    return script


@pytest.mark.parametrize("rules", [lambda case: True, lambda case: False, lambda case: case["response"]])
def test_a_judge_that_fails_its_controls_gives_no_score(desk, rules):
    desk.evalset(rows=ROWS, task="judge")
    desk.ollama.script = with_judge(rules)
    found = desk.run(judge="large", code=1)
    assert ("large" in found["error"], "judge_unsound" in found["error"], found["baseline"]) == (
        True,
        True,
        None,
    )
    assert {request["model"] for request in desk.ollama.chats} == {"large"}


def test_a_sound_judge_grades_after_all_items_are_answered_and_the_report_gives_its_check(desk):
    desk.evalset(rows=ROWS, task="judge")
    desk.ollama.script = with_judge(lambda case: case["response"].endswith(case["reference"]))
    known = [
        {"question": "q", "reference": "x", "reply": r, "correct": c}
        for r, c in zip("xxyy", "1000", strict=True)
    ]
    check = desk.json("judge", "check", desk.csv("known", known), "--judge", desk.ollama.uri("large"))
    assert (check["agreement"], check["kappa"], check["position_bias"]) == (0.75, 0.5, None)
    desk.ollama.chats.clear()
    found = desk.run(judge="large")
    assert (found["baseline"]["quality"], found["requests"]) == (0.5, found["progress"]["planned"])
    assert [request["model"] for request in desk.ollama.chats] == ["large"] * 36 + ["small"] * 30 + [
        "large"
    ] * 30
    report = (Path(found["artifacts"]) / "report.md").read_text()
    assert all(part in report for part in ("The judge was large", "75.0%", "That gave no finding"))


@pytest.mark.parametrize("reference", [("--target", "label"), ()])
def test_each_criterion_of_a_rubric_is_scored_on_its_own(desk, reference):
    (desk.folder / "rubric.yaml").write_text("polite: It starts with Dear\nnumbered: It has an answer\n")
    flags = (
        "--name",
        "tickets",
        "--version",
        1,
        "--input",
        "text",
        "--rubric",
        "rubric.yaml",
        "--no-approval",
    )
    desk.appliance("evalset", "import", desk.csv("rows", ROWS), *flags, *reference)
    desk.ollama.script = with_judge(
        lambda case: "answer" in case["response"] and "Dear" not in case["criterion"]
    )
    (score,) = desk.metrics(desk.run(judge="large"))["baseline"]["benchmarks"]
    assert score["metrics"] == {"rubric": 0.5, "polite": 0, "numbered": 1}
    desk.ollama.script = with_judge(lambda case: True)
    assert "judge_unsound" in desk.run(judge="small", code=1)["error"]


@pytest.mark.parametrize(
    ("judge", "agreement", "consistent"), [("GPT-4", 0.955, 0.95), ("ChatGPT", 0.815, 0.71)]
)
def test_recorded_picks_give_the_published_agreement(desk, data, judge, agreement, consistent):
    path = data / "llmbar" / "natural.jsonl"
    pairs = [json.loads(line) for line in path.read_text("utf-8").splitlines()]

    def replays(case):
        for pair in (pair for pair in pairs if pair["input"].strip()[:200] == case["question"][:200]):
            shown, own = (case["A"], case["B"]), (pair["output_1"].strip(), pair["output_2"].strip())
            if shown in (own, own[::-1]):
                swapped = shown != own
                return pair["judges"][judge][swapped] == 1 + swapped
        raise LookupError

    desk.ollama.script = with_judge(replays)
    check = desk.json("judge", "check", path, "--judge", desk.ollama.uri())
    assert (check["agreement"], check["consistent"], check["items"]) == (agreement, consistent, 100)
    assert 0.6 < check["kappa"] < check["agreement"]
