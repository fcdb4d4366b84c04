"""The commands that move data, with APPLIANCE_URL set: on a bare server, and on Postgres and MinIO."""

import json
import tempfile
import threading

import pytest

from appliance.api import transfers
from appliance.api.backend import call
from appliance.governance import auditing
from appliance.registry import pull
from appliance.results import wrong_answers
from appliance.runs import records, submission
from appliance.runs.publish import winner
from appliance.schema.errors import ApplianceError, BadInput, Refused
from appliance.schema.person import Person
from appliance.schema.spec import Spec
from appliance.store.objects import dataset_key
from appliance.system import scratch
from support.backends import BOTH, built, command, serving, store_on, token_of
from support.terminal import Desk, tickets, until

COLUMNS = ("--input", "text", "--target", "label")


class Site(Desk):
    def __init__(self, store, ollama, folder, monkeypatch):
        super().__init__(None, store, ollama, folder)
        self._monkeypatch = monkeypatch
        self.be("operator", "data_steward")

    def be(self, *roles):
        self._monkeypatch.setenv("APPLIANCE_TOKEN", token_of(self.store, *roles))

    def add(self, name="tickets", *flags, kind="evalset", rows=None, version="1"):
        path = self.csv(name, rows or tickets(30))
        return command(kind, "import", path, "--name", name, "--version", version, *COLUMNS, *flags, "--json")

    def begin(self, **keys):
        return call(
            submission.submit, submission=submission.Submission(spec=self.spec(**keys).read_text())
        ).run_id

    def ended(self, run_id):
        until(lambda: call(records.show, run_id=run_id).status != "running")
        return call(records.show, run_id=run_id)

    def stored(self):
        areas = ("evalsets/", "uploads/", "rows/", "snippets/", "runs/")
        return [key for area in areas for key in self.store.objects.listing(area)]


