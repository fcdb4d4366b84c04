import json
import random
import shutil
import zipfile

import pytest

from appliance.governance import evidence, keys, pack
from appliance.governance.administration import rotate_key
from appliance.governance.verification import verify_pack
from appliance.schema.errors import BadInput, Refused
from appliance.schema.person import Person
from appliance.store.store import Store

NO_TALLIES = {"tallies.jsonl": b'{"format":1}\n'}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "pack.zip"


@pytest.fixture
def files(store, me, out, sealed_run):
    """The contents of an exported pack."""
    sealed_run()
    evidence.export(store, me, "r1", out)
    with zipfile.ZipFile(out) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def blamed(store, tmp_path):
    """The files that verification names, in a zip of these entries."""

    def check(entries, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(tmp_path / "other.zip", "w", method) as archive:
            for name, content in entries.items() if isinstance(entries, dict) else entries:
                archive.writestr(name, content)
        return [fault.file for fault in verify_pack(tmp_path / "other.zip", keys.describe(store).path).faults]

    return check


@pytest.fixture
def checked(store, me, out, sealed_run):
    def check(**run):
        sealed_run(**run)
        return verify_pack(out, evidence.export(store, me, "r1", out).public_key)

    return check


def test_a_pack_verifies_where_there_is_no_store(sealed_run, appliance, logged, tmp_path, monkeypatch):
    results = sealed_run()
    key = json.loads(appliance("runs", "export", "r1", "--out", "e.zip", "--json").stdout)["public_key"]
    assert [(entry.sets, entry.detail["run"]) for entry in logged("run.export")] == [(("tickets/1",), "r1")]
    monkeypatch.setenv("APPLIANCE_HOME", str(tmp_path / "nowhere"))
    check = json.loads(appliance("verify", "e.zip", "--key", key, "--json").stdout)
    assert (check["verdict"], check["delta"], check["jobs"]) == ("switch", dict(results.comparison.delta), 2)
    with zipfile.ZipFile(tmp_path / "e.zip", "a") as archive:
        archive.writestr("extra.txt", "")
    assert "extra.txt was added" in appliance("verify", "e.zip", "--key", key, code=1).stderr
    assert not (tmp_path / "nowhere").exists()


def test_per_sample_rows_stay_out_of_the_pack(files):
    assert not any(b"RAW-REPLY" in content for content in files.values())


def test_changing_or_removing_any_file_names_it(files, blamed):
    for name, content in files.items():
        assert blamed(files | {name: content + b"\n"}) == [name]
        assert blamed({other: files[other] for other in files if other != name}) == [name]


def test_no_byte_of_the_statement_can_change(files, blamed):
    raw = files["statement.json"]
    for place in [*range(0, len(raw) - 220, 37), *range(len(raw) - 220, len(raw))]:
        changed = raw[:place] + bytes([raw[place] + 1]) + raw[place + 1 :]
        assert blamed({"statement.json": changed}) == ["statement.json"]


@pytest.mark.parametrize("name", ["x", "plots/x.png", "../x", "/report.md", "new/", "plots/", "REPORT.md"])
def test_adding_anything_names_it(files, blamed, name):
    assert blamed(files | {name: b"x"}) == [name]


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", ["report.md", "./report.md"])
def test_a_second_entry_cannot_hide_behind_the_signed_one(files, blamed, name):
    assert blamed([(name, b"forged"), *files.items()]) == ["report.md"]


def test_a_file_cannot_become_a_link(files, blamed):
    link = zipfile.ZipInfo("report.md")
    link.external_attr = 0o120777 << 16
    assert blamed([(link if name == "report.md" else name, raw) for name, raw in files.items()]) == [
        "report.md"
    ]


@pytest.mark.parametrize("top", ["", "./", "pack/"])
def test_a_pack_that_was_only_zipped_again_verifies(files, blamed, top):
    entries = [(top + name, raw) for name, raw in [*reversed(files.items()), ("plots/", b"")]]
    assert blamed(entries + ([(top, b"")] if top else []), zipfile.ZIP_STORED) == []


def test_damage_to_the_zip_itself_never_crashes_or_changes_the_answer(files, store, out):
    raw, key, rng = out.read_bytes(), keys.describe(store).path, random.Random(0)
    sound = verify_pack(out, key)
    for _ in range(400):
        place = rng.randrange(2, len(raw))
        out.write_bytes(raw[:place] + rng.choice([b"", rng.randbytes(1) + raw[place + 1 :]]))
        try:
            check = verify_pack(out, key)
        except BadInput:
            continue
        assert check == sound or (check.faults and check.verdict is None)


def test_limits_hold_before_anything_is_unpacked(files, blamed, monkeypatch):
    assert blamed(files | {"statement.json": b"[" * 500_000}) == ["statement.json"]
    assert blamed(files, zipfile.ZIP_BZIP2) == ["statement.json"]
    with pytest.raises(BadInput, match="2,000 entries"):
        blamed({str(number): b"" for number in range(2001)})
    with pytest.raises(BadInput, match="index"):
        blamed({str(number) * 30_000: b"" for number in range(10, 30)})
    monkeypatch.setattr(pack, "MAX_BYTES", 100_000)
    assert blamed(files | {"report.md": bytes(200_000)}) == ["report.md"]


def test_a_file_that_is_no_zip_is_bad_input(store):
    with pytest.raises(BadInput, match="not a zip file"):
        verify_pack(keys.describe(store).path, keys.describe(store).path)


def test_a_pack_signed_elsewhere_fails_although_it_carries_its_key(files, store, me, out, tmp_path):
    forger = Store(tmp_path / "forger")
    shutil.copytree(store.run_folder("r1"), forger.run_folder("r1"))
    shutil.copy(keys.describe(forger).path, forger.run_folder("r1"))
    evidence.seal(forger, "r1")
    evidence.export(forger, me, "r1", out)
    (fault,) = verify_pack(out, keys.describe(store).path).faults
    assert "not among the trusted" in fault.message


def test_old_evidence_verifies_after_a_rotation_with_the_old_file_and_the_new(
    files, store, me, out, tmp_path
):
    old, before = shutil.copy(keys.describe(store).path, tmp_path / "old.pem"), out.read_bytes()
    new = rotate_key(store, me).path
    evidence.export(store, me, "r1", out)
    assert out.read_bytes() == before
    assert verify_pack(out, old).ok
    assert verify_pack(out, new).ok


@pytest.mark.parametrize(
    ("run", "verdict"),
    [
        ({"mode": "eval"}, None),
        ({"mode": "v2", "back": 8}, "switch"),
        ({"mode": "v2", "back": 8, "compared": False, "verdict": "keep"}, "keep"),
        ({"mode": "v2", "compared": False}, None),
        (
            {"mode": "v2", "back": 8, "comparison": None, "verdict": None, "gates": (), "files": NO_TALLIES},
            None,
        ),
    ],
)
def test_every_mode_verifies(checked, run, verdict):
    check = checked(**run)
    assert (check.ok, check.verdict) == (True, verdict)


@pytest.mark.parametrize(
    "run",
    [
        {"verdict": "keep"},
        {"comparison": None},
        {"mode": "eval", "gates": ()},
        {"mode": "eval", "verdict": "switch"},
        {"mode": "v2"},
        {"mode": "v2", "back": 8, "compared": False, "verdict": "switch"},
        {"mode": "v2", "back": 8, "comparison": None, "verdict": None},
        {"files": NO_TALLIES},
    ],
)
def test_a_signed_claim_that_the_tallies_do_not_bear_out_fails(checked, run):
    (fault,) = checked(**run).faults
    assert "metrics.json does not follow from tallies.jsonl" in fault.message


@pytest.mark.parametrize(("shift", "ok"), [(1e-9, True), (1e-3, False)])
def test_an_interval_must_match_up_to_rounding(checked, sealed_run, shift, ok):
    comparison = sealed_run().comparison.model_dump()
    comparison["delta"]["low"] += shift
    assert checked(comparison=comparison).ok is ok


def test_a_job_that_its_worker_did_not_sign_fails(files, checked):
    first, second = map(json.loads, files["jobs.jsonl"].splitlines())
    (fault,) = checked(files={"jobs.jsonl": json.dumps(first | {"key": second["key"]}).encode()}).faults
    assert fault.file == "jobs.jsonl"


@pytest.mark.parametrize("name", ["report.md", "statement.json"])
def test_an_edited_folder_is_refused_and_not_signed(files, store, me, out, logged, name):
    before = out.read_bytes()
    (store.run_folder("r1") / name).write_text("edited")
    with pytest.raises(Refused, match=name):
        evidence.export(store, me, "r1", out)
    assert out.read_bytes() == before
    assert [entry.action for entry in logged()] == ["run.export", "refusal"]


def test_a_file_added_to_the_folder_is_left_out(files, store, me, out):
    (store.run_folder("r1") / "patch.diff").write_text("later")
    export = evidence.export(store, me, "r1", out)
    assert (export.left_out, set(export.files)) == (("patch.diff",), set(files))


def test_one_runs_folder_cannot_pass_for_anothers(files, store, me, out):
    shutil.copytree(store.run_folder("r1"), store.run_folder("r2"))
    with pytest.raises(Refused, match="that of run r1"):
        evidence.export(store, me, "r2", out)


@pytest.mark.parametrize("run_id", ["r9", "../runs/r1", ""])
def test_only_a_sealed_run_is_exported(files, store, me, out, run_id):
    with pytest.raises(BadInput, match="no sealed run"):
        evidence.export(store, me, run_id, out)


def test_export_needs_a_role_and_spares_the_store(files, store, me, out):
    with pytest.raises(Refused, match="viewer"):
        evidence.export(store, Person(name="eve", roles=frozenset()), "r1", out)
    for target in (store.root / "records.db", store.run_folder("r1") / "report.md", out.parent, out / "x"):
        with pytest.raises(BadInput, match="--out"):
            evidence.export(store, me, "r1", target)
