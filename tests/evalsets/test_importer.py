import pytest

from appliance.evalsets.request import settings_from
from appliance.schema.errors import BadInput, Refused

CLEAN = "text,label\na,x\nb,x\n"
NAMED = {"name": "n", "version": "1"}


def test_findings_give_places_and_counts_and_no_value(load):
    content = 'text,label\n"one\ntwo",x\n,x\nempty,\nONE two,y\nmail ada@example.org,x\none two,X\n'
    manifest, _, findings = load(content, task="exact")
    assert manifest.rows == 4
    assert (findings.empty_inputs.at, findings.empty_targets.at) == ((4,), (5,))
    assert (findings.duplicates.at, findings.conflicting_duplicates.at) == ((6, 8), (6,))
    assert (findings.personal_data, manifest.pii) == ({"email": 1}, "detected: email")
    assert "ada@" not in findings.model_dump_json()


def test_an_import_is_strict_by_default(load):
    manifest = load(CLEAN)[0]
    assert (manifest.data_classification, manifest.purpose) == ("confidential", "evaluation_only")
    assert (manifest.requires_approval, manifest.retention_days, manifest.blocks.size) == (True, 365, 5)
    assert set(manifest.allowed_roles) == {"eval_worker", "data_steward"}
    assert not manifest.allowed_outputs.store_raw_model_outputs


def test_a_public_import_needs_no_approval_and_does_not_expire(load):
    manifest = load(CLEAN, data_classification="public")[0]
    assert (manifest.requires_approval, manifest.retention_days, manifest.blocks.size) == (False, None, 1)
    assert manifest.allowed_outputs.store_raw_model_outputs


def test_raw_outputs_are_refused_for_a_set_that_is_not_public(load):
    with pytest.raises(Refused, match="for public sets"):
        load(CLEAN, allowed_outputs={"store_raw_model_outputs": True})


def test_the_input_cannot_be_the_target(load):
    with pytest.raises(BadInput, match="one column"):
        load(CLEAN, target="Text")


def test_flags_win_over_the_manifest_file_key_by_key(tmp_path):
    file = tmp_path / "m.yaml"
    file.write_text(
        "pii: no\nretention_days: null\nblocks: {size: 9}\nprompt: {system: a, template: 'Q {input}'}"
    )
    settings = settings_from(NAMED | {"pii": None, "prompt": {"system": "b", "template": None}}, file)
    assert (settings.pii, settings.block_size, settings.governance()["retention_days"]) == ("no", 9, None)
    assert (settings.prompt.system, settings.prompt.template) == ("b", "Q {input}")


def test_a_misspelt_manifest_key_gets_its_near_miss(tmp_path):
    (tmp_path / "m.yaml").write_text("retention_day: 3")
    with pytest.raises(BadInput, match='Did you mean "retention_days"'):
        settings_from(NAMED, tmp_path / "m.yaml")


def test_a_labelled_corpus_has_no_vocabulary(load):
    manifest, items, _ = load(CLEAN, kind="corpus")
    assert (manifest.purpose, manifest.classes, items[0].target) == ("retrieval", (), "x")


def test_a_folder_gives_one_document_per_distinct_file(load, tmp_path):
    files = {"a.md": "# A", "sub/b.TXT": "B\r\nb", "sub/c.md": "# A", ".git/d.txt": "D", "e.png": "E"}
    for name, content in files.items():
        (tmp_path / "kb" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "kb" / name).write_text(content)
    manifest, items, findings = load(tmp_path / "kb", kind="corpus", input=None, target=None)
    assert [(item.id, item.input) for item in items] == [("a.md", "# A"), ("sub/b.TXT", "B\nb")]
    assert (manifest.task, findings.duplicates.count) == ("documents", 1)
    assert "Skipped 1 file" in findings.notices[0]


@pytest.mark.parametrize(
    ("file", "columns", "more", "task", "rows"),
    [
        ("banking77/test.csv", "text category", {}, "label", 3080),
        ("arc_challenge/test.jsonl", "question answerKey", {"choices": ["choices"]}, "choice", 1172),
        ("mmlu/marketing_test.csv", "1 6", {"choices": list("2345"), "header": False}, "choice", 234),
        ("bbh/date_understanding.json", "input target", {}, "choice", 250),
        ("gsm8k/test.jsonl", "question answer", {}, "number", 1319),
        ("humaneval/HumanEval.jsonl.gz", "prompt test", {"entry_point": "entry_point"}, "code", 164),
        ("mbpp/test.jsonl", "text test_list", {"setup": "test_setup_code"}, "code", 500),
        ("xquad/xquad.en.json", "question answers", {}, "qa", 1190),
    ],
)
def test_public_benchmarks_import_whole(load, data, file, columns, more, task, rows):
    manifest = load(data / file, **dict(zip(("input", "target"), columns.split(), strict=True)), **more)[0]
    assert (manifest.task, manifest.rows) == (task, rows)


@pytest.mark.parametrize(
    ("flags", "message"),
    [({"allowed_roles": []}, "is empty"), ({"prompt": {"system": "\udcff"}}, "not text")],
)
def test_settings_that_no_run_could_use_are_refused(flags, message):
    with pytest.raises(BadInput, match=message):
        settings_from(NAMED | flags)