@pytest.fixture(params=BOTH)
def site(request, scripted, tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(scratch, "_MEMORY", tmp_path / "temp")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    for name in ("XDG_CONFIG_HOME", "APPLIANCE_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "own"))
    with store_on(request, tmp_path / "server") as store, serving(store) as url:
        monkeypatch.setenv("APPLIANCE_URL", url)
        yield Site(store, scripted, tmp_path, monkeypatch)


def test_a_set_is_imported_listed_shown_and_verified_and_lies_in_one_place(site):
    first = site.add()
    assert (first["created"], first["rows"], site.add()["created"]) == (True, 30, False)
    assert site.add(version="2")["file_digest"] == first["file_digest"]
    site.add("solved", kind="corpus")
    with pytest.raises(Refused, match="immutability"):
        site.add(rows=tickets(31))
    site.be("operator")
    with pytest.raises(Refused, match="data_steward"):
        site.add("open", "--classification", "public")

    site.be("viewer")
    assert [each["version"] for each in command("evalset", "list", "--json")] == ["1", "2"]
    assert [each["name"] for each in command("corpus", "list", "--json")] == ["solved"]
    assert command("evalset", "show", "tickets/1", "--json")["content_digest"] == first["content_digest"]
    assert [each["ok"] for each in command("evalset", "verify", "--json")] == [True] * 3
    site.store.objects.put("evalsets/tickets/2/dataset.parquet", b"other")
    with pytest.raises(ApplianceError, match="Damaged: tickets/2"):
        command("evalset", "verify", "tickets")

    on_disk = list(site.folder.rglob("*.parquet"))
    assert len(on_disk) == (3 if site.store.objects.folder else 0)
    assert all(path.is_relative_to(site.store.bundles) for path in on_disk)
    assert list((site.folder / "temp").iterdir()) == []


def test_a_runs_files_snippets_outputs_and_winner_reach_those_who_may_see_them(site):
    site.add("tickets", "--no-approval")
    site.add(
        "solved",
        "--no-approval",
        "--allowed-roles=eval_worker,data_steward,approver",
        kind="corpus",
        rows=tickets(30, 9000),
    )
    summary = site.ended(site.begin(examples={"corpus": "solved", "count": 2}))
    run_id, out = summary.run_id, site.folder / "files"
    assert summary.status == "completed", summary.error
    assert summary.artifacts == site.store.objects.address(f"runs/{run_id}")
    assert {f"runs/{run_id}/report.html", f"runs/{run_id}/per_sample.jsonl"} <= set(site.stored())

    for name in command("runs", "download", run_id, "--out", out, "--json")["files"]:
        assert (out / name).read_bytes() == (site.store.run_folder(run_id) / name).read_bytes()
    with pytest.raises(BadInput, match="new or empty"):
        command("runs", "download", run_id, "--out", out)
    pack = command("runs", "export", run_id, "--out", site.folder / "pack.zip", "--json")
    assert command("verify", pack["path"], "--key", pack["public_key"], "--json")["run_id"] == run_id

    rows = list(map(json.loads, (out / "per_sample.jsonl").read_text().splitlines()))
    wrong = {row["id"] for row in rows if row["score"] == 0}
    assert len(rows) == 30 > len(wrong) > 0
    assert {row["id"] for row in command("runs", "snippets", run_id, "--limit", 99, "--json")} == wrong
    shown = [command("runs", "inspect", run_id, "--limit", 99, *side) for side in ([], ["--held-out"])]
    assert "".join(shown).count("Output") == len(wrong)
    assert [job.uploads for job in call(wrong_answers.inspection, run_id=run_id)] == [{}]
    assert command("runs", "winner", run_id, "--modelfile").count('MESSAGE user """ticket 9') == 2
    logged = auditing.entries(site.store, Person(name="ann", roles={"viewer"})).entries
    assert {"run.download", "run.export", "snippets.read", "items.inspect"} <= {one.action for one in logged}

    site.be("approver")
    job = call(winner.draft, run_id=run_id, modelfile=True).examples
    assert "evalsets/tickets" not in job.model_dump_json()
    assert not job.grant
    site.be("admin", "operator")
    for words in (["snippets"], ["inspect"], ["winner", "--modelfile"]):
        with pytest.raises(Refused, match="allowed_roles"):
            command("runs", words[0], run_id, *words[1:])
    assert "mode: eval" in command("runs", "winner", run_id)

    site.be("data_steward")
    command("evalset", "withdraw", "tickets", "--reason", "Consent ended")
    assert not [key for key in site.stored() if "per_sample" in key or key.startswith(("rows/", "snippets/"))]
    assert [key for key in site.stored() if key.endswith(".parquet")] == ["evalsets/solved/1/dataset.parquet"]
    assert not list(site.store.root.rglob("per_sample.jsonl"))


def test_a_run_whose_set_is_withdrawn_under_it_is_cancelled_and_leaves_no_rows(site):
    site.add("tickets", "--no-approval", rows=tickets(10))
    script, withdrawn = site.ollama.script, threading.Event()
    site.ollama.script = lambda request: withdrawn.wait(120) and script(request)
    run_id = site.begin()
    until(lambda: site.ollama.chats)
    command("evalset", "withdraw", "tickets", "--reason", "Consent ended")
    withdrawn.set()
    assert site.ended(run_id).status == "cancelled"
    assert not [key for key in site.stored() if "per_sample" in key or key.startswith(("rows/", "snippets/"))]
    assert not list(site.store.root.rglob("per_sample.jsonl"))


def test_a_specs_missing_tasks_are_pulled_by_a_steward_and_then_serve_an_operator(site, monkeypatch):
    def build(root, order):
        harness = {"task": order.task, "version": "1", "method": "generate"}
        public = {"data_classification": "public", "task": "harness", "harness": harness, "metrics": ["m"]}
        return built(root, name=order.name, version=f"{order.num_fewshot}shot", **public)[0]

    def missing(**benchmark):
        spec = Spec(
            model="small", benchmarks=[{"id": "gsm8k", "source": "public"} | benchmark, {"id": "own"}]
        )
        return pull.pull_missing(call, transfers.pull, spec, site.folder)

    monkeypatch.setattr(pull, "_build_apart", build)
    site.csv("sums", tickets(3))
    shaped = {"data_files": "sums.csv", "num_fewshot": 2}
    site.be("operator")
    with pytest.raises(Refused, match="data_steward"):
        missing(**shaped)
    site.be("data_steward")
    assert missing(**shaped) == {"gsm8k": "2shot"}
    pulled = command("evalset", "pull", "gsm8k", "--num-fewshot", 0, "--json")

    monkeypatch.setattr(pull, "_build_apart", None)
    site.be("operator")
    assert (missing(**shaped), missing()) == ({"gsm8k": "2shot"}, {})
    assert dataset_key(pull.pull_through(call, "gsm8k", num_fewshot=0)) in site.stored()
    assert pulled["version"] == "0shot"
