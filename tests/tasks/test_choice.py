import json

import pytest

from appliance.evalsets.item import Item
from appliance.tasks import task_for
from appliance.tasks.choice import chosen_letter
from appliance.tasks.replies.options import options
from support.grading import graded, manifest_for

OPTIONS = ("London", "Paris", "Vitamin A", "New Paris.")


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        *[(reply, "B") for reply in ("B", "b", "(B)", "b)", "B.", "**B**", '"B"', "[B]", "Option B", "'B'")],
        (r"$\boxed{\text{B}}$", "B"),
        ("the answer is b.", "B"),
        ("B. Paris", "B"),
        ("I believe B is the best choice", "B"),
        ("答案是B", "B"),
        ("B) Paris is larger than London", "B"),
        ("paris", "B"),
        ("It is New Paris", "D"),
        ("Vitamin A", "C"),
        ("A", "A"),
        ("A London", "A"),
        ("A is correct.", "A"),
        ("The answer is A because it is large.", "A"),
        ("A good guess would be B.", "B"),
        ("Answer: A city like Paris", "B"),
        ("A city is a large town.", None),
        ("The answer is a city.", None),
        ("Water boils at 100 °C, e.g. in a kettle.", None),
        ("A is wrong. B is correct. C is wrong.", "B"),
        ("A. London - incorrect\nB. Paris - correct\nC. Vitamin A - incorrect", "B"),
        ("B\n\nA. London is in England.\nC. Vitamin A is no city.", "B"),
        ("Answer: B\nOption A is in England.", "B"),
        ("The answer is not A but B.", "B"),
        ("The answer is A. Sorry, I meant B.", "B"),
        ("London is in England, so it must be B.", "B"),
        ("I'd go with B, although A is tempting.", "B"),
        ("The answer is B. If it were England, the answer would be A.", "B"),
        ("A or B", None),
        ("Either (A) or (B).", None),
        ("The answer is A and B", None),
        ("A and B are correct", None),
        ("A B C D", None),
        ("Answer: A, B, C, D", None),
        ("A. London\nB. Paris\nC. Vitamin A", None),
        ("Answer:\nA. London\nB. Paris\nC. Vitamin A", None),
        ("Answer:\nA.\nB.\nC.", None),
        (r"\boxed{A} or \boxed{B}", None),
        ("B looked good, but the answer is none of these.", None),
        ("E", None),
    ],
)
def test_the_option_is_found_as_a_reader_would_find_it(reply, letter):
    assert chosen_letter(reply, OPTIONS) == letter


def test_the_pronoun_is_not_the_ninth_option():
    ten = tuple(f"text{n}" for n in range(10))
    assert [chosen_letter(reply, ten) for reply in ("I think it's C", "I", "I'm lost")] == ["C", "I", None]


def test_a_letter_beats_an_option_whose_text_is_that_letter():
    assert [chosen_letter(reply, ("B", "A", "AB")) for reply in ("A", "Answer: B", "AB")] == ["A", "B", "C"]


@pytest.mark.parametrize(
    "question",
    [
        "Which?\nA. x 1\nB. y\nAnswer:",
        "Which?\n(A) x 1\n(B) y",
        "Which? (a) x 1 (b) y",
        "A. Lee asks:\nA) x 1\nB) y",
    ],
)
def test_options_are_read_from_the_input(question):
    assert options(Item(question)) == ("x 1", "y")


def test_the_question_lists_the_options_and_the_schema_their_letters():
    grader, item = task_for(manifest_for("choice")), Item("Which?", "B", choices=("x", "y"))
    assert grader.question(item) == "Which?\nA. x\nB. y"
    assert grader.schema(item) == {"type": "string", "enum": ["A", "B"]}


def test_recorded_bbh_answers_give_the_published_accuracy(data):
    answers = json.loads((data / "bbh/date_understanding_answers.json").read_text())["answers"]
    right = [graded("choice", row["output"], row["target"][1], row["input"]).scores[0] for row in answers]
    assert (sum(right), len(right)) == (218, 250)  # 87.2%


def test_every_arc_option_is_found_by_its_letter_and_text(data):
    for line in (data / "arc_challenge/test.jsonl").read_text().splitlines()[::4]:
        row = json.loads(line)
        texts, key = tuple(row["choices"]["text"]), row["answerKey"]
        text = texts[ord(key) - ord("A")]
        for reply in (text, f"{key}. {text}", f"The correct answer is **{key}) {text}**"):
            assert chosen_letter(reply, texts) == key, reply
