import csv
import hashlib
import io
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from appliance.governance import audit, auditing, keys
from appliance.governance.administration import rotate_key
from appliance.schema.base import canonical
from appliance.schema.errors import ApplianceError, Refused
from appliance.schema.person import Person
from appliance.store import audit_rows
from appliance.store.store import Store


@pytest.fixture
def write(store, me):
    def entries(count):
        for number in range(count):
            audit.record(store, me, "test.step", sets=["tickets/1"], number=number)

    return entries


def sql(store, statement, *values):
    with closing(sqlite3.connect(store.root / "records.db")) as database, database:
        return database.execute(statement, values).fetchall()


def faulty(store, *kept):
    return [
        fault.entry for fault in auditing.verify(store, tuple(map(auditing.kept_checkpoint, kept))).faults
    ]


def test_an_untouched_log_verifies_across_pages_and_rotations(store, me, write, monkeypatch):
    assert auditing.verify(store).ok
    monkeypatch.setattr(audit_rows, "_PAGE", 2)
    write(3)
    rotate_key(store, me)
    write(2)
    check = auditing.verify(store)
    assert (check.ok, check.entries, check.checkpoints) == (True, 6, (6,))


@pytest.mark.parametrize("seq", [1, 3, 5])
@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE audit SET body = replace(body, 'tickets', 'other') WHERE seq = ?",
        "UPDATE audit SET body = body || ' ' WHERE seq = ?",
        "UPDATE audit SET body = x'ff00' WHERE seq = ?",
        "UPDATE audit SET hash = 'f' WHERE seq = ?",
        "DELETE FROM audit WHERE seq = ?",
        "DELETE FROM audit WHERE seq >= ?",
    ],
)
def test_an_edit_gap_or_cut_is_named_and_later_entries_never_hide_it(store, write, damage, seq):
    write(5)
    sql(store, damage, seq)
    assert faulty(store) == [seq]
    write(6)
    assert faulty(store) == [seq]


def test_an_edit_is_named_although_the_chain_was_hashed_again(store, write):
    write(5)
    previous = sql(store, "SELECT hash FROM audit WHERE seq = 2")[0][0]
    for seq, text in sql(store, "SELECT seq, body FROM audit WHERE seq >= 3"):
        body = json.loads(text)
        body["entry"] |= {"previous": previous} | ({"person": "bob"} if seq == 3 else {})
        previous = hashlib.sha256(canonical(body)).hexdigest()
        sql(
            store,
            "UPDATE audit SET body = ?, hash = ? WHERE seq = ?",
            canonical(body).decode(),
            previous,
            seq,
        )
    assert faulty(store)[0] == 3


def test_a_gap_closed_by_renumbering_is_named(store, write):
    write(4)
    sql(store, "DELETE FROM audit WHERE seq = 2")
    sql(store, "UPDATE audit SET seq = seq - 1 WHERE seq > 2")
    assert faulty(store)[0] == 2


@pytest.mark.parametrize("replacement", [None, "{}"])
def test_a_cut_with_the_checkpoint_destroyed_stays_on_record(store, write, replacement):
    write(4)
    sql(store, "DELETE FROM audit WHERE seq > 2")
    audit.latest_checkpoint(store).unlink()
    if replacement:
        audit.latest_checkpoint(store).write_text(replacement)
    assert faulty(store) == [None]
    write(3)
    assert faulty(store) == [3]


def test_a_kept_checkpoint_shows_a_rollback_of_the_whole_store(store, me, write, tmp_path):
    kept = tmp_path / "kept.json"
    write(2)
    old = audit.latest_checkpoint(store).read_bytes()
    write(2)
    taken = auditing.take_checkpoint(store, me)
    assert taken.checkpoint.seq == 5
    kept.write_text(taken.signed)
    sql(store, "DELETE FROM audit WHERE seq > 2")
    audit.latest_checkpoint(store).write_bytes(old)
    assert (faulty(store), faulty(store, kept)) == ([], [3])
    write(5)
    with pytest.raises(ApplianceError, match="left as it is"):
        auditing.take_checkpoint(store, me, auditing.kept_checkpoint(kept))
    assert faulty(store, kept) == [5]


