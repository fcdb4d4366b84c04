import pytest

from appliance.schema.candidate import Candidate
from appliance.search.changes import differences


@pytest.mark.parametrize(
    ("before", "after", "phrases"),
    [
        ({}, {}, ()),
        ({}, {"model": "b"}, ("model a → b",)),
        (
            {},
            {"decoding": {"temperature": 0.3, "constrained": True}},
            ("temperature default → 0.3", "constrained output on"),
        ),
        ({}, {"decoding": {"max_tokens": 64}}, ("max_tokens default → 64",)),
        ({}, {"retrieval": {"corpus": "kb"}}, ("retrieval on: top 3 from kb",)),
        ({"retrieval": {"corpus": "kb"}}, {}, ("retrieval off",)),
        (
            {"retrieval": {"corpus": "kb"}},
            {"retrieval": {"corpus": "kb", "top_k": 1}},
            ("retrieval top_k 3 → 1",),
        ),
        ({}, {"examples": {"corpus": "kb", "ids": ["x"]}}, ("few-shot on: 1 example from kb",)),
        (
            {"prompt": {"system": "Sort."}},
            {"prompt": {"system": "Sort.\nBe brief."}},
            ('system prompt extended: "Be brief."',),
        ),
    ],
)
def test_each_difference_is_one_phrase(before, after, phrases):
    assert differences(Candidate(**{"model": "a"} | before), Candidate(**{"model": "a"} | after)) == phrases


def test_a_prompt_is_cited_briefly_and_without_control_characters():
    (phrase,) = differences(
        Candidate(model="a"), Candidate(model="a", prompt={"system": "\x1b[2Jword\n" * 500})
    )
    assert phrase.isprintable()
    assert len(phrase) < 80
