import json

import pytest

from appliance.evalsets.item import Item
from appliance.tasks import task_for
from support.grading import graded, manifest_for

BANK = ("card", "card_arrival", "card_not_working", "top_up", "top_up_failed", "reverted_payment?", "other")
ODD = (
    "007",
    "7",
    "-7",
    "NA",
    "C",
    "C++",
    "C#",
    "US",
    "us",
    "<=50K",
    ">50K",
    "+",
    "$$",
    "$$$",
    "正面",
    "a b",
    "a_b",
)
YES_NO = ("yes", "no")


def given(reply, classes):
    return next((classes[index] for index in graded("label", reply, classes[0], classes=classes).given), None)


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("Card Arrival.", "card_arrival"),
        ("card-arrival", "card_arrival"),
        ("**Label:** `top_up_failed`", "top_up_failed"),
        ("This is about reverted payment.", "reverted_payment?"),
        ("card not working", "card_not_working"),
        ("<think>top_up</think>card", "card"),
        ("The customer's card is late, so the intent is card_arrival.", "card_arrival"),
        ("The customer's card is late. I would classify this as card_arrival.", "card_arrival"),
        ('The card is late, which fits "card_arrival".', "card_arrival"),
        ("card_arrival\n\nThe card has not come, and no top up is involved.", "card_arrival"),
        ("card_arrival, because the card is late", "card_arrival"),
        ("card_arrival (the card is late)", "card_arrival"),
        ("The card is late: **card_arrival**", "card_arrival"),
        ("Not top_up but card_arrival", "card_arrival"),
        ("It is card_arrival, not top_up.", "card_arrival"),
        ("It isn't top_up or card. It is card_arrival.", "card_arrival"),
        ("The answer is top_up. Wait, no, it's top_up_failed.", "top_up_failed"),
        ("top_up. Actually, top_up_failed.", "top_up_failed"),
        ("Label: card\nFinal answer: top_up", "top_up"),
        ("card\n\nText: my top up broke\nLabel: top_up_failed", "card"),
        ('{"reason": "not a card", "label": "top_up"}', "top_up"),
        ("other", "other"),
        ("In other words, top_up", "top_up"),
        ("discarded cards", None),
        ("card_arrival_time", None),
        ("It is not top_up.", None),
        ("I don't think it is top_up.", None),
        ("top_up or card", None),
        ("The answer is top_up, or maybe card.", None),
        ("The answer is top_up. It could also be card.", None),
        ("**top_up** or card", None),
        ("Answer: top_up, card", None),
        ("Label: top_up / card", None),
        ('["top_up", "card"]', None),
        (", ".join(BANK), None),
        (" ".join(BANK), None),
        ("Answer:\n" + "\n".join(f"- {name}" for name in BANK), None),
        ("Answer:\n" + "\n".join(f"{n}. {name}" for n, name in enumerate(BANK, 1)), None),
        ("card: about cards\ntop_up: about money", None),
        ("", None),
    ],
)
def test_the_label_is_found_as_a_reader_would_find_it(reply, label):
    assert given(reply, BANK) == label


@pytest.mark.parametrize("label", ODD)
@pytest.mark.parametrize("form", ["{}", "{}.", "The answer is {}", "**{}**"])
def test_a_label_is_not_taken_for_its_look_alike(label, form):
    assert given(form.format(label), ODD) == label


@pytest.mark.parametrize(
    ("reply", "classes", "label"),
    [
        ("Yes, there is no problem.", YES_NO, "yes"),
        ("No, it does not.", YES_NO, "no"),
        ("No it doesn't", YES_NO, "no"),
        ("I have no idea", YES_NO, None),
        ("Yes and no.", YES_NO, None),
        ("Yes, no", YES_NO, None),
        ("true", ("True", "False"), "True"),
        ("This is not spam", ("spam", "not_spam"), "not_spam"),
        ("non-toxic", ("toxic", "safe"), None),
        ("Rating: 4/5", tuple("12345"), "4"),
        ("I give it 4 out of 5", tuple("12345"), "4"),
        ("4.5", tuple("12345"), None),
        ("A grade of B", ("A", "B"), "B"),
        ("这条评论是正面的", ("正面", "负面"), "正面"),
        ("CAFE\u0301", ("café", "thé"), "café"),
    ],
)
def test_labels_that_are_also_ordinary_words(reply, classes, label):
    assert given(reply, classes) == label


def test_every_constrained_reply_grades_as_its_label():
    classes = (*BANK, *ODD, "not sure", "a or b", 'say "hi"', "null", "<think>")
    schema = task_for(manifest_for("label", classes=classes)).schema(Item("", "card"))
    assert tuple(given(json.dumps(label), classes) for label in schema["enum"]) == classes


def test_an_unanswered_item_still_counts_for_its_true_class():
    grade = task_for(manifest_for("label", classes=BANK)).zero(Item("", "top_up"))
    assert (grade.scores, grade.answered, grade.true, grade.given) == ((0.0,), False, (3,), ())