def test_a_log_written_anew_with_another_key_fails_against_the_kept_key(store, me, write, tmp_path):
    write(1)
    kept = shutil.copy(keys.describe(store).path, tmp_path / "kept.pem")
    forged = Store(tmp_path / "forged")
    audit.record(forged, me, "test.step")
    assert auditing.verify(store, key=auditing.kept_keys(kept)).ok
    assert not auditing.verify(forged, key=auditing.kept_keys(kept)).ok


def test_a_kill_between_the_entry_and_its_checkpoint_is_no_fault(store, write):
    write(2)
    old = audit.latest_checkpoint(store).read_bytes()
    write(1)
    audit.latest_checkpoint(store).write_bytes(old)
    assert faulty(store) == []
    write(1)
    assert auditing.verify(store).checkpoints == (4,)
    assert faulty(store) == []


def test_processes_that_start_on_an_empty_store_share_one_key_and_one_chain(store):
    script = (
        "from appliance.governance import audit; from appliance.store.store import Store\n"
        "from appliance.accounts.local_user import local_person\n"
        "store = Store(); me = local_person(store)\n"
        "for n in range(25): audit.record(store, me, 'test.step', n=n)"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0] * 3
    check = auditing.verify(store)
    assert (check.ok, check.entries, keys.describe(store).earlier) == (True, 75, ())


def test_any_detail_survives_its_signature(store, me, logged, tmp_path):
    detail = {"f": 1e-7, "big": 2**70, "nan": float("nan"), "path": tmp_path / "\udcff", "text": "é\0😀"}
    audit.record(store, me, "test.step", when=datetime.now(UTC), person="bob", roles=me.roles, **detail)
    assert faulty(store) == []
    assert logged()[0].detail["text"] == detail["text"]


def test_nested_blocks_record_a_refusal_once(store, me, logged):
    with pytest.raises(Refused), audit.refusals(store, me), audit.refusals(store, me, ["tickets/1"]):
        raise Refused("purpose", "no.")
    assert [(entry.sets, entry.detail["rule"]) for entry in logged()] == [(("tickets/1",), "purpose")]


def test_filters_match_whole_names(store, me):
    for action, ref in [("run.export", "a/1"), ("run.start", "a/10"), ("running", "ab/1")]:
        audit.record(store, me, action, sets=[ref])

    def found(**filters):
        return [entry.seq for entry in auditing.entries(store, me, **filters).entries]

    assert (found(of_set="a"), found(of_set="a/1")) == ([1, 2], [1])
    assert (found(action="run"), found(action="run.start")) == ([1, 2], [2])
    soon = datetime.now(UTC) + timedelta(minutes=1)
    assert (found(since=soon), found(until=soon)) == ([], [1, 2, 3])


def test_a_checkpoint_never_replaces_the_stores_own_files(store, appliance):
    out = keys.describe(store).path.with_name("new.pem")
    assert "own store" in appliance("audit", "checkpoint", "--out", out, code=2).stderr


def test_csv_holds_no_formula_and_a_day_includes_its_end(store, appliance):
    audit.record(store, Person(name="=1+1", roles=frozenset()), "\t@x", why="a;=2\n\x1b[2J")
    (day,) = {f"{json.loads(body)['entry']['at'][:10]}" for (body,) in sql(store, "SELECT body FROM audit")}
    text = appliance("audit", "list", "--csv", "--since", day, "--until", day).stdout
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["person"], row["action"]) == ("'=1+1", "' @x")
    assert ";=" not in text
    assert "\x1b" not in text
    assert "2025-12-01" in appliance("audit", "list", "--since", "last week", code=2).stderr


def test_the_commands_exit_1_and_name_the_entry(store, write, appliance):
    write(3)
    appliance("audit", "checkpoint", "--out", "kept.json")
    assert "intact" in appliance("audit", "verify", "--checkpoint", "kept.json").stdout
    sql(store, "UPDATE audit SET body = 'x' WHERE seq = 2")
    assert "Entry 2 was changed" in appliance("audit", "verify", code=1).stderr
    listed = appliance("audit", "list", "--json", code=1)
    assert [entry["seq"] for entry in json.loads(listed.stdout)] == [1, 3, 4]
