"""The comparisons that have had a verdict. Those of the runs so far count too."""

import json
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op

from appliance.schema.base import digest

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    tries = op.create_table(
        "tries",
        *(sa.Column(name, sa.Text, nullable=False) for name in ("comparison", "run_id", "body")),
        sa.Column("number", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("comparison"),
    )
    rows = {}
    for run_id, text in op.get_bind().execute(
        sa.text("SELECT id, results FROM runs WHERE results IS NOT NULL")
    ):
        # One damaged record must not keep the store from opening.
        with suppress(ValueError, LookupError, TypeError):
            results = json.loads(text)
            if results["comparison"] and not results["replication"]:
                spans = _spans(results)
                key = digest([results["baseline"]["candidate"], results["best"]["candidate"], spans])
                body = json.dumps({"format": 1, "spans": spans})
                rows[key] = {"comparison": key, "run_id": run_id, "body": body, "number": 1}
    op.bulk_insert(tries, list(rows.values()))


def _spans(results: dict[str, Any]) -> dict[str, list[tuple[int, int]]]:
    versions = {use["name"]: use["version"] for use in results["datasets"]}
    return {
        f"{part['id']}/{versions[part['id']]}": [
            (count - part["back"], count) if part["back"] else (0, part["front"])
        ]
        for part in results["exam"]["parts"]
        for count in [part["blocks"]["count"]]
        if part["weight"]
    }
