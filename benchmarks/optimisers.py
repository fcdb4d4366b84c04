"""Held-out accuracy at equal requests on real Ollama: the appliance's search beside Optuna's and GEPA's."""

import argparse
import csv
import json
import os
import random
import statistics
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import httpx
import ollama

from appliance.accounts.local_user import local_person
from appliance.ollama.server import any_ollama
from appliance.ollama.starter import starter_models
from appliance.runs.execute.jobs import Series
from appliance.runs.plan.budget import problem
from appliance.schema.base import digest
from appliance.schema.candidate import Candidate
from appliance.schema.plan import Plan
from appliance.search.changes import differences
from appliance.store import run_rows
from appliance.store.store import Store
from appliance.worker.answering import Answer
from appliance.worker.grading import arms
from appliance.worker.worker import Worker
from benchmarks.peers import optimisers
from benchmarks.real import DATA, appliance, import_rows
from support.plans import plan_file
from support.scripted import Scripted

_STARTS = ("plain", "retrieval", "wording")
"""From `wording`, output is held to the labels, and only the prompt may change."""
_SEARCH_ITEMS, _TEST_PER_INTENT, _CORPUS_PER_INTENT = 200, 4, 12


class Counter(Scripted):
    """Relays to Ollama and counts chats. A request that it has seen is counted, and answered from memory."""

    def __init__(self, upstream: str) -> None:
        super().__init__()
        self.sent, self._upstream = 0, httpx.Client(base_url=upstream, timeout=900, trust_env=False)
        self._seen: dict[str, tuple[int, bytes]] = {}

    def answer(self, path: str, request: dict[str, Any]) -> object:
        self.sent += path == "/api/chat"
        if (key := digest([path, request])) not in self._seen:
            reply = self._upstream.request("POST" if request else "GET", path, json=request or None)
            self._seen[key] = reply.status_code, reply.content
        return self._seen[key]


def imported(folder: Path, seeds: int) -> None:
    """Every third intent of Banking77. The corpus and the test items come from its training split."""
    train, test = (_rows(split) for split in ("train", "test"))
    intents = sorted({row["category"] for row in test})[::3]
    own = [[row for row in train if row["category"] == intent] for intent in intents]
    own = [random.Random(0).sample(rows, _CORPUS_PER_INTENT + _TEST_PER_INTENT) for rows in own]
    flags = ("--target", "category", "--classification", "public")
    import_rows("corpus", "solved", [row for rows in own for row in rows[_TEST_PER_INTENT:]], folder, *flags)
    import_rows("evalset", "test", [row for rows in own for row in rows[:_TEST_PER_INTENT]], folder, *flags)
    (folder / "classes.yaml").write_text(json.dumps({"classes": intents}))
    for seed in range(seeds):
        rows = random.Random(seed).sample([row for row in test if row["category"] in intents], _SEARCH_ITEMS)
        import_rows(
            "evalset", f"search{seed}", rows, folder, *flags, "--manifest", str(folder / "classes.yaml")
        )


