import json

import pytest
import yaml

from appliance.accounts.local_user import local_person
from appliance.cluster.stack.cluster import cluster_on
from appliance.evalsets import catalog, keys
from appliance.governance import approvals
from appliance.schema.policy import POOL
from support.planted_search import KEY, SETS, SPEC, outcome
from support.stack_users import Site, slowly, standalone_tallies
from support.terminal import Desk, tickets

pytestmark = pytest.mark.cluster

FILES = {"metrics.json", "env.lock", "stdout.log", "stderr.log", "report.html"}


def approved_and_run(site, appliance, folder, spec):
    """The summary of a run that the admin submits and Ada approves, each at a terminal."""
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec))
    waiting = json.loads(appliance("run", "spec.yaml", "--json", env=site.shell(), code=3).stdout)
    appliance("approvals", "approve", waiting["approval_id"], "--reason", "Read it", env=site.shell("ada"))
    return json.loads(appliance("runs", "resume", waiting["run_id"], "--json", env=site.shell()).stdout)


def check_tracked(site, summary):
    results = site.results(summary["run_id"])
    parent, children, files = site.tracked(summary["run_id"])
    tags = {tag["key"]: tag["value"] for tag in parent["data"]["tags"]}
    assert (tags["appliance.verdict"], tags["appliance.approval"]) == (
        summary["verdict"],
        summary["approval_id"],
    )
    assert len(children) == len(results["tree"]["nodes"]) > 1
    assert FILES | {"per_sample.jsonl"} <= files.keys()
    assert any(name.startswith("plots/") for name in files)
    assert json.loads(files["metrics.json"].read_text()) == results


def test_a_search_gives_what_it_gives_standalone_and_appears_in_mlflow(site, pool, desk, appliance, tmp_path):
    pool.renew("end to end")
    site.forget_tries()
    # It would remember an endpoint that another test held up as slow, and rightly spare it.
    site.cluster.orchestrator.stop()
    site.cluster.orchestrator.start()
    slowly(lambda: len(site.workers("idle")) == 3)
    there = approved_and_run(site, appliance, tmp_path, SPEC)
    assert (there["status"], there["verdict"]) == ("completed", "switch")
    assert site.results(there["run_id"])["approval"]["approver"] == "ada"
    assert sum(worker.jobs_done > 0 for worker in site.workers("idle")) == 3
    assert all(server.chats for server in pool.servers)

    desk.policy(pools={POOL: pool.urls})
    objects = site.objects()
    for _, name, _ in SETS:
        (tmp_path / name).mkdir()
        for file in (catalog.MANIFEST, catalog.DATASET):
            (tmp_path / name / file).write_bytes(objects[f"evalsets/{name}/1/{file}"])
        secret = keys.get(site.home / "evalsets", f"{name}/1")
        (path := tmp_path / name / catalog.DATASET).write_bytes(keys.decrypt(secret, path.read_bytes()))
        keys.make(desk.store.bundles, f"{name}/1", secret)
        catalog.adopt(desk.store.bundles, tmp_path / name)
    waiting = desk.run(code=3, **SPEC)
    approvals.approve(desk.store, local_person(desk.store), waiting["approval_id"], "Read it")
    here = desk.json("runs", "resume", waiting["run_id"])
    assert outcome(site.results(there["run_id"])) == outcome(desk.metrics(here))
    assert site.tallies(there["run_id"]) == standalone_tallies(desk.store, here["run_id"]) != []

    check_tracked(site, there)
    appliance("runs", "export", there["run_id"], "--out", "pack.zip", env=site.shell())
    appliance("verify", "pack.zip", "--key", site.home / "keys" / "public.pem")


@pytest.mark.ollama
def test_a_search_on_three_workers_and_a_real_model(services, real_ollama, modest_model, appliance, tmp_path):
    # A job takes an endpoint, so it needs three gateways to occupy three workers.
    with cluster_on(services, tmp_path / "cluster", [real_ollama] * 3, 3, name="real") as cluster:
        site = Site(cluster, tmp_path / "cluster")
        source = Desk(None, None, None, tmp_path).csv("tickets", tickets(40))
        catalog.key(site.home / "evalsets", "tickets", KEY)
        slowly(lambda: len(site.workers("idle")) == 3)
        site.bring_in(source, "tickets", input="text", target="label")
        spec = {
            "mode": "v2",
            "model": f"ollama://{modest_model}@{POOL}",
            "decoding": {"max_tokens": 8, "num_ctx": 512},
            "benchmarks": [{"id": "tickets", "source": "internal"}],
            "search": {"expanders": ["constrained_output", "temperature"]},
            "resources": {"max_requests": 100},
        }
        summary = approved_and_run(site, appliance, tmp_path, spec)
        assert summary["status"] == "completed"
        assert 0 < summary["requests"] <= 100
        assert summary["baseline"]["items"] > 0
        assert sum(worker.jobs_done > 0 for worker in site.workers("idle")) == 3
        check_tracked(site, summary)
