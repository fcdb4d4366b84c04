import json

import pytest

from appliance.worker.rewriter import rewritten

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


LONG = "Be polite. Never promise a refund.\n1. Use {labels}.\n2. Ask if unsure.\nSign as Ann."


@pytest.mark.parametrize(
    ("action", "line", "text", "kept"),
    [
        ("add_after", 1, "Be brief.", LONG.replace("polite. ", "polite. Be brief. ")),
        ("add_after", 4, "3. Stop.", LONG.replace("unsure.\n", "unsure.\n3. Stop.\n")),
        ("extend", 2, "Never promise a refund or a date.", LONG.replace("refund", "refund or a date")),
        ("extend", 2, "Promise a refund.", None),
        ("extend", 9, "Anything.", None),
        ("add_after", 1, "Never promise a refund.", None),
        ("add_after", 1, "Call +49 30 1234567.", None),
    ],
)
def test_a_long_prompt_is_edited_in_place_and_loses_no_word(action, line, text, kept):
    assert rewritten(LONG, json.dumps({"edits": [{"action": action, "line": line, "text": text}]})) == kept
    assert rewritten(LONG, json.dumps({"prompt": "Be polite, promise a refund, ask if unsure."})) is None