def _rows(split: str) -> list[dict[str, str]]:
    with (DATA / "banking77" / f"{split}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


class Contest:
    def __init__(self, folder: Path, relay: Counter, model: str, embedder: str, requests: int) -> None:
        self._folder, self._relay, self._writer, self._requests = folder, relay, model, requests
        self._retrieval = {"retrieval": {"corpus": "solved", "embedding_model": embedder}}
        self._model, self._store, self._worker = relay.uri(model), Store(), Worker()

    def chosen(self, method: str, start: str, seed: int) -> Candidate:
        search = self._retrieval | {"holdout": 0, "seed": seed, "priors": False}
        spec = {"mode": "v2", "search": search, "resources": {"max_requests": self._requests}}
        spec |= self._retrieval if start == "retrieval" else {}
        if start == "wording":
            search |= {"expanders": ["prompt_tweak"], "retrieval": None, "learn_from": "solved"}
        spec["decoding"] = {"constrained": True} if start == "wording" else {"max_tokens": 24}
        plan, self._relay.sent = self._plan(f"search{seed}", spec), 0
        if method == "start":
            return plan.baseline
        if method == "appliance":
            results = run_rows.find(
                self._store, appliance("run", self._folder / "spec.yaml")["run_id"]
            ).results
            return (results.best or results.baseline).candidate
        (manifest,) = plan.evalsets.values()
        bench = optimisers.Bench(
            problem=problem(plan),
            system=manifest.prompt.system.replace("{labels}", ", ".join(manifest.classes)),
            items=manifest.blocks.count,
            answers=lambda candidate, blocks: self._answers(plan, candidate, blocks),
            reflect=lambda prompt: self._reflect(prompt, seed),
            left=lambda: self._requests - self._relay.sent,
        )
        choose: Callable[[optimisers.Bench, int], Candidate] = getattr(optimisers, method)
        return choose(bench, seed)

    def accuracy(self, candidate: Candidate) -> float:
        plan = self._plan("test", self._retrieval)
        answers = self._answers(plan, candidate, range(plan.evalsets["test"].blocks.count))
        return statistics.fmean(answer.grade.scores[0] for answer in answers)

    def _plan(self, benchmark: str, keys: dict[str, Any]) -> Plan:
        path = self._folder / "spec.yaml"
        path.write_text(json.dumps({"model": self._model, "benchmarks": [{"id": benchmark}]} | keys))
        return plan_file(self._store, local_person(self._store), path)

    def _answers(self, plan: Plan, candidate: Candidate, blocks: Sequence[int]) -> list[Answer]:
        series = Series(plan, "", candidate, next(iter(plan.evalsets)), 0, False)
        job = series.job(self._store, tuple(sorted(set(blocks))), self._relay.url, None)
        answers = self._worker.with_bench(job, arms)[0].answers
        by_block = {answer.item.block: answer for answer in answers}
        return [by_block[block] for block in blocks]

    def _reflect(self, prompt: str, seed: int) -> str:
        options = {"num_predict": 256, "num_ctx": 4096, "temperature": 0.7, "seed": seed + self._relay.sent}
        client = ollama.Client(self._relay.url, trust_env=False)
        return client.chat(
            self._writer, [{"role": "user", "content": prompt}], options=options
        ).message.content


def main() -> None:
    methods = ["start", "appliance", "optuna", "gepa"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--endpoint", help="default: the local Ollama, or one that is started")
    parser.add_argument("--model", help="default: the demo's")
    parser.add_argument("--embedder", help="default: the demo's")
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--starts", nargs="+", choices=_STARTS, default=_STARTS)
    parser.add_argument("--requests", type=int, default=150)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    if not DATA.is_dir():
        print("Skipped: there is no public test data. Set APPLIANCE_TEST_DATA.")
        return
    with any_ollama(arguments.endpoint) as endpoint, tempfile.TemporaryDirectory() as scratch:
        model, embedder = starter_models(endpoint)
        folder, relay = Path(scratch), Counter(endpoint)
        os.environ["APPLIANCE_HOME"] = scratch
        imported(folder, arguments.seeds)
        contest = Contest(
            folder, relay, arguments.model or model, arguments.embedder or embedder, arguments.requests
        )
        for start in arguments.starts:
            scores: dict[str, list[float]] = {method: [] for method in arguments.methods}
            for seed in range(arguments.seeds):
                for method, found in scores.items():
                    baseline, chosen = (
                        contest.chosen("start", start, seed),
                        contest.chosen(method, start, seed),
                    )
                    sent, changes = relay.sent, "; ".join(differences(baseline, chosen))
                    found.append(contest.accuracy(chosen))
                    print(
                        f"  {start}, seed {seed}, {method}: {found[-1]:.1%}, {sent} chats. {changes}",
                        flush=True,
                    )
            for method, found in scores.items():
                print(
                    f"{start}, {method}: {statistics.fmean(found):.1%} ({min(found):.1%} to {max(found):.1%})"
                )


if __name__ == "__main__":
    main()
