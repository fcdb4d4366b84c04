"""Whole-command time to learn which of four models is best, beside other tools, on a server like a GPU's."""

import argparse
import csv
import json
import shutil
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.overhead import APPLIANCE, timed
from benchmarks.peers.evaluators import EVALUATORS, Work
from support.scripted import chance
from support.slotted import Slotted
from support.terminal import LABELS, number_of, tickets

_RIGHT = {"one": 0.70, "two": 0.66, "three": 0.72, "four": 0.80}
_SLOTS = 4


def _answer(request: dict[str, Any]) -> str:
    number = number_of(request)
    return LABELS[(number + (chance(number, request["model"]) >= _RIGHT[request["model"]])) % 3]


class _Server(Slotted):
    """It also takes the OpenAI route, which lm-eval and Inspect use."""

    def answer(self, path: str, request: dict[str, Any]) -> object:
        if path != "/v1/chat/completions":
            return super().answer(path, request)
        choice = {
            "index": 0,
            "message": super().answer("/api/chat", request)["message"],
            "finish_reason": "stop",
        }
        return {"id": "0", "object": "chat.completion", "created": 0, "model": "", "choices": [choice]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", nargs="*", choices=list(EVALUATORS), default=list(EVALUATORS)[1:])
    parser.add_argument("--items", type=int, default=2000)
    parser.add_argument(
        "--seconds", type=float, default=0.05, help="of a request alone. A load takes 40 of them"
    )
    parser.add_argument("--races", type=int, default=5, help="each meets the items in another order")
    given, taken = parser.parse_args(), dict[str, list[float]]()
    rows = tickets(given.items)

    def server() -> _Server:
        return _Server(_answer, list(_RIGHT), _SLOTS, given.seconds, 40 * given.seconds)

    def note(name: str, seconds: float, used: _Server) -> None:
        taken.setdefault(name, []).append(seconds)
        ratios = ", ".join(f"{seconds / fmean(taken[ours]):.2f} times the {ours}" for ours in list(taken)[:2])
        print(
            f"{name:10} {seconds:6.1f} s, {len(used.chats):,} requests, {used.loads} loads: {ratios}",
            flush=True,
        )

    with tempfile.TemporaryDirectory() as scratch:
        with ((folder := Path(scratch)) / "items.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *((row["text"], row["label"]) for row in rows)])
        flags = ("--name", "items", "--version", 1, "--input", "text", "--target", "label", "--no-approval")
        race = {"mode": "v2", "search": {"expanders": []}}
        for name, keys in (*[("race", race)] * given.races, ("comparison", {"mode": "compare"})):
            shutil.rmtree(folder / "home", ignore_errors=True)
            timed(folder, [APPLIANCE, "evalset", "import", "items.csv", *flags])
            with server() as used:
                first, *rivals = _RIGHT
                spec = {
                    "run_id": name,
                    "model": used.uri(first),
                    "models": rivals,
                    "benchmarks": [{"id": "items"}],
                }
                (folder / "spec.yaml").write_text(json.dumps(spec | keys))
                note(name, timed(folder, [APPLIANCE, "run", "spec.yaml", "--fresh"]), used)
            found = json.loads((folder / "home/runs" / name / "metrics.json").read_text())
            print(f"{'':10} {found['verdict']}, {found['best']['model']}")
        requests = sorted((one for one in used.chats if one["model"] == first), key=number_of)
        for tool in given.tools:
            # A command for each model, so that each is loaded once, with a request to spare for the slots.
            with server() as used:
                each = ([request | {"model": model} for request in requests] for model in _RIGHT)
                works = (Work(folder, used.url, own, [row["label"] for row in rows]) for own in each)
                note(tool, sum(timed(folder, EVALUATORS[tool](work, _SLOTS + 1)) for work in works), used)


if __name__ == "__main__":
    main()
