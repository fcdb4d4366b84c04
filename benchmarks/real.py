"""Whole runs on real Ollama and public data: Banking77, XQuAD, ARC-Challenge and GSM8K."""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from appliance.ollama.server import any_ollama
from appliance.ollama.starter import starter_models

DATA = Path(os.environ.get("APPLIANCE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")).absolute()

Spec = dict[str, Any]


def appliance(*arguments: object) -> Any:
    command = [sys.executable, "-m", "appliance", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def import_rows(kind: str, name: str, rows: list[dict[str, str]], folder: Path, *flags: str) -> None:
    path = folder / f"{name}.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    appliance(
        kind, "import", path, "--name", name, "--version", 1, "--input", "text", "--no-approval", *flags
    )


def _banking(folder: Path) -> Spec:
    """Every seventh intent, which makes 11, with every third of their training rows as the corpus."""
    for kind, name, split, step in (("evalset", "bank", "test", 1), ("corpus", "solved", "train", 3)):
        with (DATA / "banking77" / f"{split}.csv").open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        intents = sorted({row["category"] for row in rows})[3::7]
        import_rows(
            kind, name, [r for r in rows if r["category"] in intents][::step], folder, "--target", "category"
        )
    # With no cap, one reply of this model can run on for minutes.
    return {"search": {"retrieval": {"corpus": "solved"}}, "decoding": {"max_tokens": 24}}


def banking_v1(folder: Path) -> Spec:
    return _banking(folder) | {"mode": "v1", "benchmarks": [{"id": "bank", "limit": 60}]}


def no_penalty(folder: Path) -> Spec:
    spec = banking_v1(folder)
    return spec | {"decoding": spec["decoding"] | {"repeat_penalty": 1}}


def banking_v2(folder: Path) -> Spec:
    return _banking(folder) | {
        "mode": "v2",
        "benchmarks": [{"id": "bank"}],
        "resources": {"max_requests": 400},
    }


def xquad(folder: Path) -> Spec:
    """The first eight articles, each as one document."""
    articles = json.loads((DATA / "xquad" / "xquad.en.json").read_text(encoding="utf-8"))["data"][:8]
    documents = [{"text": "\n\n".join(p["context"] for p in article["paragraphs"])} for article in articles]
    asked = [qa for article in articles for paragraph in article["paragraphs"] for qa in paragraph["qas"]]
    questions = [{"text": qa["question"], "answer": qa["answers"][0]["text"]} for qa in asked]
    import_rows("corpus", "articles", documents, folder)
    import_rows("evalset", "xquad", questions, folder, "--target", "answer", "--task", "qa")
    return {
        "mode": "v2",
        "benchmarks": [{"id": "xquad"}],
        "prompt": {"system": "", "template": "{context}\n\nAnswer in a few words. {input}"},
        "decoding": {"max_tokens": 48, "stop": ["\n", ". "]},
        "retrieval": {"corpus": "articles", "top_k": 1, "chunk_size": 512},
        "search": {"expanders": ["chunk_size"]},
        "resources": {"max_requests": 450},
    }


def public(folder: Path) -> Spec:
    gsm8k = {split: str(DATA / "gsm8k" / f"{split}.jsonl") for split in ("train", "test")}
    arc = str(DATA / "arc_challenge" / "test.jsonl")
    return {
        "decoding": {"max_tokens": 256},
        "benchmarks": [
            {"id": "arc_challenge", "source": "public", "data_files": arc, "limit": 40},
            {"id": "gsm8k", "source": "public", "data_files": gsm8k, "limit": 8, "num_fewshot": 2},
        ],
    }


_CASES: dict[str, Callable[[Path], Spec]] = {
    c.__name__: c for c in (banking_v1, no_penalty, banking_v2, xquad, public)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(_CASES), default=list(_CASES))
    parser.add_argument("--endpoint", help="default: the local Ollama, or one that is started")
    parser.add_argument("--keep", type=Path, help="a folder for the runs. Default: they are deleted")
    arguments = parser.parse_args()
    if not DATA.is_dir():
        print("Skipped: there is no public test data. Set APPLIANCE_TEST_DATA.")
        return
    with any_ollama(arguments.endpoint) as endpoint, tempfile.TemporaryDirectory() as scratch:
        model, _ = starter_models(endpoint)
        for case in arguments.cases:
            folder = (arguments.keep or Path(scratch)) / case
            folder.mkdir(parents=True, exist_ok=True)
            os.environ["APPLIANCE_HOME"] = str(folder)
            spec = {"model": f"ollama://{model}@{endpoint}"} | _CASES[case](folder)
            (folder / "spec.yaml").write_text(json.dumps(spec))
            started = time.perf_counter()
            summary = appliance("run", folder / "spec.yaml")
            cost = f"{summary['requests']} requests, {time.perf_counter() - started:.0f} s"
            print(f"{case} ({cost}): {summary['headline']}", flush=True)


if __name__ == "__main__":
    main()
