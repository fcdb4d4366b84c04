import base64
from datetime import UTC, datetime

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.accounts.local_user import local_person
from appliance.evalsets.bundle import write_bundle
from appliance.evalsets.item import Item
from appliance.governance import auditing, evidence
from appliance.schema import signing, tally_file
from appliance.schema.base import canonical
from appliance.schema.candidate import Candidate
from appliance.schema.exam import Exam, Part
from appliance.schema.results import DatasetUse, Results
from appliance.schema.tally import Cell, Tally
from appliance.search.scorecard import scorecard
from appliance.search.verdict import compare, floors


@pytest.fixture
def me(store):
    return local_person(store)


@pytest.fixture
def logged(store, me):
    """The audit entries with an action."""
    return lambda action=None: auditing.entries(store, me, action=action).entries


@pytest.fixture
def bundle(store):
    """Stores a confidential set of 100 items."""

    def make(name="tickets", version="1", **fields):
        stated = {
            "task": "exact",
            "data_classification": "confidential",
            "pii": "unknown",
            "purpose": "evaluation_only",
            "retention_days": 30,
            "allowed_roles": ("eval_worker", "data_steward"),
            "requires_approval": False,
        }
        items = (Item(input=f"question {number}", target="yes") for number in range(100))
        return write_bundle(store.bundles, items, name=name, version=version, **stated | fields)

    return make


def _readings(right):
    return {Cell("tickets", block): Tally(5, 5, (float(right - block % 2),)) for block in range(20)}


def _job_line():
    key = Ed25519PrivateKey.generate()
    envelope = signing.sign(signing.statement({"rows": "0" * 64}, "job", {}), signing.IN_TOTO, key)
    raw_key = base64.b64encode(key.public_key().public_bytes_raw()).decode()
    return canonical({"key": raw_key, "envelope": envelope}) + b"\n"


@pytest.fixture
def sealed_run(store, bundle):
    """Writes and seals a run's folder. `stated` overrides its results, and `files` its files."""

    def make(run_id="r1", mode="v1", back=0, uses=None, files=None, compared=True, **stated):
        uses = uses or [bundle()]
        blocks, metric = uses[0].blocks, "exact_match"
        size = {"blocks": blocks, "front": 20 - back, "back": back}
        gate = {"gated": True, "min_quality": 0.5}
        part = Part(id="tickets", task="exact", weight=1, metric=metric, metrics=(metric,), **size, **gate)
        exam = Exam(parts=(part,))
        compared = compared and mode != "eval"
        arms = {"baseline": _readings(2)} | ({"best": _readings(5)} if compared else {})
        cards = {
            arm: scorecard(exam, {"tickets": uses[0]}, Candidate(model=arm), readings, False)
            for arm, readings in arms.items()
        }
        found = {"gates": floors(exam, arms["baseline"])} if mode == "eval" else {}
        if compared:
            comparison = compare(exam, arms["baseline"], arms["best"])
            found = {"comparison": comparison, "verdict": comparison.verdict, "gates": comparison.gates}
        datasets = [
            DatasetUse(
                classification=use.data_classification,
                **use.model_dump(include={"name", "version", "kind", "content_digest", "rows"}),
            )
            for use in uses
        ]
        now = datetime.now(UTC)
        results = Results(
            run_id=run_id,
            mode=mode,
            submitter="ann",
            started_at=now,
            finished_at=now,
            appliance_version="0",
            exam=exam,
            scored_on="all",
            requests=200,
            cache_hits=0,
            datasets=datasets,
            models=(),
            **cards,
            **found | stated,
        )
        contents = {
            "metrics.json": results.model_dump_json().encode(),
            "tallies.jsonl": b"".join(tally_file.dump(arms)),
            "jobs.jsonl": _job_line() + _job_line(),
            "report.md": b"# Report\n",
            "plots/quality.png": b"\x89PNG",
            "stderr.log": b"",
            "per_sample.jsonl": b'{"benchmark": "tickets", "output": "RAW-REPLY"}\n',
        }
        for name, content in (contents | (files or {})).items():
            path = store.run_folder(run_id) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        evidence.seal(store, run_id)
        return results

    return make
