"""How long a whole `appliance run` takes, beside a client loop and other tools on the same requests."""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from appliance.ollama.server import any_ollama
from appliance.ollama.starter import starter_models
from benchmarks.peers.evaluators import EVALUATORS, QUIET, Work
from support.scripted import Scripted, question

_TICKETS = Path(__file__).parent.parent / "examples" / "demo" / "tickets.csv"
APPLIANCE = str(Path(sys.executable).with_name("appliance"))
_SEEDS = count()
"""Each run of the appliance has another, so that its cache is of no use."""


class _Recorder(Scripted):
    """It also takes the OpenAI route, which lm-eval and Inspect use."""

    def answer(self, path: str, request: dict[str, Any]) -> object:
        if path != "/v1/chat/completions":
            return super().answer(path, request)
        self.chats.append(request)
        choice = {"index": 0, "message": {"role": "assistant", "content": "none"}, "finish_reason": "stop"}
        return {"id": "0", "object": "chat.completion", "created": 0, "model": "", "choices": [choice]}


def timed(folder: Path, command: Sequence[object]) -> float:
    homes = {"APPLIANCE_HOME": str(folder / "home"), "HF_HOME": str(folder / "hub")}
    started = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), cwd=folder, capture_output=True, env=os.environ | QUIET | homes
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{(done.stdout + done.stderr).decode()[-3000:]}")
    return time.perf_counter() - started


def appliance(folder: Path, endpoint: str, model: str) -> float:
    spec = {"model": f"ollama://{model}@{endpoint}", "benchmarks": [{"id": "items"}], "seeds": [next(_SEEDS)]}
    (folder / "spec.yaml").write_text(json.dumps(spec | {"decoding": {"max_tokens": 6}}))
    return timed(folder, [APPLIANCE, "run", "spec.yaml"])


def prepared(folder: Path, endpoint: str, model: str, items: int) -> Work:
    """Imports the items, and records the requests that the appliance sends for them."""
    with _TICKETS.open(encoding="utf-8") as file:
        tickets = list(csv.DictReader(file))
    rows = {
        f"#{n} {t['text'][:80]}".strip(): t["intent"]
        for n in range(items)
        for t in [tickets[n % len(tickets)]]
    }
    with (folder / "items.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "intent"), *rows.items()])
    flags = ("--name", "items", "--version", 1, "--input", "text", "--target", "intent", "--no-approval")
    timed(folder, [APPLIANCE, "evalset", "import", "items.csv", *flags])
    with Scripted(models=[model]) as recorder:
        appliance(folder, recorder.url, model)
    return Work(folder, endpoint, recorder.chats, [rows[question(chat)] for chat in recorder.chats])


def check(tool: str, work: Work) -> None:
    """That a tool sends the same messages. This also fills its caches of compiled code."""
    with _Recorder(models=[work.model]) as recorder:
        timed(work.folder, EVALUATORS[tool](work._replace(endpoint=recorder.url), 1))
    sent, wanted = (
        sorted(json.dumps(c["messages"], sort_keys=True) for c in chats)
        for chats in (recorder.chats, work.requests)
    )
    if sent != wanted:
        sys.exit(f"{tool} sent {len(sent)} requests such as {sent[:1]}, in place of {wanted[:1]}.")


def compare(work: Work, tools: Sequence[str], in_flight: Sequence[int], repeats: int) -> None:
    def peer(tool: str, flight: int) -> float:
        return timed(work.folder, EVALUATORS[tool](work, flight))

    runners: dict[str, Callable[[], float]] = {"appliance": partial(appliance, *work[:2], work.model)}
    timed(work.folder, EVALUATORS["loop"](work._replace(requests=work.requests[:3]), 1))
    for tool in tools:
        check(tool, work)
        best = min(in_flight, key=partial(peer, tool)) if len(in_flight) > 1 else in_flight[0]
        runners[f"{tool}, {best} in flight"] = partial(peer, tool, best)
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    # The order alternates, so that a machine whose speed drifts favours none.
    for repeat in range(repeats):
        for name in list(runners)[:: -1 if repeat % 2 else 1]:
            seconds[name].append(runners[name]())
    for name, taken in seconds.items():
        ratios = np.log(np.divide(taken, seconds["appliance"]))
        half = stats.t.ppf(0.975, repeats - 1) * stats.sem(ratios)
        ratio = "{:.2f} ({:.2f} to {:.2f})".format(*np.exp(ratios.mean() + np.array([0, -half, half])))
        each = ", ".join(f"{one:.1f}" for one in taken)
        print(f"{len(work.requests):5} items  {name:24} {each} s  {ratio} times ours", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--endpoint", help="default: the local Ollama, or one that is started")
    parser.add_argument("--model", help="default: the demo's")
    parser.add_argument("--tools", nargs="+", choices=list(EVALUATORS), default=list(EVALUATORS))
    parser.add_argument("--items", type=int, nargs="+", default=[120])
    parser.add_argument(
        "--in-flight", type=int, nargs="+", default=[1, 2, 4], help="each tool keeps its best"
    )
    parser.add_argument("--repeats", type=int, default=6)
    arguments = parser.parse_args()
    with any_ollama(arguments.endpoint) as endpoint, tempfile.TemporaryDirectory() as scratch:
        helps = [timed(Path(scratch), [APPLIANCE, "--help"]) for _ in range(9)]
        print(f"appliance --help: {statistics.median(helps):.2f} s")
        model = arguments.model or starter_models(endpoint)[0]
        for items in arguments.items:
            (folder := Path(scratch, str(items))).mkdir()
            work = prepared(folder, endpoint, model, items)
            compare(work, arguments.tools, arguments.in_flight, arguments.repeats)


if __name__ == "__main__":
    main()
