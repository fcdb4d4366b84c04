"""Routing under load on real Ollama, on generated arithmetic. Run it on one core, as with `taskset -c 1`."""

import argparse
import hashlib
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import ollama

from appliance.evalsets import catalog
from appliance.ollama.library import held_model
from appliance.ollama.loader import import_model
from appliance.ollama.server import own_ollama
from appliance.store.store import Store
from benchmarks.real import appliance, import_rows

_SOURCES = {
    "smollm2:135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm2:360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "smollm2:1.7b": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "all-minilm": "sentence-transformers/all-MiniLM-L6-v2",
}
_STEPS = ("train", "simulate", "live", "serve", "mixed")


def sums(count: int, digits: tuple[int, ...]) -> list[dict[str, str]]:
    """Distinct sums, differences, products and quotients. A factor or divisor has one digit."""
    draw, found = random.Random(0), dict[str, int]()
    while len(found) < count:
        size, small = draw.choice(digits), draw.randint(2, 9)
        a, b, c = (draw.randrange(10 ** (n - 1), 10**n) for n in (size, size, max(size - 1, 1)))
        text, answer = draw.choice(
            [
                (f"{a} + {b}", a + b),
                (f"{a + b} - {b}", a),
                (f"{c} times {small}", c * small),
                (f"{c * small} divided by {small}", c),
            ]
        )
        found[f"What is {text}?"] = answer
    return [{"text": text, "answer": str(answer)} for text, answer in found.items()]


def _one_thread(endpoint: str, name: str) -> str:
    if not held_model(endpoint, name):
        import_model(endpoint, _SOURCES[name], name)
    copy = f"{name.replace(':', '-')}-t1"
    ollama.Client(endpoint, trust_env=False).create(copy, from_=name, parameters={"num_thread": 1})
    return copy


def _import(folder: Path, name: str, rows: list[dict[str, str]], purpose: str) -> None:
    if not catalog.exists(bundles := Store().bundles, name, "1"):
        # The set's key decides which items are held out.
        catalog.key(bundles, name, hashlib.sha256(name.encode()).digest())
        flags = ("--target", "answer", "--task", "number", "--classification", "public")
        import_rows("evalset", name, rows, folder, *flags, "--purpose", purpose)


def _train(folder: Path, endpoint: str, name: str, models: tuple[str, ...], **keys: Any) -> None:
    """With no grace, no policy spends time on an answer that can no longer count."""
    spec = {
        "name": name,
        "models": [f"ollama://{_one_thread(endpoint, model)}@{endpoint}" for model in models],
        "embedding_model": _one_thread(endpoint, "all-minilm"),
        "benchmark": "sums",
        "holdout": 0.4,
        "prompt": {"system": "", "template": "{input}"},
        "decoding": {"max_tokens": 48, "num_ctx": 512, "temperature": 0, "repeat_penalty": 1},
        "strategies": ["flash"],
        "topologies": ["chain_of_thought"],
        "budget": {"low": 1, "high": 15},
        "grace": 0,
    }
    (folder / f"{name}.yaml").write_text(json.dumps(spec | keys))
    _route("train", folder / f"{name}.yaml")


def _route(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "appliance", "route", *map(str, arguments)], check=True)


def _simulate() -> None:
    points = appliance("route", "sweep", "sums", "--evalset", "further", "--seeds", 8)["points"]
    for rate in sorted({point["rate"] for point in points}):
        here = {point["policy"]: point for point in points if point["rate"] == rate}
        shares = {name: point["figures"]["right_on_time"] for name, point in here.items()}
        best = max(("fixed", "least_queue", "task_only"), key=lambda name: shares[name]["estimate"])
        print(f"{rate:g}/s: " + ", ".join(f"{name} {_points(share)}" for name, share in shares.items()))
        for name in dict.fromkeys((best, "task_only")):
            print(
                f"  lead over {name}: {_points(here[name]['router_lead'])}  {here[name]['setting']}",
                flush=True,
            )


def _serve() -> None:
    """The stock client, with deadlines that only the small model, and then no model, can meet."""
    command = [sys.executable, "-m", "appliance", "route", "serve", "sums", "--port", "0", "--no-token"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            print(said := server.stderr.readline().strip())
            client = ollama.Client(re.findall(r"http://[\d.:]+", said)[0], trust_env=False)
            print([model.model for model in client.list().models], client.show("sums").modelinfo)
            messages = [{"role": "user", "content": "What is 131 - 58?"}]
            print([part.message.content for part in client.chat("sums", messages, stream=True)])
            for deadline in (10, 1, 0.1):
                try:
                    reply = client.chat("sums", messages, options={"deadline": deadline})
                    took = (reply.total_duration or 0) / 1e9
                    print(f"deadline {deadline} s: {reply.message.content!r} in {took:.2f} s", flush=True)
                except ollama.ResponseError as error:
                    print(f"deadline {deadline} s: {error}", flush=True)
        finally:
            server.terminate()


def _points(interval: dict[str, float]) -> str:
    return "{:.1f} ({:.1f} to {:.1f})".format(*(100 * interval[key] for key in ("estimate", "low", "high")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", nargs="+", choices=_STEPS, default=_STEPS)
    parser.add_argument(
        "--port", type=int, default=11510, help="of its own Ollama. Measurements are kept by it"
    )
    parser.add_argument("--keep", type=Path, help="a folder for the measurements. Default: they are deleted")
    arguments = parser.parse_args()
    with own_ollama(arguments.port) as endpoint, tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        os.environ["APPLIANCE_HOME"] = str(folder / "home")
        rows = sums(400, (1, 2))
        _import(folder, "sums", rows[:300], "training")
        _import(folder, "further", rows[300:], "evaluation_only")
        if "train" in arguments.steps:
            _train(folder, endpoint, "sums", ("smollm2:135m", "smollm2:1.7b"))
        if "simulate" in arguments.steps:
            _simulate()
        if "live" in arguments.steps:
            listed = appliance("route", "list")
            path = [router["checkpoint"] for router in listed if router["name"] == "sums"][-1]
            rates = json.loads(Path(path).read_text())["rates"]
            load = ("--rates", ",".join(map(str, rates[2:])), "--seconds", 300)
            _route("sweep", "sums", "--evalset", "further", "--live", *load, "--policies", "router,fixed")
        if "serve" in arguments.steps:
            _serve()
        if "mixed" in arguments.steps:
            # Ollama keeps three models, and need not evict the one that is no longer used.
            ollama.Client(endpoint, trust_env=False).generate("smollm2-1.7b-t1", keep_alive=0)
            keys = {
                "benchmark": {"id": "sums", "limit": 55},
                "topologies": ["chain_of_thought", "parallel_verification"],
                "training": {"rounds": 20},
            }
            _train(folder, endpoint, "turns", ("smollm2:135m", "smollm2:360m"), **keys)
            load = ("--rates", 1, "--seconds", 15, "--policies", "router", "--mixed", 44)
            _route("sweep", "turns", "--live", *load)


if __name__ == "__main__":
    main()
