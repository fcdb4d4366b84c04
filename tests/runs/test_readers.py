"""The commands that show text: snippets, live outputs and a Modelfile's examples."""

import pytest

from appliance.accounts.local_user import local_person
from support.terminal import tickets


@pytest.fixture
def run_id(desk):
    desk.evalset(rows=tickets(30))
    desk.corpus()
    retrieval = {"corpus": "solved", "embedding_model": "embedder"}
    keys = {
        "examples": {"corpus": "solved", "count": 2},
        "retrieval": retrieval,
        "decoding": {"stop": ["\n"]},
    }
    return desk.run(**keys)["run_id"]


def test_a_modelfile_carries_prompt_options_and_examples_and_names_what_it_cannot(desk, run_id):
    done = desk.appliance("runs", "winner", run_id, "--modelfile")
    lines = done.stdout.splitlines()
    assert {"FROM small", "PARAMETER temperature 0.0", "PARAMETER num_ctx 4096"} <= set(lines)
    sent = desk.ollama.chats[0]["messages"]
    assert f'SYSTEM """{sent[0]["content"]}"""' in lines
    assert [line for line in lines if line.startswith("MESSAGE")] == [
        f'MESSAGE {message["role"]} """{message["content"]}"""' for message in sent[1:5]
    ]
    assert "cannot carry retrieval" in done.stderr


def test_a_winner_is_never_written_over_the_stores_own_files(desk, run_id):
    sealed = desk.store.run_folder(run_id) / "run_spec.yaml"
    before = sealed.read_bytes()
    assert "own store" in desk.appliance("runs", "winner", run_id, "--out", sealed, code=2).stderr
    assert sealed.read_bytes() == before


def test_text_needs_a_role_that_the_manifest_names(desk, run_id):
    wrong = sum(row["score"] == 0 for row in desk.samples(desk.json("runs", "show", run_id)))
    assert len(desk.json("runs", "snippets", run_id, "--limit", 100)) == wrong
    shown = [desk.json("runs", "inspect", run_id, "--limit", 100, *side) for side in ([], ["--held-out"])]
    assert sum(map(len, shown)) == wrong

    desk.policy(people={local_person(desk.store).name: ["admin", "operator", "approver"]})
    for command in (["snippets"], ["inspect"], ["winner", "--modelfile"]):
        assert "data_steward" in desk.appliance("runs", command[0], run_id, *command[1:], code=2).stderr
    assert "ticket 9" not in desk.appliance("runs", "winner", run_id).stdout
    assert len(desk.json("audit", "list", "--action", "refusal")) == 3


def test_a_withdrawn_set_can_be_neither_run_nor_read(desk, run_id):
    desk.appliance("evalset", "withdraw", "tickets/1", "--reason", "Consent ended")
    assert "Consent ended" in desk.run(code=2)
    for command in ("snippets", "inspect"):
        desk.appliance("runs", command, run_id, code=2)
    assert desk.json("runs", "show", run_id)["baseline"]["items"] == 30
