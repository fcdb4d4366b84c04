"""The core lives without its features, and a withdrawal reaches their data whoever asks for it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from appliance import features
from appliance.accounts.local_user import local_person
from appliance.agents import pairs
from appliance.evalsets import keys
from appliance.governance import retention
from appliance.schema.errors import ApplianceError, BadInput
from support.scripted_agents import planned, retrieval_helps, searched
from support.terminal import tickets

SEARCH = {"retrieval": {"corpus": "solved", "embedding_model": "embedder"}}
THREE_MODES = """
import sys
from typer.main import get_command
from appliance.cli.app import app
from appliance.web.operations import operations

assert {"papers", "route", "tune"}.isdisjoint(get_command(app).commands)
assert {"papers", "tuning"}.isdisjoint(area for area, _ in operations())
for spec in sys.argv[1:]:
    assert not app(["run", spec], standalone_mode=False)
"""
WITHDRAW = """
from appliance.accounts.local_user import local_person
from appliance.governance.retention import withdraw
from appliance.store.store import Store

withdraw(Store(), local_person(Store()), "tickets", None, "Consent ended")
"""


def python(code, *arguments, cwd):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


def without_agents(patch):
    patch.setattr(features, "ABSENT", {"agents": features.PRESENT["agents"]})
    patch.delitem(features.PRESENT, "agents")


@pytest.fixture
def with_pairs(desk):
    desk.evalset(rows=tickets(150))
    desk.corpus()
    searched(desk, retrieval_helps, search=SEARCH)
    assert pairs.latest(desk.store)
    return desk.store


def test_eval_v1_and_v2_run_with_the_features_and_their_doors_removed(desk, tmp_path, monkeypatch):
    core = Path(shutil.copytree(Path(features.__file__).parent, tmp_path / "core/appliance"))
    for name, feature in features.FEATURES.items():
        shutil.rmtree(core / name)
        for folder, modules in (("cli", feature.commands), ("web/operations", feature.operations)):
            for module in modules:
                (core / folder / f"{module}.py").unlink()
    monkeypatch.setenv("PYTHONPATH", str(core.parent))
    desk.evalset()
    modes = {
        "eval": {},
        "v1": {"change": {"model": "large"}},
        "v2": {"models": ["large"], "resources": {"max_requests": 250}},
    }
    specs = [desk.spec(mode=mode, **more).rename(tmp_path / f"{mode}.yaml") for mode, more in modes.items()]

    python(THREE_MODES, *specs, cwd=core.parent)

    ran = {run["mode"]: run["status"] for run in desk.json("runs", "list")}
    assert ran == dict.fromkeys(modes, "completed")


@pytest.mark.parametrize(
    "wanted", [{"planner": "agent"}, {"agents": {"reporter": True}}, {"search": {"start_from": "similar"}}]
)
def test_a_spec_that_needs_a_removed_feature_is_refused(desk, monkeypatch, wanted):
    desk.evalset()
    without_agents(monkeypatch)
    with pytest.raises(BadInput, match="has no agents"):
        planned(desk, **wanted)


def test_a_withdrawal_through_no_door_deletes_a_features_data(with_pairs, tmp_path):
    python(WITHDRAW, cwd=tmp_path)
    assert not pairs.latest(with_pairs)


def test_a_withdrawal_stays_unfinished_while_a_removed_features_data_is_left(with_pairs, monkeypatch):
    store, me = with_pairs, local_person(with_pairs)
    with monkeypatch.context() as patch:
        without_agents(patch)
        with pytest.raises(ApplianceError, match="only that feature can delete it"):
            retention.withdraw(store, me, "tickets", None, "Consent ended")
    assert keys.destroyed(store.bundles, "tickets/1")
    assert "tickets/1" in {manifest.ref for manifest in retention.unfinished(store)}

    retention.withdraw(store, me, "tickets", None, "Consent ended")
    assert not pairs.latest(store)
