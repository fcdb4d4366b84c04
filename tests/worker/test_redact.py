import re

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from appliance.worker.redact import ALLOWED_WORDS, MAX_LENGTH, snippet
from support.grading import manifest_for

MANIFEST = manifest_for("label", classes=("card_arrival", "unknown"))
PLACEHOLDER = r"\[(?:\d+ words|word|number|symbols|label|thinking|empty|masked|email|phone|ip_address)\]"
TALK = st.lists(st.sampled_from([*sorted(ALLOWED_WORDS), *".,:{}\n", "word", "7"]), max_size=80).map(" ".join)


@pytest.mark.parametrize(
    ("reply", "shape"),
    [
        ("Sorry, I cannot discuss Ann Lee's loan.", "sorry, i cannot [4 words]."),
        ("Write to ann@example.org or +44 20 7946 0958!", "[word] to [email] or [phone]!"),
        ("<think>hm</think>Card arrival\nor unknown", "[thinking][label] ↵ or [label]"),
        ('{"answer": 12.5}', '{"answer": [number]}'),
        ("I cannot answer.", "i cannot [word]."),
        ("the-final-answer 秘密 🔑", "[2 words] [symbols]"),
        ("yes", "[word]"),
        ("word", "[masked]"),
        (" \n", "[empty]"),
    ],
)
def test_the_shape_of_a_reply_survives(reply, shape):
    assert snippet(reply, [], MANIFEST) == shape


def test_allowed_words_and_marks_are_masked_when_the_item_has_them():
    assert snippet("Sorry, I CANNOT answer :) x", ["i cannot pay :)"], MANIFEST) == (
        "sorry, [2 words] answer [symbols] [word]"
    )


def test_a_long_reply_shows_its_start_and_its_end():
    shape = snippet("Sorry, " + "blah 1 " * 150_000 + "so the answer is 5", [], MANIFEST)
    assert re.fullmatch(r"sorry, .* … .* so the answer is \[number\]", shape)
    assert len(shape) <= MAX_LENGTH


@given(before=TALK, planted=st.text(min_size=1), after=TALK, glue=st.sampled_from(["", " ", "\n", '"']))
def test_only_the_fixed_vocabulary_survives(before, planted, after, glue):
    shape = snippet(glue.join([before, planted, after]), [], MANIFEST)
    left = re.sub(PLACEHOLDER, " ", shape)
    assert set(re.findall(r"\w+(?:'\w+)?", left)) <= ALLOWED_WORDS
    assert re.fullmatch(r"""[a-z .,:;!?'"()\[\]{}<>*#`=↵…-]*""", left)
    assert len(shape) <= MAX_LENGTH


@given(before=TALK, planted=st.text(st.characters(categories=["L", "N", "S"]), min_size=14), after=TALK)
def test_a_planted_string_in_any_script_never_survives(before, planted, after):
    assert planted.lower() not in snippet(f"{before} {planted} {after}", [], MANIFEST)


@given(reply=TALK | st.text(max_size=5) | st.sampled_from(["…", "d", "[", "[word]", "[masked]", "."]))
def test_a_snippet_never_holds_the_whole_reply(reply):
    assume(reply.strip())
    assert reply.strip().lower() not in snippet(reply, [], MANIFEST)


@given(reply=TALK)
def test_no_word_of_an_echoed_item_survives(reply):
    assert not re.search("[a-z]", re.sub(PLACEHOLDER, "", snippet(reply, [reply], MANIFEST)))


def test_a_json_reply_keeps_its_structure_beside_a_json_target():
    assert snippet('{"name": "Bo"}', ['{"name": "Ann"}'], MANIFEST) == '{"[word]": "[word]"}'
