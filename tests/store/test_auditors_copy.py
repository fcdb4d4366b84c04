"""A home that cannot be written can be read, and stays as it is."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.formats.test_kept import KEPT


def contents(home):
    return {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}


@pytest.fixture
def copy(home, tmp_path):
    """An earlier release's store without its private key, copied while a change lay in the database's log."""
    shutil.unpack_archive(KEPT[0], tmp_path / "live")
    with closing(sqlite3.connect(tmp_path / "live/home/records.db", isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode=WAL")
        db.execute("UPDATE runs SET submitter = 'latest'")
        shutil.copytree(tmp_path / "live/home", home, ignore=shutil.ignore_patterns("*private.pem"))
    for path in (home, *home.rglob("*")):
        path.chmod(0o555 if path.is_dir() else 0o444)
    before = contents(home)
    yield home
    assert contents(home) == before


def test_runs_are_listed_reported_and_exported(copy, appliance):
    assert appliance("runs", "list", "--json").stdout.count('"latest"') == 2
    for command in ("runs show search", "evalset list", "audit verify", "runs download search --out files"):
        appliance(*command.split())
    appliance("report", "change")
    appliance("runs", "export", "search", "--out", "pack.zip")
    appliance("verify", "pack.zip", "--key", copy / "keys/public.pem")


@pytest.mark.parametrize(
    "command", ["runs snippets change --baseline", "key rotate", "evalset withdraw tickets/1 --reason Asked"]
)
def test_what_changes_the_store_or_must_be_audited_is_refused(copy, appliance, command):
    assert "is read-only" in appliance(*command.split(), code=1).stderr
