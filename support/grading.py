"""Manifests and graders for tests that need no bundle on disk."""

from datetime import UTC, datetime

from appliance.evalsets.item import Item
from appliance.ollama.reply import Reply
from appliance.schema.manifest import Blocks, Manifest
from appliance.tasks import task_for, task_named


def manifest_for(task, **fields):
    return Manifest(
        name="set",
        version="1",
        task=task,
        created_at=datetime(2025, 1, 1, tzinfo=UTC),
        data_classification="confidential",
        pii="unknown",
        purpose="evaluation_only",
        retention_days=None,
        allowed_roles=("eval_worker",),
        requires_approval=False,
        rows=1,
        characters=1,
        blocks=Blocks(size=1, count=1),
        content_digest="",
        file_digest="",
        metrics=task_named(task).metrics or ("acc",),
        **fields,
    )


def graded(task, reply, target, input="", choices=(), extra="", **fields):
    item = Item(input, target, choices=choices, extra=extra)
    return task_for(manifest_for(task, **fields)).grade(item, Reply(reply))
