"""A search learns from its mistakes, and what it learnt goes with the data."""

import json
import re

import pytest

from support.leaks import PLANTED, holds, leaking
from support.scripted import question
from support.scripted_agents import is_for_agent, proposal
from support.terminal import LABELS, number_of, tickets

RULES = "".join(f"Rule {n}: never mention rival number {n}.\n" for n in range(1, 29))
PROMPT = f"Sort the ticket.\n{RULES}Reply with one of {{labels}}"
LEARNT = "If it speaks of a voucher, the label is refund."
SEARCH = {"mode": "v2", "prompt": {"system": PROMPT}, "stop_early": False}


def rows(count, first=0, word="voucher"):
    """Every refund speaks of a voucher, which a model takes for billing unless it is told."""
    return [
        row | {"text": f"{row['text']} {word * (row['label'] == 'refund')} {PLANTED}{row['id']}"}
        for row in tickets(count, first)
    ]


def is_for_rewriter(request):
    return "Instruction:" in question(request)


def follows_its_rules(request):
    if is_for_rewriter(request):
        return rewriter(question(request))
    rules = re.findall(r"speaks of a (\w+), the label is (\w+)", request["messages"][0]["content"])
    ruled = [label for word, label in rules if word in question(request)]
    return [*ruled, LABELS[number_of(request) % 3].replace("refund", "billing")][0]


def rewriter(shown):
    """It writes a rule from what the failing rows have in common, and else a stock sentence."""
    cases = re.findall(r"Input: (.*)\nReply: .*\nRight answer: (.*)", shown)
    common = set.intersection(*(set(text.split()) for text, _ in cases)) if cases else set()
    rule = f"If it speaks of a {max(common)}, the label is {cases[0][1]}." if common else "Think it over."
    return json.dumps({"edits": [{"action": "add_after", "line": 2, "text": rule}]})


def search(desk, **keys):
    return desk.run(
        **SEARCH, search={"expanders": ["prompt_tweak"], **keys}, resources={"max_requests": 1500}
    )


def shown_to_the_rewriter(desk):
    return "\n".join(map(question, filter(is_for_rewriter, desk.ollama.chats)))


@pytest.fixture(autouse=True)
def model(desk):
    desk.ollama.script = follows_its_rules


def test_failing_rows_give_a_missing_rule_which_lies_under_their_key(desk):
    desk.evalset(rows=rows(300))
    desk.corpus(rows=rows(60, first=9000))

    assert search(desk)["verdict"] != "switch"
    assert '"refund" was answered as "billing"' in shown_to_the_rewriter(desk)
    assert not holds(shown_to_the_rewriter(desk).encode())

    found = search(desk, learn_from="solved")
    run_id = found["run_id"]
    assert (found["verdict"], found["best"]["quality"]) == ("switch", 1)
    assert found["changes"] == ["system prompt rewritten"]
    assert min(map(int, re.findall(r"ticket (\d+)", shown_to_the_rewriter(desk)))) >= 9000
    assert leaking(desk.store.root, PLANTED, "voucher", "billing") == []

    desk.appliance("report", run_id, "--out", "report")
    assert f"\n+{LEARNT}\n" in (desk.folder / "report/report.md").read_text()
    modelfile = desk.appliance("runs", "winner", run_id, "--modelfile").stdout
    assert RULES.replace("\n", f"\n{LEARNT}\n", 1) in modelfile
    desk.appliance("runs", "winner", run_id, "--out", "winner.yaml")
    assert desk.json("run", "winner.yaml")["baseline"]["quality"] == 1
    assert leaking(desk.store.root, "voucher") == []

    desk.appliance("evalset", "withdraw", "solved", "--reason", "Consent ended")
    desk.appliance("report", run_id, "--out", "report")
    assert "voucher" not in (desk.folder / "report/report.md").read_text()
    for command in (("run", "winner.yaml"), ("runs", "winner", run_id, "--modelfile")):
        assert "learnt from solved/1" in desk.appliance(*command, code=2).stderr


def test_a_set_for_training_shows_no_held_out_row_and_one_for_evaluation_none(desk):
    desk.evalset(rows=rows(300))
    assert "may not be learnt from" in desk.run(**SEARCH, search={"learn_from": "tickets"}, code=2)

    desk.evalset(rows=rows(300), version="2", purpose="training")
    found = search(desk)
    shown = set(re.findall(r"ticket (\d+)", shown_to_the_rewriter(desk)))
    confirming = {str(number_of(request)) for request in desk.ollama.chats[-2 * found["best"]["items"] :]}
    assert (found["verdict"], bool(shown), shown & confirming) == ("switch", True, set())

    again = desk.run("--dry-run", mode="v1", change={"prompt": {"instruction": LEARNT}})
    assert "a rewriter has seen those" in " ".join(again["notices"])


@pytest.mark.parametrize("copied", ["{text}", "Watch out for {id}.", "Write to ann@example.org."])
def test_a_rewrite_that_copies_a_row_or_holds_personal_data_never_leaves_the_worker(desk, copied):
    desk.evalset(rows=rows(60))
    desk.corpus(rows=rows(30, first=9000))

    def copying(request):
        if not is_for_rewriter(request):
            return follows_its_rules(request)
        text = re.search("Input: (.*)", question(request))[1]
        edit = {"action": "add_after", "line": 1, "text": copied.format(text=text, id=text.split()[-1])}
        return json.dumps({"edits": [edit]})

    desk.ollama.script = copying
    nodes = desk.metrics(search(desk, learn_from="solved"))["tree"]["nodes"]
    assert shown_to_the_rewriter(desk)
    assert "rewriter" not in {node["source"] for node in nodes}


def test_the_planner_is_told_the_same_mistakes_and_its_words_lie_under_the_sets_key(desk):
    desk.evalset(rows=rows(300))

    def planning(request):
        if not is_for_agent(request):
            return follows_its_rules(request)
        if not (wrong := re.search(r'"(\w+)" was answered as', question(request))):
            return ""
        own = re.search(r"your own instruction.*", question(request))[0]
        rule = f"If it speaks of a voucher, the label is {wrong[1]}."
        return proposal(
            request["messages"], own, instruction=rule, hypothesis=f"It keeps missing {wrong[1]}."
        )

    desk.ollama.script = planning
    found = desk.run(**SEARCH, planner="agent", search={"expanders": ["prompt_tweak"]})
    assert (found["verdict"], LEARNT in found["changes"][0]) == ("switch", True)
    assert leaking(desk.store.root, "refund") == []
