"""Withdrawn means gone: from every file, from older copies, and from runs that are under way."""

import json
import shutil
from datetime import UTC, datetime

import pytest

from appliance.agents import tuned_rows
from appliance.agents.tuned import Tuned
from appliance.evalsets import catalog, keys
from appliance.governance import retention
from appliance.governance.grants import grant, job_key
from appliance.ollama.library import remove_model
from appliance.schema.errors import ApplianceError
from appliance.server import supervisor
from support.backends import serving
from support.gateways import gateway_before
from support.leaks import PLANTED, holds, leaking, packings
from support.planted_search import script
from support.terminal import tickets, until

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


def planted(count):
    """The string is in each item, id, class and segment."""
    return [{column: f"{PLANTED} {cell}" for column, cell in row.items()} for row in tickets(count)]


@pytest.mark.parametrize("form", ["parquet", "gzip", "zip"])
def test_the_search_finds_a_packed_copy_inside_another_file(tmp_path, form):
    packed = packings()[form]
    assert PLANTED.encode() not in packed
    (tmp_path / "wrapped").write_bytes(b"\0header" + packed + b"trailer\0")
    assert leaking(tmp_path) == ["wrapped"]


def test_after_a_withdrawal_nothing_yields_an_item_or_a_name_or_opens_an_older_copy(desk, tmp_path):
    desk.evalset(rows=planted(60))
    desk.evalset("other")
    desk.ollama.script, root = script, desk.store.bundles
    run_id = desk.run()["run_id"]
    assert desk.json("runs", "snippets", run_id)
    key = keys.get(root, "tickets/1")
    older = shutil.copytree(desk.store.root, tmp_path / "older", ignore=shutil.ignore_patterns("*.keys"))
    copies = {
        path: path.read_bytes()
        for path in older.glob("*/tickets/1/**/*.*")
        if path.suffix not in (".yaml", ".sha256")
    }
    copies = {path: content for path, content in copies.items() if "identities" not in path.parts}
    assert {"evalsets", "rows", "snippets"} <= {path.relative_to(older).parts[0] for path in copies}
    assert sum(holds(keys.decrypt(key, content)) for content in copies.values()) == 1

    desk.appliance("evalset", "withdraw", "tickets", "--reason", "Consent ended")

    for folder in (desk.store.root, older):
        assert leaking(folder) == leaking(folder, key.hex()) == []
        assert not [path for path in folder.rglob("*") if path.is_file() and key in path.read_bytes()]
    for other in (keys.get(root, "other/1"), catalog.key(root, "tickets"), catalog.site_key(root)):
        for content in copies.values():
            with pytest.raises(keys.Unreadable):
                keys.decrypt(other, content)

    desk.store.engine.dispose()
    shutil.move(keys.folder(root), older)
    shutil.rmtree(desk.store.root)
    older.rename(desk.store.root)
    assert "Deleted what was left of tickets/1: Consent ended." in desk.run(code=2)
    assert not list(desk.store.root.glob("*/tickets/1/**/*.jsonl"))


def test_a_withdrawal_returns_once_the_runs_on_the_set_have_stopped(desk, me):
    desk.evalset(rows=tickets(1000))
    desk.ollama.seconds = 0.02
    running = desk.start("run", desk.spec())
    until(lambda: len(desk.ollama.chats) > 30)
    retention.withdraw(desk.store, me, "tickets", None, "Consent ended")
    sent = len(desk.ollama.chats)
    assert [run["status"] for run in desk.json("runs", "list")] == ["cancelled"]
    summary = json.loads(running.communicate(timeout=120)[0])
    assert summary["error"] == f"tickets/1 was deleted by {me.name}: Consent ended."
    assert len(desk.ollama.chats) == sent < 1000
    assert desk.store.objects.listing("rows/") | desk.store.objects.listing("snippets/") == {}


def test_the_key_is_destroyed_though_the_database_is_damaged(store, bundle, appliance, logged):
    manifest = bundle()
    store.engine.connect().close()
    store.engine.dispose()
    sound = (database := store.root / "records.db").read_bytes()
    database.write_bytes(b"no database" * 100)
    said = appliance("evalset", "withdraw", "tickets", "--reason", "Consent ended", code=1).stderr
    assert "The key of tickets/1 is destroyed" in said
    assert "it is damaged" in said
    assert keys.get(store.bundles, manifest.ref) is None

    database.write_bytes(sound)
    appliance("runs", "list")
    assert [entry.detail["reason"] for entry in logged("evalset.withdraw")] == ["Consent ended"]
    assert not catalog.dataset_path(store.bundles, manifest).exists()


def test_the_key_is_destroyed_though_the_manifest_is_damaged(store, me, bundle):
    bundle()
    (path := store.bundles / "tickets/1/manifest.yaml").unlink()
    path.write_text("[")
    with pytest.raises(ApplianceError, match="key of tickets/1 is destroyed"):
        retention.withdraw(store, me, "tickets", None, "Consent ended")
    assert keys.destroyed(store.bundles, "tickets/1")


def test_the_next_command_deletes_an_expired_set_once(store, bundle, appliance, logged):
    bundle("old", created_at=LONG_AGO), bundle()
    assert "Deleted the 100 items of old/1: its retention ended" in appliance("runs", "list").stderr
    assert "old/1" not in appliance("runs", "list").stderr
    assert [keys.destroyed(store.bundles, ref) for ref in ("old/1", "tickets/1")] == [True, False]
    assert [entry.person for entry in logged("evalset.expire")] == ["appliance"]


def test_a_running_server_deletes_a_set_that_expires(store, bundle, monkeypatch):
    monkeypatch.setattr(supervisor, "_UPKEEP_SECONDS", 0.05)
    with serving(store):
        manifest = bundle(created_at=LONG_AGO)
        until(lambda: not catalog.dataset_path(store.bundles, manifest).exists())
    assert keys.destroyed(store.bundles, manifest.ref)


def test_a_tuned_planner_leaves_ollama_through_a_gateway_once_it_answers(store, me, bundle, scripted):
    bundle()
    scripted.models |= {name: {"digest": "a" * 64} for name in ("planner:v1", "copy")}
    with gateway_before(scripted.url, [job_key(store).public_key()]) as url:
        facts = {"submitter": "ann", "created_at": LONG_AGO, "pairs": 1, "trained_on": (), "held_back": ()}
        names = {
            "name": "planner:v1",
            "digest": "a" * 64,
            "base": f"ollama://small@{url}",
            "base_digest": "b",
        }
        tuned_rows.save(store, Tuned(version=1, bundles=("tickets/1",), **names, **facts))
        with pytest.raises(ApplianceError, match="Cannot use"):
            remove_model(url, "small", grant(store, ["small"]))
        scripted.stop()
        with pytest.raises(ApplianceError, match="tuned planner is still in Ollama"):
            retention.withdraw(store, me, "tickets", None, "Consent ended")
        scripted.start()
        retention.expire(store, me, datetime.now(UTC))
    assert sorted(scripted.models) == ["embedder", "large", "small"]
