import pytest

from appliance.tasks.replies.text import prose, spoken, without_thinking


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("<think>7</think>8", "8"),
        ("<THINKING>7</THINKING>8", "8"),
        ("8<think>or 7", "8"),
        ("<think>never closed 7", ""),
        ("only closed 7</think>8", "8"),
        ("<think>a</think>b<think>c</think>d", "bd"),
        ("<think>a<think>b</think>c</think>d", "d"),
        ("[THINK]7[/THINK]8", "8"),
        ("<|channel|>analysis<|message|>7<|end|><|channel|>final<|message|>8", "8"),
        ("<think>x</think>\n    return 1\n", "\n    return 1\n"),
    ],
)
def test_a_thinking_trace_is_never_read(reply, said):
    assert without_thinking(reply) == said


@pytest.mark.parametrize(
    ("reply", "said"),
    [('"a\\nb"', "a\nb"), ('{"why": "7", "Answer": 8.50}', "8.50"), ('["x"]', "x"), ("[1, 2]", "[1, 2]")],
)
def test_json_around_one_answer_is_removed(reply, said):
    assert spoken(reply) == said


@pytest.mark.parametrize(
    ("marked", "plain"),
    [
        (r"**bold** _it_ `code` $\boxed{\text{x}}$", "bold it code x"),
        ("$5 and $6", "$5 and $6"),
        ("2*3*4 snake_case_name", "2*3*4 snake_case_name"),
        (r"card\_arrival", "card_arrival"),
    ],
)
def test_markup_goes_and_what_only_looks_like_it_stays(marked, plain):
    assert prose(marked).text == plain
