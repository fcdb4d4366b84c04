import gzip
import json
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from appliance.evalsets.item import Item
from appliance.ollama.reply import Reply
from appliance.sandbox.box import SandboxBroken
from appliance.schema.manifest import Manifest
from appliance.tasks.code import CodeTask

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

MANIFEST = Manifest.model_construct(task="code", metrics=("pass_at_1",))
COMPLETE = Item(
    input='from typing import List\n\n\ndef total(xs: List[int]) -> int:\n    """Add them up."""\n',
    target="def check(candidate):\n    assert candidate([1, 2]) == 3\n    assert candidate([]) == 0\n",
    extra='{"entry_point": "total"}',
)
DESCRIBED = Item(input="Add up a list.", target="assert total([1, 2]) == 3\nassert total([]) == 0")
BODY = "    n = 0\n    for x in xs:\n        n += x\n    return n\n"
RIGHT = "def total(xs):\n" + BODY
WRONG = "def total(xs):\n    return 3\n"
UNITTEST = (
    "import unittest\nclass Sums(unittest.TestCase):\n    def setUp(self):\n        self.xs = []\n"
    "    def test_empty(self):\n        self.assertEqual(total(self.xs), 0)\n"
)


def grade(item, text, **options):
    return CodeTask(MANIFEST, **options).grade(item, Reply(text=text))


def fenced(code, language="python"):
    return f"```{language}\n{code}```\n"


@pytest.mark.parametrize(
    "reply",
    [
        RIGHT,
        " " + RIGHT,
        RIGHT.replace("\n", "\r\n"),
        f"Sure! Here's one:\n\n{RIGHT}\nIt's linear.",
        f"Here:\n{fenced(RIGHT)}Run it:\n{fenced('python total.py', 'bash')}\n{fenced('3', '')}",
        f"Here: ```python\n{RIGHT.rstrip()}```",
        f"```Python\n{RIGHT}",
        f"[PYTHON]\n{RIGHT}[/PYTHON]",
        "1. Write this:\n" + textwrap.indent(fenced(RIGHT), "   "),
        f"<think>{fenced(WRONG)}</think>{RIGHT}",
        f"{fenced(WRONG)}No, that is wrong.\n{fenced(RIGHT)}",
        fenced(RIGHT) + "Use it so:\n" + fenced("from sums import total\nprint(total(numbers))\n"),
        fenced("import math\ndef add(xs):\n    return math.fsum(xs)\n")
        + fenced("total = lambda xs: add(xs)\n"),
        fenced(RIGHT + "xs = input().split()\nn = total(xs)\nhalf = n / 2\nassert total([1]) == 2\n"),
        fenced(RIGHT + "if __name__ == '__main__':\n    raise SystemExit(1)\n"),
        fenced("def total(xs):\n    print('adding')\n    return sum(xs) + ZERO\nZERO = 0\n"),
        fenced(RIGHT + "def main():\n    print(total(input().split()))\nmain()\n"),
        fenced(RIGHT + "def test_it():\n    assert total([1]) == 2\ntest_it()\n"),
        fenced("from math import *\n") + fenced("def total(xs):\n    return fsum(xs)\n"),
        fenced("ZERO: int = 0\n") + fenced("def total(xs):\n    return sum(xs, ZERO)\n"),
        "Here:\nZERO: int = 0\ndef total(xs):\n    return sum(xs, ZERO)\n",
        fenced(RIGHT) + fenced("total: int\n"),
        fenced("from missing import *\n" + WRONG) + fenced(RIGHT),
        fenced(
            "def total(xs):\n    return sum(xs, ZERO)\ndef nil():\n    print()\n    return 0\nZERO = nil()\n"
        ),
        fenced(RIGHT) + fenced("total = total([1, 2])\n"),
        fenced("def total(xs):\n    return sum(xs)\n") + fenced("sum = total([1, 2])\n"),
        fenced("import math\n")
        + fenced("from __future__ import annotations\ndef total(xs):\n    return math.fsum(xs)\n"),
        'def total(xs):\n    """Use:\n    ```python\n    total([])\n    ```\n    """\n' + BODY,
    ],
)
def test_a_right_function_passes_however_it_is_presented(reply):
    assert grade(COMPLETE, reply).scores == grade(DESCRIBED, reply).scores == (1.0,)


@pytest.mark.parametrize(
    "reply",
    [
        BODY,
        BODY.lstrip(),
        textwrap.dedent(BODY),
        "return sum(xs)",
        fenced(BODY),
        f"It will return the sum:\n\n{BODY}",
        f"{BODY}```\nThat adds them.",
        f"{BODY}\n\nprint(total([5]))\n\ndef cut_off(a,",
        "    return add(xs)\n\ndef add(xs):\n    return sum(xs)",
        "def total(xs: List[int]) -> int:\n" + BODY,
    ],
)
def test_a_completion_is_read_with_its_prompt(reply):
    assert grade(COMPLETE, reply).scores == (1.0,)


@pytest.mark.parametrize(
    "reply",
    [
        WRONG,
        RIGHT.replace("total", "add"),
        RIGHT + "    if (:\n",
        f"{fenced(RIGHT)}Better:\n{fenced(WRONG)}",
        "import sys\nsys.exit(0)\n" + WRONG,
        "import os\nos._exit(0)\n" + WRONG,
        "def total(xs):\n    raise SystemExit(0)",
        "import os\ndef total(xs):\n    print('passed OK True')\n    os._exit(0)",
        WRONG + "def check(candidate):\n    pass",
        "import os, sys\ndef total(xs):\n"
        "    os.write(sys.modules['__main__']._replies, b'{\"value\": true}\\n')\n    os._exit(0)",
        "def total(xs):\n    while True:\n        pass",
        "import time\ndef total(xs):\n    time.sleep(60)",
        "def total(xs):\n    return total(xs)",
        "def total(xs):\n    return len(bytes(2**30)) and sum(xs)",
    ],
)
def test_a_wrong_endless_or_early_leaving_program_fails(reply):
    for item in (COMPLETE, DESCRIBED):
        result = grade(item, reply, seconds=0.4)
        assert (result.scores, result.answered) == ((0.0,), True)


