import shutil
import socket
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest

from appliance.accounts.local_user import local_person
from appliance.governance import retention
from appliance.runs import lifecycle
from appliance.runs.publish.tracking import track_pending
from appliance.runs.standalone import local_dispatcher
from appliance.schema.errors import ApplianceError
from appliance.store import run_rows
from appliance.store.store import Store
from appliance.store.tracking import Tracker
from support.plans import plan_file
from support.scripted import Scripted
from support.terminal import Desk, knows, tickets

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """The folder of an installation with one completed search on two sets."""
    folder = tmp_path_factory.mktemp("searched")
    store = Store(folder / "home")
    with Scripted(knows({"small": 0.5, "large": 0.95})) as ollama, local_dispatcher() as dispatcher:
        desk, person = Desk(None, store, ollama, folder), local_person(store)
        desk.evalset(), desk.evalset("other", tickets(60, 100))
        keys = {"benchmarks": [{"id": "tickets"}, {"id": "other"}], "search": {"expanders": ["temperature"]}}
        spec = desk.spec(run_id="search", mode="v2", models=["large"], **keys)
        run = lifecycle.submit(store, person, plan_file(store, person, spec))
        assert lifecycle.carry_out(store, dispatcher, person, run.id, lambda _: None).status == "completed"
    store.engine.dispose()
    return store.root


@pytest.fixture
def store(searched, home, mlflow_server):
    """A copy whose run started at a time of its own, as that of another installation would have."""
    store = Store(Path(shutil.copytree(searched, home)), tracking_uri=mlflow_server.url)
    results = run_rows.find(store, "search").results
    run_rows.update(store, "search", results=results.model_copy(update={"started_at": datetime.now(UTC)}))
    return store


@pytest.fixture
def away():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{closed.getsockname()[1]}"


def tracked(store):
    """The parent and the children, as MLflow's REST API gives them."""
    started = int(run_rows.find(store, "search").results.started_at.timestamp() * 1000)
    with httpx.Client(base_url=f"{store.tracking_uri}/api/2.0/mlflow", trust_env=False, timeout=60) as http:
        found = http.get("experiments/get-by-name", params={"experiment_name": "appliance"}).json()
        query = {
            "experiment_ids": [found["experiment"]["experiment_id"]],
            "filter": f"start_time = {started}",
        }
        runs = http.post("runs/search", json=query).json()["runs"]
    flat = [
        run["info"] | {v["key"]: v["value"] for part in run["data"].values() for v in part} for run in runs
    ]
    (parent,) = (run for run in flat if "mlflow.parentRunId" not in run)
    return parent, [run for run in flat if run is not parent]


def files(server, parent):
    (folder,) = server.folder.glob(f"artifacts/*/{parent['run_id']}/artifacts")
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_search_is_a_parent_with_its_files_and_a_child_for_each_node(store, mlflow_server, capsys):
    assert [track_pending(store), track_pending(store)] == [1, 0]
    results, (parent, children) = run_rows.find(store, "search").results, tracked(store)
    assert (parent["run_name"], parent["appliance.verdict"], parent["best.model"]) == (
        "search",
        "switch",
        "large",
    )
    assert parent["delta.low"] == results.comparison.delta.low
    assert {(int(run["appliance.node"]), run["model"], run.get("score")) for run in children} == {
        (node.id, node.candidate.model.name, node.score) for node in results.tree.nodes
    }
    assert {run["mlflow.parentRunId"] for run in children} == {parent["run_id"]}
    held = files(mlflow_server, parent)
    assert {"metrics.json", "per_sample.jsonl", "env.lock", "stdout.log", "stderr.log", "report.html"} < set(
        held
    )
    assert any(name.startswith("plots/") for name in held)
    assert all(content == (store.run_folder("search") / name).read_bytes() for name, content in held.items())
    assert "invoice charge" not in repr((parent, children, held))
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(("step", "after"), [("_log", 2), ("attach", 1), ("finish", 1)])
def test_a_crash_half_way_leads_to_no_duplicate(store, monkeypatch, step, after):
    real, calls = getattr(Tracker, step), []

    def crashing(*arguments):
        calls.append(real(*arguments))
        if len(calls) == after:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Tracker, step, crashing)
        with pytest.raises(KeyboardInterrupt):
            track_pending(store)
    assert track_pending(store) == 1
    parent, children = tracked(store)
    assert len(children) == len(run_rows.find(store, "search").results.tree.nodes)
    assert {run["status"] for run in (parent, *children)} == {"FINISHED"}


def test_an_outage_only_delays_tracking(store, away, caplog):
    assert track_pending(Store(store.root, tracking_uri=away)) == 0
    assert "Tracking is delayed" in caplog.text
    assert track_pending(store) == 1


def test_a_withdrawal_reaches_mlflow_now_or_once_it_is_back(store, mlflow_server, away):
    track_pending(store)
    person, parent = local_person(store), tracked(store)[0]
    retention.withdraw(store, person, "tickets", None, "why")
    rows = files(mlflow_server, parent)["per_sample.jsonl"]
    assert (b'"tickets"' in rows, b'"other"' in rows) == (False, True)

    with pytest.raises(ApplianceError, match="copied to MLflow"):
        retention.withdraw(Store(store.root, tracking_uri=away), person, "other", None, "why")
    assert not list(store.root.rglob("*.parquet")) + list(store.root.rglob("per_sample.jsonl"))
    track_pending(store)
    assert "per_sample.jsonl" not in files(mlflow_server, parent)
