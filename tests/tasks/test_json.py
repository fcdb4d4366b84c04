import json

import pytest

from appliance.evalsets.item import Item
from appliance.tasks import task_for
from support.grading import graded, manifest_for

FIELDS = ("name", "order.id", "order.total", "tags")
TARGET = '{"name": "Ann O\'Neil", "order": {"id": "007", "total": 1200.5}}'


def grade(reply, target=TARGET):
    return graded("json", reply, target, fields=FIELDS)


@pytest.mark.parametrize(
    "reply",
    [
        TARGET,
        f"Here's {{your}} JSON:\n```json\n{TARGET}\n```\nUse {{}} if empty.",
        f'<think>{{"name": "Bo"}}</think>{TARGET}',
        f'{{"name": "Bo"}} Sorry, I meant {TARGET}',
        f"[{TARGET}]",
        '{"name": " ann o\'neil", "order.id": "007", "order.total": "$1,200.50", "tags": null}',
        "{'name': 'Ann O\\'Neil', order: {'id': '007', 'total': 1200.50,}, // done\n 'tags': None}",
    ],
)
def test_the_object_is_found_and_its_form_does_not_matter(reply):
    assert grade(reply).scores == (1, 1)


def test_each_field_is_scored_apart():
    result = grade('{"name": "Ann O\'Neil", "order": {"id": 7}}')
    assert result.scores == (1 / 3, 0)
    assert result.fields == ((0, True), (1, False), (2, False))


def test_an_invented_field_spoils_only_the_exact_match():
    assert grade(TARGET[:-1] + ', "tags": ["x"]}').scores == (1, 0)


@pytest.mark.parametrize(
    ("given", "target", "score"),
    [
        ("true", "1", 0),
        ("0", "null", 0),
        ('["a", "b"]', '"a"', 0),
        ('["b", "a"]', '["a", "b"]', 1),
        ('["b", "c", "a"]', '["a", "b"]', 2 / 3),
        ('"14 April 2025"', '"2025-04-14"', 1),
        ('"April 14th, 2025"', '"2025-04-14"', 1),
        ('"14.04.2025"', '"2025-04-14"', 1),
        ('"2025-04-14T00:00:00"', '"04/14/2025"', 1),
        ('"2025年4月14日"', '"2025-04-14"', 1),
        ('"2025-03-04"', '"2025-04-03"', 0),
        ('"2025-04-14T09:30"', '"2025-04-14"', 0),
        ('["A", {"x": 1.0}]', '["a", {"x": 1}]', 1),
        ('"</think>"', '"</think>"', 1),
    ],
)
def test_values_are_compared_by_kind(given, target, score):
    assert grade(f'{{"tags": {given}}}', f'{{"tags": {target}}}').scores[0] == score


@pytest.mark.parametrize(
    "reply", ["Ann", TARGET[:-1], f'{{"name": "Bo"}} or {TARGET}', f'[{{"name": "Bo"}}, {TARGET}]']
)
def test_no_single_object_is_no_answer_and_every_field_is_wrong(reply):
    result = grade(reply)
    assert (result.answered, result.fields) == (False, ((0, False), (1, False), (2, False)))


def test_the_schema_is_the_same_for_every_item():
    grader = task_for(manifest_for("json", fields=FIELDS))
    schema = grader.schema(Item("", TARGET))
    assert schema == grader.schema(Item("", '{"tags": []}'))
    assert schema["properties"]["order"]["required"] == ["id", "total"]


LINES = [{"item": "bolt", "count": 2}, {"item": "nut", "count": 5}, {"item": "washer", "count": 9}]
INVOICE = {"number": "A-1", "date": "2025-04-14", "vendor": "Acme", "total": 12.5, "lines": LINES}


def extracted(lines, **fields):
    reply = json.dumps(INVOICE | {"lines": lines})
    return graded("json", reply, json.dumps(INVOICE), fields=tuple(INVOICE), **fields).scores


def test_lines_match_in_any_order_and_earn_partial_credit():
    assert extracted(LINES[::-1]) == (1, 1)
    assert extracted([LINES[0] | {"count": 3}, *LINES[1:]]) == (pytest.approx(0.8 + 0.2 * 5 / 6), 0)
    assert extracted([]) == (0.8, 0)
    assert extracted([LINES[0]] * 3)[0] == pytest.approx(0.8 + 0.2 / 3)
    assert extracted(LINES[::-1], ordered_lists=True)[0] == pytest.approx(0.8 + 0.2 / 3)


def test_the_sets_locale_says_what_an_ambiguous_date_or_number_is():
    target = '{"due": "2025-04-03", "total": 1234.5}'
    reply = '{"due": "03/04/2025", "total": "1.234,50 €"}'
    assert graded("json", reply, target, language="fr").scores[0] == 0.5
    assert graded("json", reply, target, language="de").scores[0] == 1
    assert graded("json", reply, target, language="en").scores[0] == 0


def test_a_target_may_be_a_list():
    assert graded("json", f"Here: {json.dumps(LINES[::-1])}", json.dumps(LINES)).scores == (1, 1)
    assert graded("json", "[]", "[]").scores == (1, 1)
