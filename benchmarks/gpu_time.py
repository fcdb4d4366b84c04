"""Where a GPU's time goes: its slots, loading models, stopping early, embedding a corpus, and serving."""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import httpx

from support.scripted import Scripted, chance
from support.simulations.loads import searches
from support.simulations.stopping import trials
from support.slotted import Slotted
from support.terminal import LABELS, number_of, tickets


class Home:
    def __init__(self, folder: Path) -> None:
        self._folder, self._variables = folder, os.environ | {"APPLIANCE_HOME": str(folder / "home")}

    def command(self, *arguments: object) -> Any:
        done = subprocess.run(
            [sys.executable, "-m", "appliance", *map(str, arguments), "--json"],
            env=self._variables,
            capture_output=True,
            check=True,
        )
        return json.loads(done.stdout)

    @contextmanager
    def serving(self, run_id: str) -> Iterator[Any]:
        command = [sys.executable, "-m", "appliance", "runs", "serve", run_id, "--port", "0", "--json"]
        with subprocess.Popen(command, env=self._variables, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout
                yield json.loads(server.stdout.readline())
            finally:
                server.terminate()

    def load(self, kind: str, name: str, count: int, first: int = 0) -> None:
        with (path := self._folder / "rows.csv").open("w", newline="") as file:
            csv.writer(file).writerows(
                [("text", "label"), *((r["text"], r["label"]) for r in tickets(count, first))]
            )
        flags = ("--name", name, "--version", 1, "--input", "text", "--target", "label", "--no-approval")
        self.command(kind, "import", path, *flags)

    def run(self, name: str, **keys: object) -> Any:
        (path := self._folder / "spec.yaml").write_text(json.dumps({"benchmarks": [{"id": name}]} | keys))
        return self.command("run", path)


def model(request: dict[str, Any]) -> str:
    """Right on 55% to 80% of the tickets, by its name."""
    number, share = number_of(request), 0.55 + 0.25 * chance(request["model"])
    return LABELS[(number + (chance(number, request["model"]) >= share)) % 3]


def slots(home: Home) -> Iterator[str]:
    home.load("evalset", "slots", 2000)
    for count in (4, 8):
        with Slotted(model, [f"m{count}"], count, 0.02 * count) as server:
            home.run("slots", model=server.uri(f"m{count}"))
            yield f"{count} slots: {server.use:.1%} in use, and at most {server.most} requests in flight"


def loads(home: Home) -> Iterator[str]:
    home.load("evalset", "loads", 500)
    for count, tweaks in ((5, False), (5, True), (50, False)):
        names = [f"m{count}-{tweaks}-{number}" for number in range(count)]
        with Slotted(
            lambda r: model(r) if "format" not in r or r["format"].get("enum") else "{}", names, 4, 0
        ) as server:
            search = {} if tweaks else {"expanders": []}
            home.run("loads", mode="v2", model=server.uri(names[0]), models=names[1:], search=search)
        simulated = searches(count, tweaks, 500, 100 if count < 10 else 20)
        yield f"{'search' if tweaks else 'race'} of {count}: {server.loads} loads; simulated {simulated}"


def stopping(home: Home) -> Iterator[str]:
    for items, gain, related in (
        (5000, 0.1, 1),
        (2000, 0, 1),
        (2000, 0.02, 1),
        (2000, 0.03, 1),
        (1200, 0.04, 1),
        (4000, 0, 5),
    ):
        yield f"{items} items in groups of {related}, gain {gain}: {trials(items, gain, 1000, related)}"


def vectors(home: Home) -> Iterator[str]:
    home.load("corpus", "solved", 20_000, first=10_000)
    with Scripted(model) as server:
        for name in ("first", "second"):
            home.load("evalset", name, 20, first=len(name) * 100)
            server.embeds.clear()
            home.run(name, model=server.uri(), retrieval={"corpus": "solved", "embedding_model": "embedder"})
            yield f"{name} run: {sum(len(request['input']) for request in server.embeds):,} texts embedded"


def endpoints(home: Home) -> Iterator[str]:
    home.load("evalset", "endpoints", 1500)
    seconds = []
    for count in (1, 3):
        with ExitStack() as stack:
            servers = [stack.enter_context(Slotted(model, [f"e{count}"], 1, 0.03)) for _ in range(count)]
            home.run("endpoints", model=servers[0].uri(f"e{count}"), endpoints=[one.url for one in servers])
        spans = [span for server in servers for span in server.spans]
        seconds.append(max(end for _, end in spans) - min(start for start, _ in spans))
    yield f"3 endpoints: {seconds[0] / seconds[1]:.2f} times one, from the first request to the last"


def serving(home: Home) -> Iterator[str]:
    home.load("evalset", "serving", 5)
    with Scripted(model) as server, home.serving(home.run("serving", model=server.uri())["run_id"]) as at:
        body = {"messages": [{"role": "user", "content": "ticket 1"}], "stream": False}
        took: dict[str, list[float]] = {}
        with httpx.Client(headers={"Authorization": f"Bearer {at['token']}"}, trust_env=False) as client:
            for url, name in [(server.url, "small"), (at["url"], at["model"])] * 500:
                began = time.perf_counter()
                client.post(f"{url}/api/chat", json=body | {"model": name}).raise_for_status()
                took.setdefault(url, []).append(1000 * (time.perf_counter() - began))
    direct, served = map(median, took.values())
    yield f"a request takes {direct:.2f} ms directly, and {served:.2f} ms through runs serve"


STUDIES: Sequence[Callable[[Home], Iterator[str]]] = (slots, loads, stopping, vectors, endpoints, serving)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"of {', '.join(one.__name__ for one in STUDIES)}")
    wanted = parser.parse_args().studies
    with tempfile.TemporaryDirectory() as folder:
        for study in (study for study in STUDIES if not wanted or study.__name__ in wanted):
            for line in study(Home(Path(folder))):
                print(line, flush=True)


if __name__ == "__main__":
    main()
