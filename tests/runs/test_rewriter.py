import json

import pytest

from appliance.runs.execute.rewriter import rewritten

PROMPT = "Classify the ticket. Reply with one label: {labels}"


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ({"prompt": "Label the ticket: {labels}"}, "Label the ticket: {labels}"),
        ({"prompt": "Classify this ticket."}, "Classify this ticket.\n{labels}"),
        ({"prompt": "Classify the ticket {input} as {labels}"}, None),
        ({"prompt": "the new instruction"}, None),
        ({"prompt": PROMPT}, None),
        ({"prompt": 7}, None),
        (["Classify the ticket"], None),
    ],
)
def test_a_rewrite_keeps_the_task_and_its_placeholders_or_is_dropped(said, kept):
    assert rewritten(PROMPT, json.dumps(said)) == kept
