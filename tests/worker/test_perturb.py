import ast
import gzip
import json
import re
from dataclasses import replace

import pytest

from appliance.evalsets.item import Item
from appliance.schema.manifest import Harness
from appliance.tasks import task_for
from appliance.tasks.replies.options import options
from appliance.worker.perturb import perturbed
from support.grading import manifest_for

PROSE = "Please explain whether another payment should arrive before the weekend starts."


def variants(item, task, **fields):
    manifest = manifest_for(task, **fields)
    return [perturbed(item, task_for(manifest, print), seed) for seed in range(60)]


def test_the_key_and_seed_decide_the_result():
    item = Item(PROSE, "x", key="k")
    first = variants(item, "label")
    assert first == variants(item, "label") != variants(replace(item, key="other"), "label")
    assert all(replace(new, input=PROSE) == item != new for new in first)
    assert len({new.input for new in first}) > 30


@pytest.mark.parametrize(
    "kept",
    [
        "1,200.50 seventeen thousand fourth",
        "cannot without never neither doesn't",
        "order_number getBalance AB-1234 Margaret",
        "someone@example.org https://example.org/account",
        '"quoted phrase" `inline command` $alpha plus gamma$',
        "\n```\nprint something\n```\n",
        "\n    return something\n",
    ],
)
def test_what_carries_exact_meaning_is_untouched(kept):
    assert all(kept in new.input for new in variants(Item(f"{PROSE} {kept} {PROSE}"), "number"))


@pytest.mark.parametrize(
    ("task", "target", "extra"),
    [
        ("exact", "Another Payment", ""),
        ("qa", "it", '{"answers": ["another payment"]}'),
        ("json", '{"what": "another payment"}', ""),
    ],
)
def test_words_that_the_answer_must_copy_are_untouched(task, target, extra):
    changed = [new.input for new in variants(Item(PROSE, target, extra=extra), task)]
    assert all("another payment" in text and text != PROSE for text in changed)


def test_a_question_about_spelling_is_untouched():
    item = Item("How many letters does the word strawberry have?", "10")
    assert set(variants(item, "number")) == {item}


@pytest.mark.parametrize(
    "item",
    [
        Item(PROSE, "B", choices=("first thing", "right thing", "last thing")),
        Item(f"{PROSE}\n(A) first thing\n(B) right thing\n(C) last thing\nAnswer:", "B"),
        Item(f"{PROSE} A) first thing B) right thing C) last thing", "B"),
    ],
)
def test_the_target_follows_its_option(item):
    changed = variants(item, "choice")
    assert {options(new)["ABC".index(new.target)] for new in changed} == {"right thing"}
    assert {new.target for new in changed} == set("ABC")
    assert all(sorted(options(new)) == sorted(options(item)) for new in changed)


@pytest.mark.parametrize(
    "last", ["All of the above", "None of these.", "Both A and B", "A or B", "(a) only", "Neither", "C"]
)
def test_options_that_refer_to_each_other_keep_their_order(last):
    item = Item(PROSE, "C", choices=("x1", "x2", last))
    assert {(new.choices, new.target) for new in variants(item, "choice")} == {(item.choices, "C")}


@pytest.mark.parametrize(
    "text", ["Why is option B odd?\nA. x\nB. y", "Which?\nA. x\n   and more of it\nB. y"]
)
def test_options_that_cannot_move_whole_keep_their_order(text):
    assert {(options(new), new.target) for new in variants(Item(text, "A"), "choice")} == {(("x", "y"), "A")}


def test_a_harness_item_moves_its_own_options_and_not_its_examples():
    harness = Harness(task="t", version="1", method="letter", num_fewshot=1)
    item = Item("Which?\nA. p\nB. q\nAnswer: A\n\nWhich?", "A", choices=("x1", "x2"))
    assert set(variants(item, "harness", harness=harness)) == {
        replace(item, target="B", choices=("x2", "x1"))
    }
    bare = replace(item, choices=())
    assert set(variants(bare, "harness", harness=harness)) == {bare}


def test_a_harness_prompt_keeps_its_examples_and_scaffolding():
    shots = f"Question: {PROSE}\nAnswer: because reasons\n\nQuestion: "
    cue = "\nA: Let's think through everything."
    harness = Harness(task="t", version="1", method="generate", num_fewshot=1)
    for new in variants(Item(shots + PROSE + cue), "harness", harness=harness):
        assert new.input.startswith(shots)
        assert new.input.endswith(cue)
        assert new.input.count(PROSE) == 1


def test_humaneval_programs_change_only_in_their_docstrings(data):
    def without_strings(source):
        tree = ast.parse(source)
        for node in ast.walk(tree):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = re.findall(r">>>.*|\d+", node.value.value)
        return ast.dump(tree)

    manifest = manifest_for("code")
    with gzip.open(data / "humaneval/HumanEval.jsonl.gz") as lines:
        prompts = [json.loads(line)["prompt"] for line in lines]
    changed = [perturbed(Item(prompt, key=prompt), task_for(manifest), 0).input for prompt in prompts]
    assert list(map(without_strings, changed)) == list(map(without_strings, prompts))
    assert sum(map(str.__ne__, changed, prompts)) > 150
