import json

import pytest

from appliance.schema.errors import BadInput


def rows(*targets, **more):
    return [{"text": f"q{number:02}", "label": target, **more} for number, target in enumerate(targets)]


def targets(loaded):
    return [item.target for item in loaded[1]]


def test_labels_that_differ_in_case_or_spacing_are_one_class(load):
    loaded = load(rows("card lost", "Card  Lost", "card lost", "007", "NA"), task="label")
    assert loaded[0].classes == ("007", "NA", "card lost")
    assert targets(loaded) == ["card lost"] * 3 + ["007", "NA"]
    assert "Merged 1 label" in loaded[2].notices[0]


def test_the_label_prompt_lists_the_classes_and_leaves_room_for_the_longest(load):
    manifest = load(rows("a", "1234567890-1234567890"), task="label")[0]
    assert "{labels}" in manifest.prompt.system
    assert 21 < manifest.max_tokens < 40


@pytest.mark.parametrize(
    "values", [[f"SECRET-{number}" for number in range(12)], ["SECRET " * 13] * 4, ["SECRET@example.org"] * 4]
)
def test_data_cannot_become_a_vocabulary(load, values):
    segmented = [row | {"label": "x", "s": row["label"]} for row in rows(*values)]
    for content, options in (
        (rows(*values), {"task": "label"}),
        (rows(*({value: 1} for value in values)), {"task": "json"}),
        (segmented, {"segment": "s"}),
    ):
        with pytest.raises(BadInput, match="reports list") as refusal:
            load(content, **options)
        assert "SECRET" not in str(refusal.value)
    assert load(rows(*values))[0].classes == ()


def test_declared_classes_may_be_rare_or_absent(load):
    names = [f"c{number:02}" for number in range(13)]
    assert load(rows(*map(str.upper, names[:12])), classes=names)[0].classes == tuple(names)
    with pytest.raises(BadInput, match="line 2: the label is not among"):
        load(rows("c00", "other"), classes=names)


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        (["$1,234.50", "18.0", "−3", "(4)", "1e3", "15%"], ["1234.5", "18", "-3", "-4", "1000", "15%"]),
        (["3,5", "1.000", "1 234,5", 2.125], ["3.5", "1000", "1234.5", "2.125"]),
        (["So 9 * 2 = 18.\n#### 18", "12 apples"], ["So 9 * 2 = 18.\n#### 18", "12 apples"]),
    ],
)
def test_numbers_are_stored_in_one_spelling(load, typed, kept):
    assert targets(load(rows(*typed), task="number")) == kept


@pytest.mark.parametrize("bad", ["many", "3 so #### none", "1.2.3", "3,5"])
def test_a_target_that_is_not_clearly_a_number_is_refused(load, bad):
    with pytest.raises(BadInput, match="line 2"):
        load(rows("2.5", bad), task="number")


@pytest.mark.parametrize(
    ("options", "typed", "letters"),
    [
        (["red", "blue"], ["b", "(A)", "Blue"], "BAB"),
        ('["red", "blue"]', [0, 1], "AB"),
        ("['red', 'blue']", [1, 2], "AB"),
        (["2", "1"], ["1", "2"], "BA"),
        (["B", "A"], ["A", "B"], "AB"),
        ({"text": ["red", "blue"], "label": ["1", "2"]}, ["2", "1"], "BA"),
        ({"B": "blue", "A": "red"}, ["blue", "A"], "BA"),
    ],
)
def test_a_choice_is_stored_as_its_letter(load, options, typed, letters):
    assert "".join(targets(load(rows(*typed, options=options), choices=["options"]))) == letters


@pytest.mark.parametrize(
    ("options", "target", "message"),
    [(["x", "y"], "C", "neither"), (["x", "y", "z"], 1, "from 0 or from 1"), (["x", "", "z"], "A", "empty")],
)
def test_an_unclear_choice_is_refused(load, options, target, message):
    with pytest.raises(BadInput, match=message):
        load(rows(target, options=options), choices=["options"])


def test_options_inside_the_input_must_hold_the_target(load):
    question = "Which?\n(A) red\n(B) blue"
    assert targets(load([{"text": question, "label": "(B)"}])) == ["B"]
    with pytest.raises(BadInput, match="--choices"):
        load([{"text": question, "label": "(C)"}], task="choice")


@pytest.mark.parametrize(
    "answers", [["x", "y"], '["x", "y"]', [{"text": "x"}, {"text": "y"}], {"text": ["x", "y"]}]
)
def test_every_accepted_answer_is_kept(load, answers):
    manifest, (item,), findings = load(rows(answers, []))
    assert (manifest.task, item.target, json.loads(item.extra)) == ("qa", "x", {"answers": ["x", "y"]})
    assert findings.empty_targets.at == (2,)


def test_json_fields_are_the_flattened_keys(load):
    assert load(rows({"b": 1, "a": {"y": [1], "x": None}}, '{"c": 2}'))[0].fields == ("a.x", "a.y", "b", "c")
    with pytest.raises(BadInput, match="line 2: the target is not a JSON object"):
        load(rows({"b": 1}, "{oops"), task="json")


def test_code_keeps_its_spacing(load):
    record = {"text": "\ndef f():\n", "label": ["assert f() == x", "assert f()"], "setup": "x = 1\r\n"}
    (item,) = load([record], setup="setup")[1]
    assert (item.input, item.target) == ("\ndef f():\n", "assert f() == x\nassert f()")
    assert json.loads(item.extra) == {"entry_point": "", "setup": "x = 1\n"}


def test_tests_that_would_never_run_are_refused(load):
    with pytest.raises(BadInput, match="--entry-point"):
        load(rows("def check(candidate):\n    assert candidate()"), task="code")


@pytest.mark.parametrize(
    ("typed", "task"),
    [
        (["yes", "no", "Yes"], "label"),
        ([0, 1] * 5, "label"),
        (["billing", "login"] * 20 + ['["billing", "login"]', "assert rights"], "label"),
        (["007", "008"] * 2, "label"),
        ([3, 17, 3.5], "number"),
        (["Paris", "Rome"], "exact"),
        (["in the spring of 1848", "Rome"], "qa"),
    ],
)
def test_the_task_is_inferred_and_named(load, typed, task):
    manifest, _, findings = load(rows(*typed))
    assert manifest.task == task
    assert f"task {task}" in findings.notices[0]
