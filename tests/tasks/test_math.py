import json

import pytest

from appliance.tasks.math import boxed
from support.grading import graded


@pytest.mark.parametrize(
    ("reply", "target", "score"),
    [
        (r"First \boxed{3}. No: $\boxed{\dfrac{1}{2}}$.", r"\frac12", 1),
        (r"\boxed{0.25}", r"\frac{1}{4}", 1),
        (r"\boxed{1000}", r"1,\!000", 1),
        (r"\boxed{\left[0, \infty\right)}", r"[0,\infty)", 1),
        (r"\boxed{(0,\infty)}", r"[0,\infty)", 0),
        (r"\boxed{\{1, 2\}}", r"\{1,2\}", 1),
        (r"\boxed{x = 3\sqrt2}", r"3\sqrt{2}", 1),
        (r"\boxed{3\sqrt{2}}", "3", 0),
        (r"\boxed{2\pi}", "2", 0),
        (r"\boxed{-2}", "2", 0),
        (r"\boxed{90}", r"90^\circ", 1),
        (r"\boxed{Even}", r"\text{even}", 1),
        (r"We have $x^2=8$, so the answer is $2\sqrt{2}$.", r"2\sqrt2", 1),
        ("There are 2 roots, so the graph has 2 asymptotes.", "2", 1),
        ("It is 2 or so. The answer is 3.", "2", 0),
        (r"<think>\boxed{2}</think>\boxed{3}", "2", 0),
        (json.dumps(r"\frac{3}{x}"), r"\frac{3}{x}", 1),
    ],
)
def test_a_formula_is_graded_by_its_value_not_its_spelling(reply, target, score):
    assert graded("math", reply, target).scores == (score,)


@pytest.mark.parametrize("reply", ["", r"\boxed{}", "\\boxed{" * 20_000])
def test_a_reply_with_no_formula_is_no_answer(reply):
    assert not graded("math", reply, "2").answered


def test_each_of_maths_own_solutions_is_right_and_its_neighbours_wrong(data):
    solutions = [json.loads(line)["solution"] for line in (data / "math/test.jsonl").read_text().splitlines()]
    answers = list(map(boxed, solutions))
    assert len(answers) == 200
    for solution, answer, other in zip(solutions, answers, answers[1:], strict=False):
        assert graded("math", solution, answer).scores == (1,)
        assert graded("math", solution, other).scores == (other == answer,)
