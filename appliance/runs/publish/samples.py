"""Joining jobs' rows into a run's `per_sample.jsonl`. A worker wrote them, so none is taken on trust."""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

from pydantic import StringConstraints, ValidationError

from appliance.evalsets import catalog, keys
from appliance.schema.base import Frozen
from appliance.schema.manifest import Manifest
from appliance.schema.plan import Plan
from appliance.schema.tally import Fault
from appliance.schema.tally_file import Arm
from appliance.store import bundle_files
from appliance.store.objects import rows_key
from appliance.store.store import Store

MAX_JOB_BYTES = 64 * 1024 * 1024

Sources = Mapping[tuple[Arm, str, str], set[int]]
"""The blocks that were used, by arm, benchmark and job."""

_TEXT = {"source_id", "input", "target", "output"}


class _Row(Frozen):
    format: Literal[1]
    benchmark: str
    id: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")]
    block: int
    seed: int
    perturbed: bool
    score: float
    scores: dict[str, float]
    error: Fault | None
    source_id: str = ""
    input: str = ""
    target: str = ""
    output: str = ""


def samples(store: Store, plan: Plan, sources: Sources) -> Iterator[bytes]:
    """The lines that may be published now. A row of another shape than a worker's is left out."""
    buried = {manifest.name for manifest in plan.bundles if catalog.tombstone(store.bundles, manifest)}
    # A reply can quote a corpus, so no text outlives one.
    asked = {b.id for b in plan.spec.benchmarks if b.store_raw_outputs and buried.isdisjoint(plan.corpora)}
    for (arm, benchmark, job_id), blocks in sources.items():
        manifest = plan.evalsets[benchmark]
        if benchmark in buried or not manifest.allowed_outputs.per_sample:
            continue
        raw = benchmark in asked and manifest.allowed_outputs.store_raw_model_outputs
        for row in _rows(store, manifest, job_id):
            if row.block in blocks:
                fields = row.model_dump(mode="json", exclude=None if raw else _TEXT, exclude_unset=True)
                yield json.dumps({"arm": arm} | fields).encode() + b"\n"


def scores(
    store: Store, plan: Plan, blocks: Mapping[tuple[str, str], set[int]]
) -> Iterator[tuple[tuple[str, str, int], float]]:
    """By benchmark, item and seed, the primary metric on these jobs' blocks of the weighted benchmarks."""
    metrics = {part.id: part.metric for part in plan.exam.parts if part.weight}
    for (benchmark, job_id), own in blocks.items():
        if benchmark in metrics and plan.evalsets[benchmark].allowed_outputs.per_sample:
            for row in _rows(store, plan.evalsets[benchmark], job_id):
                if row.block in own and not row.perturbed:
                    yield (benchmark, row.id, row.seed), row.scores.get(metrics[benchmark], row.score)


def _rows(store: Store, manifest: Manifest, job_id: str) -> Iterator[_Row]:
    try:
        content = bundle_files.get(store, manifest, rows_key(manifest, job_id), MAX_JOB_BYTES) or b""
    except (keys.Unreadable, keys.NoKey):
        return
    for line in content.splitlines():
        try:
            row = _Row.model_validate_json(line)
        except ValidationError:
            continue
        if row.benchmark == manifest.name and row.scores.keys() == set(manifest.metrics):
            yield row
