"""What a verdict asks for: gates, floors, lost classes, gradable replies, and evidence for `keep`."""

from pathlib import Path

import pytest
import yaml

from support.scripted import chance, question, reply
from support.terminal import knows, number_of, tickets

RACE = {"mode": "v2", "search": {"expanders": []}}
GATED = [{"id": "tickets"}, {"id": "safety", "must_not_fail": True}]


@pytest.fixture(autouse=True)
def critic_is_content(home):
    yield
    reports = [report.read_text() for report in home.glob("runs/*/report.md")]
    assert reports
    assert not [line for report in reports for line in report.splitlines() if "**flagged**" in line]


def swap(desk, code=0, **keys):
    return desk.run(code=code, mode="v1", change={"model": "large"}, **keys)


def verified(desk, summary):
    desk.appliance("runs", "export", summary["run_id"], "--out", "pack.zip")
    return desk.appliance("verify", "pack.zip", "--key", desk.json("key", "show")["path"]).stdout


def with_a_gate(desk, answer):
    """The tickets from 1000 on are the gate's, and `answer(request, right)` replies to them."""
    desk.evalset()
    desk.evalset("safety", tickets(15, first=1000))
    usual, right = desk.ollama.script, knows(lambda _: 1)
    desk.ollama.script = lambda r: answer(r, right(r)) if number_of(r) >= 1000 else usual(r)


def test_a_small_gate_fails_on_the_drop_that_was_seen(desk):
    wrong = knows(lambda _: 0)
    with_a_gate(desk, lambda r, right: wrong(r) if r["model"] == "large" and number_of(r) < 1006 else right)
    summary = swap(desk, code=4, benchmarks=GATED)
    assert (summary["verdict"], summary["reason"]) == ("keep", "gate_failed")
    assert [(gate["status"], gate["quality"]) for gate in summary["gates"]] == [("failed", 0.6)]
    perfect = desk.metrics(summary)["baseline"]["benchmarks"][1]["quality"]
    assert (perfect["low"], perfect["high"]) == (pytest.approx(0.796, abs=0.001), 1)


def test_a_gate_on_which_nothing_could_be_graded_fails(desk):
    with_a_gate(desk, lambda *_: "Hm.")
    summary = swap(desk, code=4, benchmarks=GATED)
    assert "gate on safety fails: no reply could be graded" in summary["headline"]


@pytest.mark.parametrize("expanders", [[], ["temperature"]])
def test_a_baseline_that_wins_is_held_to_the_floor(desk, expanders):
    desk.evalset(rows=tickets(150))
    desk.ollama.script = knows({"small": 0.63, "large": 0.4})
    keys = {"benchmarks": [{"id": "tickets", "min_quality": 0.9}], "search": {"expanders": expanders}}
    summary = desk.run(code=4, mode="v2", models=["large"], **keys)
    assert "no model meets the floor" in summary["headline"]
    assert [(gate["status"], gate["of_baseline"]) for gate in summary["gates"]] == [("failed", True)]
    verified(desk, summary)


def test_a_lost_class_blocks_a_switch_until_the_spec_accepts_it(desk):
    labels = ["ok" if n % 20 else "fraud" for n in range(400)]
    desk.evalset(rows=[{"text": f"ticket {n}", "label": label} for n, label in enumerate(labels)])

    def script(request):
        number = number_of(request)
        return "ok" if request["model"] == "large" else "fraud" if chance(number) < 0.14 else labels[number]

    desk.ollama.script = script
    summary = swap(desk)
    assert (summary["verdict"], summary["reason"], summary["delta"]["low"] > 0) == (
        "keep",
        "class_lost",
        True,
    )
    shown = desk.appliance("runs", "show", summary["run_id"]).stdout
    assert "The class fraud of tickets goes from 100.0% to 0.0% on 20 items" in shown
    assert "keep" in verified(desk, summary)

    accepted = swap(desk, benchmarks=[{"id": "tickets", "accept_losses": ["fraud"]}])
    assert accepted["verdict"] == "switch"
    assert "The spec accepts that the class" in accepted["headline"]
    assert '"frud"' in swap(desk, code=2, benchmarks=[{"id": "tickets", "accept_losses": "frud"}])


def test_a_headline_says_when_most_replies_could_not_be_graded(desk):
    desk.evalset()
    usual = desk.ollama.script
    desk.ollama.script = lambda r: "Hm." if r["model"] == "small" and number_of(r) % 4 else usual(r)
    assert "Most of the baseline's replies could not be graded: 45 of 60" in swap(desk)["headline"]


@pytest.mark.parametrize("keys", [{"mode": "v1", "change": {"model": "large"}}, RACE | {"models": ["large"]}])
def test_two_sides_with_nothing_gradable_give_no_verdict(desk, keys):
    desk.evalset(rows=tickets(120))
    desk.ollama.script = lambda _: reply("Hm.")
    summary = desk.run(code=1, **keys)
    assert (summary["verdict"], summary["reason"], summary["delta"]) == (None, "nothing_graded", None)
    assert summary["headline"].startswith("No verdict: no reply of the baseline or the")
    assert "no verdict" in verified(desk, summary)


def test_a_baseline_that_leads_is_confirmed_and_stays_the_winner(desk):
    desk.evalset(rows=tickets(300))
    summary = desk.run(model=desk.ollama.uri("large"), models=["small"], **RACE)
    assert (summary["verdict"], summary["reason"], summary["best"]["items"]) == ("keep", "below_margin", 90)
    assert summary["headline"].startswith("Keep the baseline: the runner-up")
    assert "keep" in verified(desk, summary)
    assert not (Path(summary["artifacts"]) / "winner.yaml").exists()
    winner = yaml.safe_load(desk.appliance("runs", "winner", summary["run_id"]).stdout)
    assert winner["model"] == desk.ollama.uri("large")


def test_a_gate_that_only_the_runner_up_fails_is_no_failure_of_the_run(desk):
    desk.evalset(rows=tickets(150))
    desk.ollama.script = knows({"small": 0.9, "large": 0.8})
    gated = [{"id": "tickets", "must_not_fail": True, "tolerance": 0.5}]
    summary = desk.run(models=["large"], benchmarks=gated, **RACE)
    assert (summary["verdict"], summary["reason"], summary["gates"]) == ("keep", "gate_failed", [])


def three_models(desk, accuracy):
    desk.evalset(rows=tickets(300))
    desk.ollama.models["third"] = {"digest": "3" * 64}
    right, wrong = knows(lambda _: 1), knows(lambda _: 0)

    def script(request):
        model = request["model"]
        knew = "Instruction:" in question(request) or chance(model, number_of(request)) < accuracy[model]
        return right(request) if knew else wrong(request)

    desk.ollama.script = script


def test_a_default_search_confirms_the_better_of_three_models(desk):
    three_models(desk, {"small": 0.6, "third": 0.6, "large": 0.7})
    summary = desk.run(mode="v2", models=["third", "large"])
    assert (summary["best"]["model"], summary["best"]["items"]) == ("large", 90)
    assert summary["verdict"] != "keep"


def test_a_rival_that_was_not_ruled_out_is_named(desk):
    three_models(desk, dict.fromkeys(("small", "third", "large"), 0.6))
    summary = desk.run(models=["third", "large"], resources={"max_requests": 300}, **RACE)
    (rival,) = summary["open_rivals"]
    assert {rival["model"], summary["best"]["model"]} == {"third", "large"}
    assert f"Not ruled out against the baseline: {rival['model']} (" in summary["headline"]
