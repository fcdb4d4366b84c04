"""A user at a terminal, with made-up tickets and a scripted Ollama that knows their labels."""

import csv
import hashlib
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from appliance.accounts.local_user import local_person
from appliance.evalsets import catalog
from appliance.evalsets.request import Layout, Request, Settings
from appliance.registry.datasets import import_bundle
from appliance.system.files import write_whole
from support.scripted import Scripted, chance, question

LABELS = ("billing", "delivery", "refund")
_TOPICS = ("invoice charge", "parcel courier", "money back")


def tickets(count, first=0):
    return [
        {
            "id": f"T{n}",
            "text": f"ticket {n} about {_TOPICS[n % 3]}",
            "label": LABELS[n % 3],
            "team": "ab"[n % 2],
        }
        for n in range(first, first + count)
    ]


def number_of(request):
    return int(re.findall(r"ticket\W*(\d+)", question(request), re.I)[-1])


def knows(accuracy):
    """A script that is right on the given share of tickets. `accuracy` is by model or request."""

    def script(request):
        if "Instruction:" in question(request):
            return json.dumps(
                {"prompt": f"Take {request['options']['seed']}. {question(request).splitlines()[-1]}"}
            )
        number = int(re.findall(r"\d+", f"0 {question(request)}")[-1])
        share = accuracy(request) if callable(accuracy) else accuracy[request["model"]]
        return LABELS[(number + (chance(number) >= share)) % 3]

    return script


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def pin_order(store, name):
    """A set's key is random and decides which items are held out, so a verdict would be a matter of luck."""
    catalog.key(store.bundles, name, hashlib.sha256(name.encode()).digest())


def pin_site_order(store):
    """As `pin_order`, for every set that has no key of its own yet."""
    with catalog.writing(store.bundles):
        if not (path := store.bundles / catalog.KEY_FILE).exists():
            write_whole(path, bytes(range(catalog.KEY_BYTES)), 0o400)


class Desk:
    def __init__(self, appliance, store, ollama, folder):
        self._command, self.store, self.ollama, self.folder = appliance, store, ollama, folder

    def appliance(self, *arguments, **options):
        if arguments[1:2] == ("import",):
            pin_site_order(self.store)
        return self._command(*arguments, **options)

    def csv(self, name, rows):
        path = self.folder / f"{name}.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return path

    def evalset(self, name="tickets", rows=None, kind="evalset", **settings):
        rows = rows or tickets(60)
        columns = {"input": "text", "target": "label", "id": "id", "segment": "team"}
        layout = {key: column for key, column in columns.items() if column in rows[0]}
        defaults = {"name": name, "version": "1", "requires_approval": False}
        if kind == "evalset":
            defaults["task"] = "label"
        else:
            layout.pop("segment", None)
        pin_order(self.store, (defaults | settings)["name"])
        path = self.csv(name, rows)
        request = Request(
            path=path, kind=kind, layout=Layout(**layout), settings=Settings(**defaults | settings)
        )
        import_bundle(self.store, local_person(self.store), request)
        path.unlink()

    def corpus(self, name="solved", rows=None, **settings):
        self.evalset(name, rows or tickets(30, first=9000), kind="corpus", **settings)

    def spec(self, **keys):
        spec = {"model": self.ollama.uri(), "benchmarks": [{"id": "tickets", "source": "internal"}]} | keys
        path = self.folder / "spec.yaml"
        path.write_text(yaml.safe_dump(spec))
        return path

    def route_spec(self, **keys):
        usual = {
            "name": "triage",
            "models": [self.ollama.uri("small"), "large"],
            "embedding_model": "embedder",
            "benchmark": "tickets",
            "strategies": ["flash"],
            "topologies": ["chain_of_thought"],
            "training": {"rounds": 2, "requests": 20},
        }
        (path := self.folder / "route.yaml").write_text(yaml.safe_dump(usual | keys))
        return path

    def run(self, *flags, code=0, **keys):
        """The summary of `appliance run`, or its message where it was refused."""
        done = self.appliance("run", self.spec(**keys), "--json", *flags, code=code)
        return done.stderr if code == 2 else json.loads(done.stdout)

    def json(self, *arguments, code=0):
        return json.loads(self.appliance(*arguments, "--json", code=code).stdout)

    def start(self, *arguments):
        command = [sys.executable, "-m", "appliance", *map(str, arguments), "--json"]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, cwd=self.folder)

    def metrics(self, summary):
        return json.loads((Path(summary["artifacts"]) / "metrics.json").read_text())

    def samples(self, summary):
        lines = (Path(summary["artifacts"]) / "per_sample.jsonl").read_text().splitlines()
        return list(map(json.loads, lines))

    def policy(self, **keys):
        (self.store.root / "policy.yaml").write_text(yaml.safe_dump(keys))


@pytest.fixture
def scripted():
    with Scripted(knows({"small": 0.5, "large": 0.95})) as server:
        yield server


@pytest.fixture
def desk(appliance, store, scripted, tmp_path):
    return Desk(appliance, store, scripted, tmp_path)
