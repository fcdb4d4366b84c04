import json
import os
import subprocess

import pytest

from appliance.evalsets import catalog
from appliance.registry.pull import pull
from appliance.schema.errors import BadInput, Refused
from appliance.schema.person import Person

OPERATOR = Person(name="ann", roles={"operator"})
STEWARD = Person(name="cy", roles={"data_steward"})


def write_sums(path, count):
    rows = ({"question": f"{path.stem} {n} + 1?", "answer": f"#### {n + 1}"} for n in range(count))
    path.write_text("\n".join(map(json.dumps, rows)))
    return str(path)


def test_a_pull_is_audited_leaves_no_copy_and_is_not_repeated(appliance, store, tmp_path, monkeypatch):
    files = {split: [write_sums(tmp_path / f"{split}.jsonl", 4)] for split in ("test", "train")}
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    folders = dict.fromkeys(("HF_HOME", "HF_DATASETS_CACHE", "TMPDIR", "XDG_CACHE_HOME"), str(elsewhere))
    arguments = "evalset pull gsm8k --data-files test.jsonl train=train.jsonl --num-fewshot 2 --json"
    printed = json.loads(appliance(*arguments.split(), env=os.environ | folders).stdout)
    assert (printed["rows"], printed["harness"]["num_fewshot"]) == (4, 2)
    assert not [path for path in elsewhere.rglob("*") if path.is_file()]
    assert "evalset.pull" in appliance("audit", "list", "--json").stdout

    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("built again"))
    again = pull(store, OPERATOR, "gsm8k", data_files=files, num_fewshot=2)
    assert again.model_dump(mode="json") == printed

    catalog.write_tombstone(store.bundles, again, "withdrawn", "ann")
    with pytest.raises(Refused, match="tombstone"):
        pull(store, OPERATOR, "gsm8k", data_files=files, num_fewshot=2)

    write_sums(tmp_path / "test.jsonl", 5)
    with pytest.raises(pytest.fail.Exception, match="built again"):
        pull(store, STEWARD, "gsm8k", data_files=files, num_fewshot=2)


def test_a_refusal_in_the_child_reaches_the_caller_and_the_audit_log(appliance, store, tmp_path):
    with pytest.raises(Refused, match=r"^Refused by the rule on code execution: lm-eval scores humaneval"):
        pull(store, STEWARD, "humaneval", data_files={"test": [write_sums(tmp_path / "a.jsonl", 1)]})
    assert "code execution" in appliance("audit", "list", "--json").stdout


def test_a_viewer_cannot_pull(store):
    with pytest.raises(Refused, match="role operator"):
        pull(store, Person(name="bo", roles={"viewer"}), "gsm8k", data_files={"test": ["absent"]})


def test_only_a_steward_can_declare_local_files_public(store, tmp_path):
    with pytest.raises(Refused, match="role data_steward"):
        pull(store, OPERATOR, "gsm8k", data_files={"test": [write_sums(tmp_path / "a.jsonl", 1)]})


def test_a_pull_cannot_become_the_newest_version_of_a_private_set(appliance, store, tmp_path):
    path = write_sums(tmp_path / "a.jsonl", 5)
    appliance(
        "evalset",
        "import",
        path,
        *["--name", "gsm8k", "--version", "1"],
        "--input=question",
        "--target=answer",
    )
    with pytest.raises(BadInput, match="another --name"):
        pull(store, OPERATOR, "gsm8k", data_files={"test": [path]})


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"name": "../up"}, "name: use up to 100 letters"),
        ({"version": "a/b"}, "version: use up to 100 letters"),
        ({"num_fewshot": -1}, "num_fewshot"),
        ({"data_files": {"test": ["absent.jsonl"]}}, "There is no file or folder"),
        ({"data_files": {"test": []}}, "name no path"),
    ],
)
def test_bad_options_are_refused_before_lm_eval_starts(store, monkeypatch, options, advice):
    monkeypatch.setattr(subprocess, "run", None)
    with pytest.raises(BadInput, match=advice):
        pull(store, OPERATOR, "gsm8k", **options)
