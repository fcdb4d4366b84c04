"""Replies that a grader could misread. `replies.jsonl` is model-written and model-labelled."""

import json
from pathlib import Path

import pytest

from appliance.evalsets.item import Item
from appliance.languages import phrasebook
from appliance.ollama.reply import Reply
from appliance.tasks import task_for
from support.grading import graded, manifest_for

CASES = list(map(json.loads, Path(__file__).with_name("replies.jsonl").read_text("utf-8").splitlines()))
TAGS = ("billing", "card", "card_lost", "delivery")


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['kind']}: {case['reply']}")
def test_a_reply_gets_its_right_score(case):
    names = {key: tuple(case.get(key, ())) for key in ("choices", "classes")}
    score = graded(case["task"], case["reply"], case["target"], language=case["language"], **names).scores[0]
    assert score >= case["score"] if case.get("at_least") else score == case["score"]


def test_a_constrained_number_has_a_decimal_point_in_any_language():
    task = task_for(manifest_for("number", language="de"))
    assert task.grade(Item("", "3.125"), Reply("3.125", constrained=True)).scores == (1,)
    assert task.grade(Item("", "3125"), Reply("3.125")).scores == (1,)


def test_every_phrasebook_has_every_prompt_with_its_placeholder():
    wanted = {"label": "{labels}", "labels": "{labels}", "json": "{labels}", "schema": "{schema}"}
    wanted |= {"math": "\\boxed{}"} | dict.fromkeys(("exact", "number", "choice", "qa", "code", "judge"), "")
    for language in ("de", "es", "fr", "it", "ja", "ko", "nl", "pl", "pt", "ru", "zh"):
        for name, placeholder in wanted.items():
            assert placeholder in (prompt := phrasebook.prompt(language, name, ""))
            assert prompt
        assert "answer" in phrasebook.glossed(phrasebook.prompt(language, "number", ""), language)


@pytest.mark.parametrize(
    ("reply", "target", "f1"),
    [
        ('["delivery", "billing"]', '["billing", "delivery"]', 1),
        ("Labels: Delivery; billing", '["billing", "delivery"]', 1),
        ("- delivery\n- billing", '["billing", "delivery"]', 1),
        ("It is about billing, not delivery.", '["billing"]', 1),
        ('["billing"]', '["billing", "delivery"]', 2 / 3),
        ('["billing", "made up"]', '["billing"]', 2 / 3),
        ("billing, made up", '["billing"]', 2 / 3),
        ('["card lost"]', '["card"]', 0),
        ("[]", "[]", 1),
        ("None of them apply.", "[]", 1),
        ("[]", '["card"]', 0),
        ("I cannot tell whether it is billing.", '["billing"]', 0),
        ("Hello!", "[]", 0),
    ],
)
def test_several_labels_are_scored_by_f1_in_any_order(reply, target, f1):
    assert graded("labels", reply, target, classes=TAGS).scores == (f1, f1 == 1)


@pytest.mark.parametrize(
    ("check", "reply", "score"),
    [
        ("icontains:delivery", "The DELIVERY team.", 1),
        ("contains:billing", "Billing", 0),
        ("equals:billing", "billing team", 0),
        ("equals:billing", " billing\n", 1),
        ("regex:^\\d{3}$", "123", 1),
    ],
)
def test_a_check_means_what_it_says(check, reply, score):
    assert graded("checks", reply, check).scores == (score,)
