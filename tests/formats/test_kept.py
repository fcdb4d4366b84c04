"""What each release stored must open in every later one. `kept/` has an archive per release, never edited.

An archive holds a store with a throwaway signing key, an evidence pack, and what commands printed of them.
"""

import itertools
import json
import os
import shutil
import sqlite3
import zipfile
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest

from appliance.api.backend import call
from appliance.evalsets import catalog, keys
from appliance.governance.upkeep import keep_up
from appliance.results import wrong_answers
from appliance.routing import checkpoints
from appliance.routing.model.router import Router
from appliance.routing.model.scheduler import Request, Scheduler
from appliance.store import bundle_files
from appliance.store.store import Store
from appliance.system import files
from support import pdfs
from support.terminal import Desk, tickets

KEPT = sorted(Path(__file__).with_name("kept").glob("*.zip"))
READINGS = (
    "evalset show tickets",
    "corpus list",
    "runs show search",
    "runs show change",
    "runs winner search",
    "runs snippets change",
    "approvals list",
    "papers list",
    "route list",
)
OF_THE_MACHINE = {"artifacts", "checkpoint", "path"}
A_CENTURY = 36_500


def fill(desk):
    desk.evalset(rows=tickets(100), purpose="training", retention_days=A_CENTURY)
    desk.evalset("guarded", tickets(30, first=500), requires_approval=True, retention_days=A_CENTURY)
    desk.corpus(retention_days=A_CENTURY)
    desk.run(run_id="search", mode="v2", models=["large"], resources={"max_requests": 300})
    waiting = desk.run(
        run_id="change", mode="v1", change={"model": "large"}, benchmarks=[{"id": "guarded"}], code=3
    )
    desk.appliance("approvals", "approve", waiting["approval_id"], "--reason", "For the archive")
    desk.appliance("runs", "resume", "change")
    (desk.folder / "paper.pdf").write_bytes(pdfs.pdf(pdfs.pages("apa")))
    desk.appliance("papers", "add", "paper.pdf")
    desk.appliance("route", "train", desk.route_spec())


def portable(value):
    if isinstance(value, dict):
        return {key: portable(part) for key, part in value.items() if key not in OF_THE_MACHINE}
    return list(map(portable, value)) if isinstance(value, list) else value


