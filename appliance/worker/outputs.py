"""The files that a job leaves: per-sample rows and redacted snippets, where the manifest allows them."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from appliance.evalsets import keys
from appliance.schema.job import Job, Output
from appliance.worker.answering import Answer
from appliance.worker.redact import snippet
from appliance.worker.transfer import upload


def store_outputs(job: Job, answers: Sequence[Answer]) -> dict[Output, str]:
    """Upload the job's files, and return their digests in clear. The manifest is obeyed whatever is asked."""
    allowed = job.bundle.manifest.allowed_outputs
    files: dict[Output, list[dict[str, Any]]] = {}
    if allowed.per_sample:
        raw = job.raw_outputs and allowed.store_raw_model_outputs
        files["rows"] = [_row(job, answer) | (_raw(answer) if raw else {}) for answer in answers]
    if allowed.store_redacted_outputs:
        failing = [answer for answer in answers if answer.grade.scores[0] < 1]
        files["snippets"] = [_row(job, answer) | {"snippet": _snippet(job, answer)} for answer in failing]

    digests: dict[Output, str] = {}
    for name, rows in files.items():
        if rows and name in job.uploads:
            content = "".join(json.dumps(row) + "\n" for row in rows).encode()
            upload(job.uploads[name], keys.encrypt(job.bundle.secret, content))
            digests[name] = hashlib.sha256(content).hexdigest()
    return digests


def _row(job: Job, answer: Answer) -> dict[str, Any]:
    manifest = job.bundle.manifest
    return {
        "format": 1,
        "benchmark": manifest.name,
        "id": answer.item.key,
        "block": answer.item.block,
        "seed": job.seed,
        "perturbed": job.perturbed,
        "score": answer.grade.scores[0],
        "scores": dict(zip(manifest.metrics, answer.grade.scores, strict=True)),
        "error": answer.fault,
    }


def _raw(answer: Answer) -> dict[str, Any]:
    item = answer.item
    return {"source_id": item.id, "input": item.input, "target": item.target, "output": answer.reply.said}


def _snippet(job: Job, answer: Answer) -> str:
    item = answer.item
    rows = (item, *answer.examples, *answer.retrieved)
    texts = (
        text for row in rows for text in (row.input, *row.parts, row.target, row.id, row.tools, *row.choices)
    )
    return snippet(answer.reply.said, filter(None, texts), job.bundle.manifest)
