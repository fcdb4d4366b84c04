"""A run spends no more of a server's time than it must."""

import json
from pathlib import Path

import appliance as api
from appliance.governance.recompute import disagreements
from appliance.runs.repeating import readings_of
from appliance.schema.results import Results
from support.slotted import Slotted
from support.terminal import knows, tickets

RETRIEVAL = {"corpus": "solved", "embedding_model": "embedder"}


def test_a_clear_verdict_on_a_large_set_stops_early_and_verify_knows_the_rule(desk):
    desk.evalset(rows=tickets(1300))
    found = desk.run(mode="v1", change={"model": "large"})
    assert (found["verdict"], found["requests"], found["best"]["items"]) == ("switch", 600, 300)
    assert any("stopped early" in notice for notice in found["notices"])
    assert "That gave no finding" in (Path(found["artifacts"]) / "report.md").read_text()
    pack = api.export_evidence(found["run_id"], desk.folder / "pack.zip")
    assert api.verify(desk.folder / "pack.zip", key=pack.public_key).ok
    metrics = desk.metrics(found)
    metrics["exam"]["stopped_at"] = 0
    stated = Results.model_validate_json(json.dumps(metrics))
    assert any(
        "stopped_at" in fault for fault in disagreements(stated, readings_of(desk.store, found["run_id"]))
    )
    assert desk.run(mode="v1", change={"model": "large"}, stop_early=False)["requests"] == 2000


def test_a_corpus_is_embedded_once_and_its_vectors_go_with_it(desk):
    desk.evalset()
    desk.corpus(rows=tickets(200, first=9000))
    desk.run(retrieval=RETRIEVAL)
    desk.ollama.embeds.clear()
    desk.run(retrieval=RETRIEVAL | {"top_k": 2})
    assert sum(len(request["input"]) for request in desk.ollama.embeds) == 60
    (kept,) = (desk.store.root / "embeddings").rglob("*.npy")
    assert kept.read_bytes().startswith(b"MAS-AES-GCM-1")
    desk.appliance("evalset", "withdraw", "solved", "--version", 1, "--reason", "test")
    assert not kept.exists()


def test_the_embedder_is_loaded_once_and_a_full_queue_fails_nothing(desk):
    desk.evalset(rows=tickets(300))
    desk.corpus()
    with Slotted(knows({"small": 0.5}), ("small", "embedder"), slots=2, seconds=0.02, queue=0) as server:
        found = desk.run(model=server.uri(), retrieval=RETRIEVAL)
    assert (found["baseline"]["items"], server.loads) == (300, 2)
    assert server.refused <= 8
