"""Real models on tags, dialogues, tool calls, unlabelled prompts, judged pairs, and behind `runs serve`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ollama

from appliance.ollama.server import any_ollama
from appliance.ollama.starter import starter_models
from benchmarks.real import DATA, appliance, banking_v1, import_rows

SMALL, QUANTISED, MEDIUM, LARGE = "smollm2:135m", "smollm2:135m-q4", "smollm2:360m", "smollm2:1.7b"
_SOURCES = {
    QUANTISED: ("HuggingFaceTB/SmolLM2-135M-Instruct", "--quantize", "q4_K_M"),
    MEDIUM: ("HuggingFaceTB/SmolLM2-360M-Instruct",),
    LARGE: ("HuggingFaceTB/SmolLM2-1.7B-Instruct",),
}
_WITH_TOOLS = """<|im_start|>system
{{ .System }}{{ if .Tools }}You call functions. These are at hand:
<tools>[{{ range .Tools }}{{ .Function }},{{ end }}]</tools>
Reply in this form alone, with an empty list if no function fits:
<tool_call>[{"name": "function", "arguments": {"argument": "value"}}]</tool_call>{{ end }}<|im_end|>
{{ range .Messages }}{{ if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ if .ToolCalls }}<tool_call>[{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", \
"arguments": {{ .Function.Arguments }}}{{ end }}]</tool_call>{{ else }}{{ .Content }}{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""
_NAMED = ("--version", 1, "--no-approval")


def _rows(path: str) -> list[Any]:
    return [json.loads(line) for line in (DATA / path).read_text(encoding="utf-8").splitlines()]


def _run(folder: Path, **spec: object) -> Any:
    (folder / "spec.yaml").write_text(json.dumps(spec))
    return appliance("run", folder / "spec.yaml")


def nlupp(folder: Path) -> Any:
    rows = _rows("nlupp/banking.jsonl")
    import_rows("evalset", "tags", rows[::2], folder, "--target", "intents")
    import_rows("corpus", "solved", rows[1::2], folder, "--target", "intents")
    keys = {"decoding": {"constrained": True}, "change": {"retrieval": {"corpus": "solved"}}}
    return _run(folder, mode="v1", model=SMALL, benchmarks=[{"id": "tags", "limit": 40}], **keys)


def dialogues(folder: Path) -> Any:
    """Each of the first two turns is an item."""
    found = _rows("dialogues/mtbench101.jsonl")
    rows = [{"text": one["history"][:turns], "dialogue": one["id"]} for one in found for turns in (1, 2)]
    import_rows(
        "evalset", "chats", rows, folder, "--group", "dialogue", "--task", "text", "--block-size", "2"
    )
    keys = {"decoding": {"stop": [". ", "\n"]}, "change": {"prompt": {"instruction": "Be brief."}}}
    return _run(folder, mode="v1", model=SMALL, benchmarks=[{"id": "chats", "limit": 24}], **keys)


def tools(folder: Path) -> Any:
    client, files = ollama.Client(trust_env=False), DATA / "bfcl"
    client.create("smollm2:tools", from_=LARGE, template=_WITH_TOOLS)
    columns = ("--input", "question", "--tools", "function", "--id", "id", "--target", "ground_truth")
    answers = ("--join", files / "possible_answer/simple_python.json")
    appliance(
        "evalset", "import", files / "simple_python.json", "--name", "calls", *_NAMED, *columns, *answers
    )
    try:
        return _run(folder, model="smollm2:tools", benchmarks=[{"id": "calls", "limit": 10}])
    finally:
        client.delete("smollm2:tools")


def quantisations(folder: Path) -> Any:
    import_rows(
        "evalset", "prompts", [{"text": row["text"]} for row in _rows("nlupp/banking.jsonl")[:30]], folder
    )
    keys = {"decoding": {"stop": [". ", "\n"]}, "benchmarks": [{"id": "prompts"}]}
    return _run(folder, mode="compare", models=[SMALL, QUANTISED], **keys)


def judge(folder: Path, pairs: int = 100) -> Any:
    chosen = _rows("llmbar/natural.jsonl")[:pairs]
    (path := folder / "pairs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in chosen))
    return appliance("judge", "check", path, "--judge", LARGE)


def served(folder: Path) -> Any:
    """The run's own items, sent through the server."""
    banking_v1(folder)
    rows = [json.loads(line) for line in (folder / "bank.jsonl").read_text().splitlines()][::11]
    import_rows("evalset", "few", rows, folder, "--target", "category")
    keys = {"retrieval": {"corpus": "solved"}, "decoding": {"constrained": True}}
    found = _run(folder, model=SMALL, benchmarks=[{"id": "few"}], **keys)
    command = [sys.executable, "-m", "appliance", "runs", "serve", found["run_id"], "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            at = json.loads(server.stdout.readline())
            client = ollama.Client(
                at["url"], headers={"Authorization": f"Bearer {at['token']}"}, trust_env=False
            )
            said = (client.chat(at["model"], [{"role": "user", "content": row["text"]}]) for row in rows)
            right = sum(one.message.content == row["category"] for one, row in zip(said, rows, strict=True))
        finally:
            server.terminate()
    return {"reported": found["baseline"]["quality"], "served": right / len(rows), "items": len(rows)}


_CASES: dict[str, Callable[..., Any]] = {
    case.__name__: case for case in (nlupp, dialogues, tools, quantisations, judge, served)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(_CASES), default=list(_CASES))
    parser.add_argument("--pairs", type=int, default=100, help="for the judge")
    parser.add_argument("--keep", type=Path, help="a folder for the runs. Default: they are deleted")
    arguments = parser.parse_args()
    if not DATA.is_dir():
        print("Skipped: there is no public test data. Set APPLIANCE_TEST_DATA.")
        return
    with any_ollama(None) as endpoint, tempfile.TemporaryDirectory() as scratch:
        starter_models(endpoint)
        os.environ |= {"OLLAMA_HOST": endpoint, "APPLIANCE_HOME": scratch}
        for name, source in _SOURCES.items():
            appliance("models", "import", *source, "--name", name)
        for case in arguments.cases:
            (folder := (arguments.keep or Path(scratch)) / case).mkdir(parents=True, exist_ok=True)
            os.environ["APPLIANCE_HOME"], started = str(folder), time.perf_counter()
            found = _CASES[case](folder, *[arguments.pairs] * (case == "judge"))
            print(
                f"{case} ({time.perf_counter() - started:.0f} s): {found.get('headline') or found}",
                flush=True,
            )


if __name__ == "__main__":
    main()