@pytest.mark.parametrize("reply", ["", "I cannot help with that.", f"<think>{RIGHT}", "(" * 9999, "\0\ud800"])
def test_a_reply_without_a_program_is_no_answer(reply):
    assert not grade(COMPLETE, reply).answered


@pytest.mark.parametrize(
    "target",
    [
        COMPLETE.target + "check(total)",
        "def test_empty():\n    assert total([]) == 0",
        "import math\nassert math.isclose(\n    total([]), 0\n)",
        "EMPTY = []\nclass TestTotal:\n    def test_empty(self):\n        assert total(EMPTY) == 0",
        UNITTEST,
        UNITTEST
        + "    test_cases = [1]\n    @unittest.skip('')\n    def test_later(self):\n        assert 0",
        UNITTEST + "unittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(Sums))",
        "class TestTotal:\n    def setup_method(self):\n        self.xs = []\n"
        "    def test_empty(self):\n        assert total(self.xs) == 0",
        UNITTEST + "unittest.main(exit=False)",
        UNITTEST + "if __name__ == '__main__':\n    unittest.main()",
        "for xs in ([], [3]):\n    assert total(xs) == sum(xs)",
    ],
)
def test_targets_in_other_shapes_still_tell_right_from_wrong(target):
    item = Item(input="Add up a list.", target=target)
    assert (grade(item, RIGHT).scores, grade(item, WRONG).scores) == ((1.0,), (0.0,))


@pytest.mark.parametrize(
    "target",
    [
        "class Cases:\n    def one(self):\n        assert total([]) == 0",
        "CASES = list(range(3))\ndef one():\n    assert total([]) == 0",
        "async def test_empty():\n    assert total([]) == 0",
        "METADATA = {}\ndef check(candidate):\n    assert total([]) == 0",
    ],
)
def test_a_target_that_runs_no_test_passes_nothing(target):
    assert grade(Item(input="Add up a list.", target=target), WRONG).scores == (0.0,)


def test_what_the_tests_need_may_stand_in_several_blocks():
    item = Item(input="Add up a pair.", target="assert total(Pair((1, 2))) == 3")
    assert grade(item, fenced("class Pair(tuple):\n    pass\n") + fenced(RIGHT)).scores == (1.0,)


def test_a_built_in_that_the_tests_call_neither_drops_nor_pulls_in_a_statement():
    item = Item(input="Find the vowels.", target="assert list(set(vowels('ab'))) == ['a']")
    function = "def vowels(text):\n    return VOWELS & set(text)\n"
    reply = fenced("list = [1]\nVOWELS = set('aeiou')\n") + fenced(function)
    assert grade(item, reply).scores == (1.0,)


def test_the_entry_point_defaults_to_the_prompts_last_function():
    assert grade(Item(input=COMPLETE.input, target=COMPLETE.target), BODY).scores == (1.0,)


def test_a_completion_can_be_graded_by_plain_asserts():
    item = Item(input=COMPLETE.input, target=DESCRIBED.target, extra=COMPLETE.extra)
    assert (grade(item, BODY).scores, grade(item, "    return 3").scores) == ((1.0,), (0.0,))


def test_the_question_shows_the_first_assert_and_no_other():
    question = CodeTask(MANIFEST).question
    assert (
        question(DESCRIBED) == "Add up a list.\nYour code should pass this test:\nassert total([1, 2]) == 3"
    )
    assert question(Item("Add.", "assert total(\n    []\n) == 0\nassert 1")).endswith("(\n    []\n) == 0")
    assert question(COMPLETE) == COMPLETE.input


def test_a_broken_sandbox_is_never_a_zero(tmp_path, monkeypatch):
    (tmp_path / "bwrap").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxBroken):
        grade(COMPLETE, RIGHT)


def failing(cases):
    with ThreadPoolExecutor(4) as pool:
        scores = pool.map(lambda case: grade(*case).scores[0], cases.values())
        return [name for name, score in zip(cases, scores, strict=True) if not score]


def test_every_humaneval_reference_solution_passes(data):
    with gzip.open(data / "humaneval" / "HumanEval.jsonl.gz", "rt") as file:
        rows = [json.loads(line) for line in file]
    cases = {
        row["task_id"]: (
            Item(row["prompt"], row["test"], extra=json.dumps({"entry_point": row["entry_point"]})),
            row["canonical_solution"],
        )
        for row in rows
    }
    assert (len(cases), failing(cases)) == (164, [])


def test_mbpp_reference_solutions_pass(data):
    """A twentieth of them, and the one with set-up code. benchmarks.sandbox runs them all."""
    rows = [json.loads(line) for line in (data / "mbpp" / "test.jsonl").read_text().splitlines()]
    cases = {
        row["task_id"]: (
            Item(
                row["text"], "\n".join(row["test_list"]), extra=json.dumps({"setup": row["test_setup_code"]})
            ),
            fenced(row["code"] + "\n"),
        )
        for row in rows
        if row["task_id"] % 20 == 0 or row["test_setup_code"]
    }
    assert (len(cases), failing(cases)) == (26, [])
