import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.schema.errors import BadInput
from appliance.tasks import task_named
from support.grading import graded

TARGETS = {"label": "yes", "exact": "x", "number": "18", "choice": "A", "qa": "x", "json": '{"a": 1}'}
TARGETS |= {"labels": '["yes"]', "tools": "[]", "checks": "regex:(a+)+b", "text": "x"}
PIECES = [
    *"{}[]()\"'\\$*_`#:,.-/%\n 01AaİıſK½²٣\u0301\1\2\3\4\ud800",
    *(
        "answer is ",
        r"\boxed{",
        r"\frac{",
        "<think>",
        "</think>",
        " or ",
        "not ",
        "yes",
        "wait, ",
        '{"a":',
        "e9",
    ),
    *("one ", "ſix", " hundred", "\nQ:", "**", "万", "十", "答案是", "nicht ", "I cannot "),
]


def check(task, reply, language=None):
    names = {"choices": ("p", "q"), "classes": ("yes", "no"), "fields": ("a",)}
    grade = graded(task, reply, TARGETS[task], language=language, **names)
    assert len(grade.scores) == len(task_named(task).metrics)
    assert all(0 <= score <= grade.answered for score in grade.scores)


@pytest.mark.parametrize("task", TARGETS)
@given(
    reply=st.text() | st.lists(st.sampled_from(PIECES), max_size=30).map("".join),
    language=st.sampled_from(["en", "de", "zh"]),
)
def test_no_text_makes_a_grader_raise(task, reply, language):
    check(task, reply, language)


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize("piece", ["9", " x", "[", '{"a":', '\\"', r"\boxed{", "<think>", "\u0301\u0316"])
def test_a_megabyte_of_one_thing_is_graded(task, piece):
    check(task, piece * (1_000_000 // len(piece)))


@pytest.mark.parametrize(("task", "fix"), [("judge", "Set `judge`"), ("documents", "retrieval")])
def test_a_bundle_that_cannot_be_graded_is_refused_with_the_fix(task, fix):
    with pytest.raises(BadInput, match=fix):
        graded(task, "x", "x")
