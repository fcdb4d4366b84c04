"""What the sandbox costs, and how the code task grades the reference solutions of HumanEval and MBPP."""

import gzip
import json
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from appliance.cli.output import show_table
from appliance.evalsets.item import Item
from appliance.governance.patches import template
from appliance.ollama.reply import Reply
from appliance.sandbox.box import require_sandbox
from appliance.sandbox.patched import PatchedExperiment
from appliance.schema.manifest import Manifest
from appliance.tasks.code import CodeTask

DATA = Path(os.environ.get("APPLIANCE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
REQUEST = {"input": "word " * 100, "system": "", "template": "{input}"}
REQUEST |= {"labels": [], "examples": [], "passages": []}


def each(times: int, action: Callable[[], object]) -> str:
    started = time.perf_counter()
    for _ in range(times):
        action()
    return f"{(time.perf_counter() - started) / times * 1000:.1f} ms"


def costs() -> Iterator[tuple[str, str]]:
    require_sandbox()
    yield "start and end a sandbox", each(20, require_sandbox)
    with PatchedExperiment(template()) as patch:
        both = lambda: (patch.build_messages(REQUEST), patch.parse_answer("reply", REQUEST))  # noqa: E731
        yield "patched item, both calls (2,000 items)", each(2000, both)
    with PatchedExperiment({"experiment.py": "def build_messages(request):\n    while True: pass"}) as patch:
        yield "item of a patch that always hangs (50 items)", each(50, lambda: patch.build_messages(REQUEST))


def references() -> Iterator[tuple[str, list[tuple[Item, str]]]]:
    with gzip.open(DATA / "humaneval" / "HumanEval.jsonl.gz", "rt") as file:
        rows = [json.loads(line) for line in file]
    items = [Item(r["prompt"], r["test"], extra=json.dumps({"entry_point": r["entry_point"]})) for r in rows]
    bodies = [(item, row["canonical_solution"]) for item, row in zip(items, rows, strict=True)]
    yield "HumanEval references, as bare bodies", bodies
    yield (
        "HumanEval references, fenced in prose",
        [(i, f"Here:\n```py\n{i.input}{b}```\nDone.") for i, b in bodies],
    )
    yield "HumanEval, every body `return None`", [(item, "    return None") for item in items]

    rows = [json.loads(line) for line in (DATA / "mbpp" / "test.jsonl").read_text().splitlines()]
    setups = [json.dumps({"setup": row["test_setup_code"]}) for row in rows]
    items = [Item(r["text"], "\n".join(r["test_list"]), extra=s) for r, s in zip(rows, setups, strict=True)]
    yield "MBPP references", [(item, row["code"]) for item, row in zip(items, rows, strict=True)]


def grades() -> Iterator[tuple[str, str]]:
    grader = CodeTask(Manifest.model_construct(task="code", metrics=("pass_at_1",)))
    for name, cases in references() if DATA.is_dir() else ():
        started = time.perf_counter()
        passed = sum(grader.grade(item, Reply(text=text)).scores[0] for item, text in cases)
        pace = (time.perf_counter() - started) / len(cases) * 1000
        yield name, f"{passed:.0f} of {len(cases)} pass, {pace:.0f} ms each"


if __name__ == "__main__":
    show_table(("measure", "result"), [*costs(), *grades()], empty="")
