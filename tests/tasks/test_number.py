import json

import pytest

from support.grading import graded


@pytest.mark.parametrize(
    ("reply", "target"),
    [
        ("18", "She sells 9 eggs.\n#### 18"),
        ("9 eggs\n#### 18", "18"),
        ("$1,234.50", "1234.5"),
        ("1234567", "1,234,567"),
        ("₹12,34,567", "1234567"),
        ("1 000 000", "1e6"),
        (r"$\boxed{1{,}000}$ after 3 days", "1000"),
        (r"\(\boxed{\$18.00}\)", "18"),
        ("−5", "-5"),
        ("-$5", "-5"),
        ("$-5", "-5"),
        ("１８", "18"),
        ("答案是18。", "18"),
        ("50%", "0.5"),
        ("50 percent", "50"),
        ("50", "50%"),
        ("3/4", ".75"),
        (r"$-\dfrac{3}{4}$", "-0.75"),
        ("2 1/2 hours", "2.5"),
        ("3½", "3.5"),
        ("0.333", "1/3"),
        ("0.3", "0.30000000000000004"),
        ("1.5 million", "1500000"),
        (r"3 \times 10^{8}", "300000000"),
        ("1.8e1", "18"),
        ("Two hundred and twenty-one.", "221"),
        ("18km", "18"),
        ("18 m^2", "18"),
        ("The answer is 18 because 9 * 2 = 18, and 7 are eaten.", "18"),
        ("The answer is 9 * 2 = 18.", "18"),
        ("There are 9 eggs left, so she makes $18.", "18"),
        ("Since each egg is $2, she makes $18.", "18"),
        ("The price is $20, so she pays $15 after the discount.", "15"),
        ("Answer: 18 (9 eggs at $2)", "18"),
        ("Answer: She has 16 eggs and uses 7. So she makes $18.", "18"),
        ("Answer: 16 eggs less 7 is 9. So she makes 9 * 2 = $18.", "18"),
        ("Answer:\n1. She has 16 eggs.\n2. She sells 9.\nShe makes $18.", "18"),
        ("**Final Answer**\n\n18\n\nChecked 2 times.", "18"),
        ("18\n\nShe sells 9 eggs at $2.", "18"),
        ("18. She sells 9 eggs at $2.", "18"),
        ("She makes **$18** in 1 day.", "18"),
        ("She makes $18 because she sells 9 eggs.", "18"),
        ("She makes $18 (from 9 eggs).", "18"),
        ("Since she sells 9 eggs, she makes $18.", "18"),
        ("The sum of 3 and 4 is 7", "7"),
        ("It is 18, not 20.", "18"),
        ("Not 20 but 18", "18"),
        ("The answer is 20. Wait, I made an error. 9 * 2 = 18.", "18"),
        ("The result is 18.\nConfidence: 0.9", "18"),
        ("**Day 1:** 16 - 7 = **9**\nShe makes 9 * 2 = 18 dollars.", "18"),
        (r"\frac12", "0.5"),
        ("The answer is 20. Wait, that's wrong, it should be 18.", "18"),
        ("The answer is 18. Actually, 9 eggs is a lot.", "18"),
        ("The answer is 18. I hope this answer is the one you need.", "18"),
        ("A: 18\n\nQ: What is 2 + 2?\nA: 4", "18"),
        ("<think>20</think>18", "18"),
    ],
)
def test_the_number_is_found_as_a_reader_would_find_it(reply, target):
    assert graded("number", reply, target).scores == (1.0,)


def test_a_number_repeated_from_the_question_is_not_the_answer():
    assert graded("number", "He runs 540 m in 7 days.", "540", "How far in 7 days?").scores == (1.0,)


@pytest.mark.parametrize(
    ("reply", "target"),
    [
        ("-18", "18"),
        ("180", "18"),
        ("18.01", "18"),
        ("0.3", "1/3"),
        ("50%", "0.5%"),
        ("1000000000000001", "1000000000000000"),
        ("It was 18. The answer is 20.", "18"),
    ],
)
def test_another_number_is_wrong(reply, target):
    grade = graded("number", reply, target)
    assert (grade.scores, grade.answered) == ((0.0,), True)


@pytest.mark.parametrize(
    "reply",
    [
        "No one knows.",
        "17 or 18",
        "The answer is 18 eggs or maybe 19 eggs.",
        "between 17 and 18",
        "17-18",
        "17 to 18",
        "16, 17, 18",
        "1/0",
        r"\boxed{18\sqrt{2}}",
        r"18 is given, so \boxed{x}",
        "She has 18. The answer is unknown.",
        "<think>18",
        "9" * 5000,
        "1e999999999",
    ],
    ids=lambda reply: reply[:40],
)
def test_a_hedge_or_a_non_number_is_no_answer(reply):
    assert not graded("number", reply, "18").answered


def test_recorded_gsm8k_answers_get_their_authors_grades(data):
    rows = [json.loads(line) for line in (data / "gsm8k/graded_answers.jsonl").read_text().splitlines()]
    right = [graded("number", row["output"], row["target"], row["question"]).scores[0] for row in rows]
    assert right == [row["correct"] for row in rows]
    assert (sum(right), len(right)) == (224, 400)


def test_every_gsm8k_solution_serves_as_a_target(data):
    for line in (data / "gsm8k/test.jsonl").read_text().splitlines():
        solution = json.loads(line)["answer"]
        assert graded("number", solution.rpartition("#### ")[2], solution).scores == (1.0,), solution
