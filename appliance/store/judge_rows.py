"""Each judge's latest check."""

from appliance.schema.judge_check import JudgeCheck
from appliance.store import memo_rows
from appliance.store.store import Store
from appliance.store.versioned import read


def keep(store: Store, check: JudgeCheck) -> None:
    memo_rows.replace(store, f"judge/{check.digest}", check.model_dump_json())


def latest(store: Store, digest: str) -> JudgeCheck | None:
    kept = memo_rows.recall(store, f"judge/{digest}")
    return read(JudgeCheck, kept, "The judge's check") if kept else None