def within(now, then):
    """`now`, less the keys that later releases added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: within(now[key], then[key]) for key in now.keys() & then.keys()}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(within, now, then))
    return now


def pack(desk, archive):
    fill(desk)
    printed = {command: portable(desk.json(*command.split())) for command in READINGS}
    printed["audit list"] = desk.json("audit", "list")
    staged = desk.folder / "staged"
    shutil.copytree(desk.store.root, staged / "home", ignore=shutil.ignore_patterns("records.db*", "locks"))
    with closing(sqlite3.connect(desk.store.root / "records.db")) as connection:
        connection.execute("VACUUM INTO ?", [str(staged / "home" / "records.db")])
    # Only now, since the audit log notes an export's path.
    desk.appliance("runs", "export", "search", "--out", staged / "evidence.zip")
    shutil.copy(desk.json("key", "show")["path"], staged / "key.pem")
    (staged / "printed.json").write_text(json.dumps(printed))
    shutil.make_archive(archive.with_suffix(""), "zip", staged)


@pytest.fixture
def reader(appliance, scripted, tmp_path):
    """A desk that has not opened its store, which is yet to be unpacked."""
    return Desk(appliance, None, scripted, tmp_path)


@pytest.mark.parametrize("archive", KEPT, ids=lambda path: path.stem)
def test_what_a_release_stored_opens_whole(reader, archive):
    shutil.unpack_archive(archive, reader.folder)
    printed = json.loads((reader.folder / "printed.json").read_text())
    history = printed.pop("audit list")
    assert within(reader.json("audit", "list")[: len(history)], history) == history
    for command, then in printed.items():
        assert within(reader.json(*command.split()), then) == then, command
    assert in_clear(reader.folder / "home") == []
    reader.appliance("audit", "verify")
    reader.appliance("evalset", "verify", "tickets")
    reader.appliance("report", "search", "--out", "again")
    reader.appliance("runs", "export", "change", "--out", "new.zip")
    for evidence in ("evidence.zip", "new.zip"):
        reader.appliance("verify", evidence, "--key", "key.pem")
    assert pdfs.LAST_WORDS in reader.appliance("papers", "search", "walruses", "--json").stdout

    checkpoint = checkpoints.find(Store(reader.folder / "home"), "triage/1")
    request = Request(arrival=0, budget=60)
    router = Router.of(checkpoint, blind=False, seed=0)
    request.plan = router.plan(request)
    assert router.move(request, Scheduler(checkpoint.menu, 0), 0) in (0, 1, None)
    assert [model for model, _ in checkpoint.menu.moves] == ["small", "large"]
    assert reader.run(model=reader.ollama.uri("large"))["baseline"]["items"] == 100


def test_a_store_from_a_later_release_is_refused_and_left_as_it_is(reader):
    shutil.unpack_archive(KEPT[-1], reader.folder)
    database = reader.folder / "home" / "records.db"
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = database.read_bytes()
    assert "Upgrade the appliance" in reader.appliance("runs", "list", code=2).stderr
    assert database.read_bytes() == before


@pytest.mark.skipif(not os.environ.get("APPLIANCE_TEST_KEEP"), reason="writes a release's archive")
def test_a_new_archive_names_no_path_of_this_machine(desk):
    archive = Path(__file__).with_name("kept") / f"{os.environ['APPLIANCE_TEST_KEEP']}.zip"
    assert not archive.exists(), "a release's archive is never replaced"
    pack(desk, archive)
    with zipfile.ZipFile(archive) as packed:
        assert not [name for name in packed.namelist() if bytes(desk.folder) in packed.read(name)]


def test_snippets_outlast_the_caches_keys(reader, monkeypatch):
    shutil.unpack_archive(KEPT[-1], reader.folder)
    monkeypatch.setattr("appliance.runs.execute.jobs.__version__", "99")
    assert wrong_answers.snippets(call, "change", None, baseline=True, limit=5)


def test_the_doctor_names_a_damaged_store(reader):
    shutil.unpack_archive(KEPT[-1], reader.folder)
    (reader.folder / "home" / "records.db").write_bytes(b"no database" * 100)
    assert "it is damaged" in reader.appliance("doctor", "--json", code=1).stdout


def in_clear(home):
    """The files of bundles that are not encrypted."""
    found = (
        path
        for area in ("evalsets", "rows", "snippets", "routing")
        for path in (home / area).rglob("[!.]*.*")
    )
    files = (path for path in found if path.suffix not in (".yaml", ".sha256"))
    return [path for path in files if not path.read_bytes().startswith(keys.HEADER)]


def test_encrypting_the_first_releases_store_goes_on_after_a_kill_at_any_moment(tmp_path, monkeypatch):
    shutil.unpack_archive(KEPT[0], tmp_path)
    store, now = Store(tmp_path / "home"), datetime.now(UTC)
    before = {path: path.read_bytes() for path in in_clear(store.root)}
    calls, real = itertools.count(), files.replacing

    @contextmanager
    def killed_after_each_new_file(path, *arguments):
        with real(path, *arguments) as file:
            yield file
        if "audit" not in path.name:
            next(calls)
            raise KeyboardInterrupt

    store.engine.connect().close()
    with monkeypatch.context() as patch:
        patch.setattr(files, "replacing", killed_after_each_new_file)
        for _ in range(2 * len(before)):
            with suppress(KeyboardInterrupt):
                assert keep_up(store, now) == []
                break

    manifests = {manifest.name: manifest for manifest in catalog.manifests(store.bundles)}
    assert in_clear(store.root) == []
    assert next(calls) > len(before) > 50
    for path, content in before.items():
        manifest = manifests[path.relative_to(store.root).parts[1]]
        assert keys.decrypt(catalog.secret(store.bundles, manifest), path.read_bytes()) == content
        bundle_files.verify(store, manifest)


def test_a_withdrawal_that_is_the_first_command_after_an_upgrade_takes_the_names_too(reader):
    shutil.unpack_archive(KEPT[0], reader.folder)
    reader.appliance("evalset", "withdraw", "guarded", "--reason", "Consent ended")
    home = reader.folder / "home"
    assert "delivery" not in (home / "evalsets/guarded/1/manifest.yaml").read_text()
    assert not [path for path in in_clear(home) if "guarded" in path.parts]
