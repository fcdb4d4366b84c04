"""Evidence and retention on runs that the pipeline itself made."""

import json
import zipfile

import pytest

from appliance.governance import auditing, evidence, retention
from appliance.governance.verification import verify_pack
from support.scripted import Scripted

REPLY = "PLANTED-REPLY"
WEIGHTS = {"quality": 1, "robustness": 0.6, "cost": -0.3, "latency": -0.1}
GATED = [{"id": "tickets"}, {"id": "safety", "must_not_fail": True}]


@pytest.fixture
def run(appliance, tmp_path):
    """Runs a spec on a server whose model `large` is always right, and `small` never."""
    with Scripted(lambda request: "yes" if request["model"].startswith("large") else REPLY) as server:

        def summary(model="small", **keys):
            spec = {"run_id": "r1", "model": server.uri(model), "benchmarks": [{"id": "tickets"}]} | keys
            (tmp_path / "spec.yaml").write_text(json.dumps(spec))
            return json.loads(appliance("run", "spec.yaml", "--json").stdout)

        yield summary


def searching(rival, **search):
    return {"mode": "v2", "models": [rival], "search": {"expanders": ["model_swap"]} | search}


@pytest.mark.parametrize(
    ("spec", "verdict"),
    [
        ({"mode": "v1", "change": {"model": "large"}}, "switch"),
        (searching("large", scorer={"weights": WEIGHTS}) | {"benchmarks": GATED}, "switch"),
        (searching("small") | {"model": "large"}, "keep"),
        (searching("large", holdout=0), None),
    ],
)
def test_verify_reaches_the_runs_own_verdict(store, me, bundle, run, tmp_path, spec, verdict):
    bundle(), bundle("safety")
    summary, out = run(**spec), tmp_path / "pack.zip"
    check = verify_pack(out, evidence.export(store, me, "r1", out).public_key)
    assert (check.faults, check.verdict, summary["verdict"]) == ((), verdict, verdict)
    assert check.model_dump()["delta"] == summary["delta"]
    assert check.jobs


def test_withdrawal_takes_a_runs_raw_rows_and_leaves_its_evidence(store, me, bundle, run, tmp_path):
    def holders():
        return [
            path for path in store.root.rglob("*") if path.is_file() and REPLY.encode() in path.read_bytes()
        ]

    bundle(data_classification="public", allowed_outputs={"store_raw_model_outputs": True})
    run(benchmarks=[{"id": "tickets", "store_raw_outputs": True, "min_quality": 0}])
    assert holders()
    retention.withdraw(store, me, "tickets", None, "licence ended")
    assert holders() == []
    out = tmp_path / "pack.zip"
    assert verify_pack(out, evidence.export(store, me, "r1", out).public_key).ok
    with zipfile.ZipFile(out) as pack:
        assert {"report.md", "run_spec.yaml", "approvals.json", "env.lock"} <= set(pack.namelist())
    assert auditing.verify(store).ok
