import json
from types import SimpleNamespace

import pytest

from appliance.evalsets import catalog
from appliance.runs.publish.samples import samples
from appliance.schema.spec import Benchmark
from appliance.store import bundle_files
from appliance.store.objects import rows_key
from support.backends import built

ROW = {"format": 1, "benchmark": "tickets", "id": "0" * 16, "block": 0, "seed": 0, "perturbed": False}
ROW |= {"score": 1.0, "scores": {"exact_match": 1.0}, "error": None}
PUBLIC = {"data_classification": "public", "allowed_outputs": {"store_raw_model_outputs": True}}


def joined(store, manifest, lines, corpora=()):
    bundle_files.put(store, manifest, rows_key(manifest, "job"), "\n".join(lines).encode())
    plan = SimpleNamespace(
        spec=SimpleNamespace(benchmarks=[Benchmark(id="tickets", store_raw_outputs=True)]),
        evalsets={"tickets": manifest},
        corpora={corpus.name: corpus for corpus in corpora},
        bundles=(manifest, *corpora),
    )
    return list(map(json.loads, samples(store, plan, {("best", "tickets", "job"): {0}})))


@pytest.mark.parametrize("field", ["benchmark", "id", "error", "score", "scores", "output", "note"])
def test_a_worker_cannot_put_text_into_a_private_sets_rows(store, field):
    leak = json.dumps(ROW | {field: {"PLANTED": 1} if field == "scores" else "PLANTED"})
    rows = joined(store, built(store.bundles)[0], [leak, "PLANTED", "[" * 100_000, json.dumps(ROW)])
    assert rows == [{"arm": "best"} | ROW] * (2 if field == "output" else 1)


def test_a_public_sets_text_is_kept_until_a_corpus_that_it_may_quote_is_withdrawn(store):
    manifest, corpus = built(store.bundles, **PUBLIC)[0], built(store.bundles, name="kb", kind="corpus")[0]
    lines = [json.dumps(ROW | {"output": "text", "block": block}) for block in (0, 1)]
    assert joined(store, manifest, lines, [corpus]) == [{"arm": "best", "output": "text"} | ROW]
    catalog.write_tombstone(store.bundles, corpus, "why", "ann")
    assert joined(store, manifest, lines, [corpus]) == [{"arm": "best"} | ROW]
