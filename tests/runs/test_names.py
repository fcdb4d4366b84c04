"""A confidential set's names are shown while it exists, and stored in clear nowhere."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.accounts.local_user import local_person
from appliance.evalsets import catalog, names
from appliance.governance import early_names
from appliance.papers import similar
from appliance.registry import datasets, registering
from appliance.results import reporting
from appliance.runs import records
from appliance.schema.base import digest
from appliance.schema.errors import BadInput, Refused
from appliance.schema.manifest import Manifest
from appliance.schema.person import Person
from appliance.store import run_rows
from appliance.store.store import Store
from support.terminal import LABELS, number_of
from tests.formats.test_kept import KEPT
from tests.runs.test_stored_tallies import run

PEOPLE, CUSTOMERS = ("Annika Quist", "Bolesław <b>", "Chidi Okonkwo"), ("Zyxcorp", "Wumpus Ltd")
ROWS = [{"text": f"ticket {n}", "label": PEOPLE[n % 3], "team": CUSTOMERS[n % 2]} for n in range(90)]
WORDS = ("Annika", "Boles", "Chidi", "Zyxcorp", "Wumpus")


def holding(folder, words=WORDS):
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return {path.name for path, content in files.items() if any(word.encode() in content for word in words)}


@pytest.fixture
def loses_a_class(desk):
    """The large model is better, and never right about the third person."""

    def script(request):
        assert all(person in json.dumps(request, ensure_ascii=False) for person in PEOPLE)
        number = number_of(request)
        right = number % 3 != 2 if request["model"] == "large" else number % 3 == 2
        return PEOPLE[(number + (not right)) % 3]

    desk.ollama.script = script
    return {"mode": "v1", "change": {"model": "large"}}


def test_names_are_shown_and_never_stored(desk, home, tmp_path, loses_a_class):
    desk.evalset(rows=ROWS)
    store, me = desk.store, local_person(desk.store)
    blocked = run(desk, run_id="blocked", **loses_a_class)
    assert (blocked.reason, blocked.names_withheld) == ("class_lost", True)
    accepting = [{"id": "tickets", "accept_losses": ["Chidi Okonkwo"]}]
    assert run(desk, run_id="accepted", benchmarks=accepting, **loses_a_class).verdict == "switch"
    again = desk.appliance("run", home / "runs/accepted/run_spec.yaml").stdout
    assert "The spec accepts that the class Chidi Okonkwo" in again
    assert "`appliance report accepted-2`" in again

    def seen():
        shown = [*records.listed(store, me), records.show(store, me, "blocked")]
        entry = datasets.show_bundle(store, me, "tickets")
        return [one.headline for one in shown] + [reporting.report(store, me, "blocked").html, str(entry)]

    assert all("Chidi Okonkwo" in text for text in seen())
    assert all(name in seen()[-2] for name in ("Bolesław &lt;b&gt;", *CUSTOMERS, "That gave no finding"))
    assert desk.json("evalset", "show", "tickets")["names"]["tickets#3"] == "Chidi Okonkwo"
    assert "Annika Quist" in desk.appliance("runs", "winner", "blocked", "--modelfile").stdout
    assert similar.similar(store, me, blocked.created_at, "blocked")
    desk.appliance("runs", "export", "accepted", "--out", "pack.zip")
    desk.appliance("verify", "pack.zip", "--key", home / "keys/public.pem")
    zipfile.ZipFile(tmp_path / "pack.zip").extractall(tmp_path / "pack")
    assert "That gave no finding" in (tmp_path / "pack/report.md").read_text()
    assert holding(home) == holding(tmp_path / "pack") == set()

    desk.appliance("evalset", "withdraw", "tickets/1", "--reason", "Asked for")
    assert all("tickets#3" in text and not any(word in text for word in WORDS) for text in seen())
    assert "key" in desk.appliance("runs", "winner", "blocked", "--modelfile", code=2).stderr


def test_public_names_go_into_the_runs_files_and_take_a_steward(desk, home, loses_a_class):
    flags = ("--name", "tickets", "--version", "1", "--input", "text", "--target", "label", "--public-names")
    command = ("evalset", "import", desk.csv("tickets", ROWS), *flags)
    desk.policy(people={local_person(desk.store).name: ["operator"], "ada": ["admin"]})
    assert "with public names" in desk.appliance(*command, code=2).stderr
    desk.policy()
    assert desk.json(*command, "--no-approval")["classes"] == list(PEOPLE)
    assert not run(desk, **loses_a_class).names_withheld
    assert {"manifest.yaml", "metrics.json", "report.html"} <= holding(home)


def test_a_client_cannot_register_names_in_clear(desk):
    desk.evalset(rows=ROWS)
    operator = Person(name="ann", roles=frozenset({"operator"}))
    listed = datasets.show_bundle(desk.store, operator, "tickets").manifest
    clear = listed.model_copy(update={"version": "2", "sealed_names": None, "requires_approval": True})
    with pytest.raises(BadInput, match="names are in clear"):
        registering.register(desk.store, operator, clear, "0" * 64)
    with pytest.raises(Refused, match="with public names"):
        registering.register(desk.store, operator, clear.model_copy(update={"public_names": True}), "0" * 64)


def test_an_import_is_repeated_only_with_the_same_names(desk):
    desk.evalset(rows=ROWS, classes=(*PEOPLE, "Dora"))
    desk.evalset(rows=ROWS, classes=(*PEOPLE, "Dora"))
    with pytest.raises(Refused, match="classes"):
        desk.evalset(rows=ROWS, classes=(*PEOPLE, "Emil"))


def test_a_gate_is_compared_with_the_other_sets_classes_by_name(desk, loses_a_class):
    desk.evalset(rows=ROWS[:15])
    desk.evalset("urgent", [row for row in ROWS[15:] if row["label"] == PEOPLE[2]])
    preview = desk.appliance("run", desk.spec(benchmarks=[{"id": "tickets"}, {"id": "urgent"}]), "--dry-run")
    assert "lists only 1 of the 3 classes of tickets" in preview.stdout + preview.stderr


@pytest.mark.parametrize("withdrawn", [False, True])
def test_the_first_releases_names_leave_the_catalog_and_the_database(appliance, home, tmp_path, withdrawn):
    shutil.unpack_archive(KEPT[0], tmp_path)
    before = catalog.read_manifest(home / "evalsets/guarded/1")
    if withdrawn:
        (home / "evalsets/guarded/1/dataset.parquet").unlink()
        (home / "evalsets/guarded/1/tombstone.yaml").write_text(
            "{reason: x, by: y, at: '2026-01-01T00:00:00Z'}"
        )
    appliance("report", "change", "--out", "again")
    assert ("delivery" in (tmp_path / "again/report.md").read_text()) != withdrawn
    assert holding(home / "evalsets", LABELS) == set()
    with closing(sqlite3.connect(home / "records.db")) as db:
        assert not [line for line in db.iterdump() if "delivery" in line]
    assert holding(home / "runs/change", LABELS) == {"metrics.json", "report.md", "report.html"}

    store = Store(home)
    migrated = run_rows.find(store, "change")
    assert migrated.plan.subject()["bundles"] == {"guarded/1": digest(before)}
    assert migrated.plan.evalsets["guarded"] == catalog.describe(store.bundles, "guarded")
    early_names.hide(store, before)
    assert run_rows.find(store, "change") == migrated


_NAMES = st.lists(st.text() | st.just("tickets#1"), max_size=12).map(tuple)


@given(_NAMES, _NAMES, _NAMES)
def test_any_names_come_back_as_they_were(classes, segments, fields):
    stated = {"classes": classes, "segments": segments, "fields": fields}
    manifest = Manifest.model_construct(name="tickets", data_classification="internal", **stated)
    hidden = names.hidden(manifest, bytes(32))
    assert all(map(names.TOKEN.fullmatch, hidden.names))
    assert len(set(hidden.names)) == len(manifest.names)
    assert names.opened(hidden, bytes(32)) == manifest
