import json

import pytest

from support.grading import graded

PARIS = [
    "paris.",
    '"Paris"',
    "**Paris**",
    r"\boxed{\text{Paris}}",
    "<think>Lyon</think> Paris",
    "Lyon is smaller. The answer is Paris.",
    "Answer:\nParis\n\nIt lies on the Seine.",
    "Sure! Here is the city:\nParis",
    "Paris. It lies on the Seine.",
    "Paris, because it is the capital",
    "Paris (the capital)",
    "Paris, not Lyon",
    "Not Lyon but Paris",
    "Answer: Lyon. Wait, no, it's Paris.",
    "Lyon. Actually, Paris.",
    "People go to **Paris** for that.",
    "Paris\nQuestion: And Italy?\nAnswer: Rome",
]
NOT_PARIS = [
    "Lyon",
    "Not Paris",
    "It is not **Paris**",
    "Paris or Lyon",
    "Paris (or Lyon)",
    "Paris. Or maybe Lyon.",
    "Paris, Lyon, Nice",
    "Paris\nLyon\nNice",
    "Paris. Lyon. Nice.",
    "Lyon. It is Paris.",
    "Lyon.\n\nSee **Paris** too.",
    r"\boxed{Lyon} or \boxed{Paris}",
    "Paris. No, the answer is Lyon.",
    "<think>Paris",
]


@pytest.mark.parametrize("task", ["exact", "qa"])
@pytest.mark.parametrize("reply", PARIS)
def test_the_final_answer_is_cut_out_of_the_reply(task, reply):
    assert set(graded(task, reply, "Paris").scores) == {1.0}


@pytest.mark.parametrize("task", ["exact", "qa"])
@pytest.mark.parametrize("reply", NOT_PARIS)
def test_naming_the_target_is_not_giving_it(task, reply):
    assert graded(task, reply, "Paris").scores[-1] == 0


@pytest.mark.parametrize(
    ("reply", "target", "score"),
    [
        ("The capital is Paris.", "Paris", 1),
        ("The answer is St. Louis.", "St. Louis", 1),
        ("Answer: Queen (band)", "Queen (band)", 1),
        ("1,000", "1000", 1),
        (r"$\boxed{\dfrac{1}{2}}$", r"\frac{1}{2}", 1),
        ("(1, 2)", "(1,2)", 1),
        ("a\nb", "a b", 1),
        ("7", "007", 0),
        ("C", "C++", 0),
        ("5", "-5", 0),
        ("5", ".5", 0),
        ("The answer is 5 - 3", "5", 0),
    ],
)
def test_exact_ignores_form_and_nothing_else(reply, target, score):
    assert graded("exact", reply, target).scores == (score,)


def test_qa_scores_are_squads():
    assert graded("qa", "the Denver team", "Denver Broncos").scores == (0.5, 0.0)
    assert graded("qa", "Broncos!", "Denver Broncos", extra='{"answers": ["The Broncos"]}').scores == (1, 1)


def test_qa_gives_no_partial_credit_for_alternatives_unless_the_passage_has_them():
    assert graded("qa", "Paris or Lyon", "Paris").scores == (0, 0)
    assert graded("qa", "tea or coffee", "tea", "They drink tea or coffee.").scores == (0.5, 0)


@pytest.mark.parametrize("task", ["exact", "qa"])
def test_every_xquad_answer_matches_itself_plain_constrained_or_announced(task, data):
    articles = json.loads((data / "xquad/xquad.en.json").read_text())["data"]
    answers = {qa["answers"][0]["text"] for a in articles for p in a["paragraphs"] for qa in p["qas"]}
    for answer in answers:
        for reply in (answer, json.dumps(answer), f"The answer is {answer}."):
            assert set(graded(task, reply, answer).scores) == {1.0}, reply


def test_qa_leaves_out_an_echo_of_the_question():
    reply = "The capital of France is Paris."
    assert graded("qa", reply, "Paris", "What is the capital of France?").scores == (1, 1)
    assert graded("qa", reply, "Paris", "Where is the Louvre?").scores == (1 / 3, 0)
