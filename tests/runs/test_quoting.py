"""A model that is shown an item proves nothing on it, and what is stored in clear quotes no private item."""

import random
from pathlib import Path

import pytest

from appliance.schema.errors import Refused
from support.scripted import chance, question
from support.terminal import LABELS
from tests.runs.test_tries import recomputed

WORDS = [f"{a}{b}{c}" for a in "bdklmst" for b in "aeiou" for c in ("rn", "sk", "lt", "mp")]
ROWS = [
    {
        "id": f"T{n}",
        "text": f"Case {n}: {' '.join(random.Random(n).sample(WORDS, 24))}.",
        "label": LABELS[n % 3],
    }
    for n in range(100)
]
FAILED = [row for n, row in enumerate(ROWS) if chance(n) >= 0.5]
PASTED = "\n".join(f"{row['text']} -> {row['label']}" for row in FAILED[:8])
ONE = FAILED[0]["text"]


@pytest.fixture
def parrot(desk):
    """Right on half of the cases, and on any that stands earlier in its prompt."""

    def script(request):
        number = int(question(request).split()[1].strip(":"))
        turns = [*desk.ollama.models[request["model"]].get("messages", ()), *request["messages"][:-1]]
        shown = any(ROWS[number]["text"] in turn["content"] for turn in turns)
        return LABELS[(number + (chance(number) >= 0.5 and not shown)) % 3]

    desk.ollama.script = script
    return desk


def in_clear(desk, text):
    files = (path for path in desk.store.root.rglob("*") if path.is_file() and path.suffix != ".parquet")
    return [path.name for path in files if text.encode() in path.read_bytes()]


def test_an_import_whose_prompt_quotes_its_items_is_refused_and_not_stored(desk):
    with pytest.raises(Refused, match="quotes 8 item"):
        desk.evalset(rows=ROWS, prompt={"system": PASTED})
    assert in_clear(desk, ONE) == []


def test_a_spec_that_quotes_a_private_item_anywhere_is_refused_and_not_stored(parrot):
    parrot.evalset(rows=ROWS)
    parrot.evalset("other", rows=ROWS[:0:-1][:10])
    part = " ".join(ONE.split()[5:23]).upper()
    for keys in (
        {"prompt": {"system": PASTED}},
        {"prompt": {"task": ONE}},
        {"prompt": {"instruction": f"Mind that “{part}” is about billing."}},
        {"prompt": {"template": f"{ONE}\n{{input}}"}},
        {"model": {"name": "small", "endpoint": parrot.ollama.url, "system": ONE}},
        {"mode": "v1", "change": {"prompt": {"system": ONE}}},
        {"mode": "v2", "models": [{"name": "large", "system": ONE}]},
        {"judge": {"name": "large", "system": ONE}},
        {"prompt": {"system": ONE}, "benchmarks": [{"id": "other"}]},
    ):
        said = parrot.run(code=2, **keys)
        assert "of tickets/1, which is confidential" in said
        assert "`examples`" in said
        assert ONE not in said
    (spec := parrot.spec()).write_text(f"{spec.read_text()}# It failed on: {ONE}\n")
    assert "the spec quotes 1 item(s)" in parrot.appliance("run", spec, code=2).stderr
    assert (parrot.ollama.chats, parrot.json("runs", "list"), in_clear(parrot, ONE)) == ([], [], [])


def test_a_few_common_words_and_a_shared_template_are_no_quotation(parrot):
    footer = (
        "This message was sent from the help centre of our shop, so please do not reply to it by email at all"
    )
    rows = [row | {"text": f"{row['text']} {footer}"} for row in ROWS[:40]]
    parrot.evalset(rows=[*rows, {"id": "short", "text": "Case 40: thanks", "label": "billing"}])
    words = " ".join(ONE.split()[:8])
    summary = parrot.run(prompt={"instruction": f"Ignore “{footer}”. Case 40, thanks. Mind {words}."})
    assert (summary["baseline"]["items"], summary["notices"]) == (41, [])


@pytest.mark.parametrize("mode", ["v1", "v2"])
def test_public_items_that_a_prompt_quotes_are_left_out_of_the_comparison(parrot, mode):
    parrot.evalset(rows=ROWS, data_classification="public")
    rival = {"name": "large", "system": "\n".join(row["text"] for row in FAILED[:30])}
    keys = {"change": {"model": rival}} if mode == "v1" else {"models": [rival], "search": {"expanders": []}}
    summary = parrot.run(mode=mode, **keys)
    assert summary["delta"]["estimate"] == 0
    assert "30 item(s) of tickets stand in a prompt or Modelfile, and are left out." in summary["notices"]
    assert not {row["id"] for row in parrot.samples(summary)} & {row["id"] for row in FAILED[:30]}
    assert mode == "v2" or summary["best"]["items"] == 70
    assert not recomputed(parrot, summary)


def test_a_modelfile_that_quotes_private_items_runs_as_deployed_without_them_and_is_not_stored(parrot):
    parrot.evalset(rows=ROWS)
    turn = {"role": "user", "content": FAILED[8]["text"]}
    parrot.ollama.models["large"] |= {"system": PASTED, "messages": [turn]}
    summary = parrot.run(mode="v1", change={"model": "large"})
    assert summary["delta"]["estimate"] == 0
    assert any(notice.startswith("9 item(s) of tickets stand in") for notice in summary["notices"])
    assert parrot.ollama.chats[-1]["messages"][0]["content"].startswith(PASTED)
    assert "not stored, since the Modelfile quotes" in (Path(summary["artifacts"]) / "report.md").read_text()
    modelfile = parrot.appliance("runs", "winner", summary["run_id"], "--modelfile").stdout
    assert "copy them from `ollama show`" in modelfile
    parrot.json("replicate", summary["run_id"], "--repeats", 1)
    assert in_clear(parrot, ONE) == in_clear(parrot, turn["content"]) == []


def test_an_example_never_shows_a_model_an_item_that_it_is_scored_on(parrot):
    parrot.evalset(rows=ROWS)
    copies = [row | {"text": f"Fwd: {row['text']} Regards, Ann"} for row in FAILED[4:8]]
    other = {"id": "new", "text": "A parcel that never came", "label": "delivery"}
    parrot.corpus(rows=[*FAILED[:4], *copies, other])
    summary = parrot.run(mode="v1", change={"examples": {"corpus": "solved", "count": 9}})
    assert summary["delta"]["estimate"] == 0
    assert [turn["content"] for turn in parrot.ollama.chats[-1]["messages"][1:-1]] == [
        other["text"],
        "delivery",
    ]
    assert "8 corpus rows match evaluation items and were left out." in summary["notices"]
