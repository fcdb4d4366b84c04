import json

import pytest

from appliance.results import artifacts
from appliance.schema.errors import ApplianceError, BadInput
from support.backends import command
from support.terminal import tickets


def test_a_standalone_runs_files_are_downloaded_but_never_into_the_store(desk, tmp_path):
    desk.evalset(rows=tickets(12), data_classification="public")
    run_id = desk.run(benchmarks=[{"id": "tickets", "store_raw_outputs": True}])["run_id"]
    assert "Wrote" in command("runs", "download", run_id, "--out", tmp_path / "files")
    rows = list(map(json.loads, (tmp_path / "files" / "per_sample.jsonl").read_text().splitlines()))
    assert {row["input"] for row in rows} == {ticket["text"] for ticket in tickets(12)}
    assert len(command("runs", "snippets", run_id, "--json")) == sum(row["score"] == 0 for row in rows)
    with pytest.raises(BadInput, match="own store"):
        command("runs", "download", run_id, "--out", desk.store.run_folder("another"))


def test_a_file_name_cannot_lead_out_of_the_folder(store, tmp_path):
    (tmp_path / "file").write_text("text")
    with pytest.raises(ApplianceError, match="outside"):
        artifacts.download(lambda *_, **__: {"../up": str(tmp_path / "file")}, store, "r", tmp_path / "out")
    assert not (tmp_path / "up").exists()
