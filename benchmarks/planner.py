"""What the agents and the priors are worth: python -m benchmarks.planner [STUDY]"""

import argparse
import json
import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from appliance.agents.pair_schema import Preferences
from appliance.agents.preferences import preferences
from appliance.agents.priors import priors
from appliance.ollama.server import any_ollama
from appliance.ollama.starter import starter_models
from appliance.schema.exam import Exam
from appliance.search.tree import search
from benchmarks.real import DATA, appliance, banking_v2
from support.worlds import BASELINE, SimulatedLab, landscape, open_problem, part

_EXAM = Exam(parts=(part(500),))
_EARLIER_RUNS = 15
_WORLDS_PER_HISTORY = 50
_REQUESTS = 1000


def preferences_of(world: int) -> Preferences:
    lab = SimulatedLab(_EXAM, landscape(world), world)
    found = search(open_problem(_EXAM, 2 * _REQUESTS, seed=world), lab, history=True).history
    assert found
    return preferences(found)


def gains(world: int, odds: dict[str, float]) -> tuple[float, float]:
    """The finalist's true gain over the baseline, without the priors and with them."""
    accuracy, problem = landscape(world), open_problem(_EXAM, _REQUESTS, seed=world)
    without, with_them = (
        accuracy(search(one, SimulatedLab(_EXAM, accuracy, world)).finalist or BASELINE, "")
        - accuracy(BASELINE, "")
        for one in (problem, replace(problem, priors=odds))
    )
    return without, with_them


def priors_study(histories: int) -> Iterator[str]:
    """Each history is some searches on random tasks. Its priors are then tried on other tasks."""
    from scipy.stats import t

    learnt = [
        priors(preferences_of(1000 * history + run).pairs for run in range(_EARLIER_RUNS))
        for history in range(histories)
    ]
    yield f"The first history's priors: {learnt[0]}"
    table = 100 * np.array(
        [
            [gains(1000 * history + 100 + world, odds) for world in range(_WORLDS_PER_HISTORY)]
            for history, odds in enumerate(learnt)
        ]
    ).mean(axis=1)
    leads = table[:, 1] - table[:, 0]
    half = t.ppf(0.975, histories - 1) * leads.std(ddof=1) / np.sqrt(histories)
    yield (
        f"On {histories * _WORLDS_PER_HISTORY} tasks at {_REQUESTS} requests, the finalist gains "
        f"{table[:, 0].mean():.1f} points without priors and {table[:, 1].mean():.1f} with them: "
        f"{leads.mean():+.2f} ± {half:.2f} (95%, over histories)."
    )


def agents_study(arguments: argparse.Namespace, folder: Path, endpoint: str) -> Iterator[str]:
    """Banking77 under one cap. Both planners meet the same held-out blocks, and neither has priors."""
    starter, embedder = starter_models(endpoint)
    model, agent = arguments.model or starter, arguments.agent or arguments.model or starter
    os.environ["APPLIANCE_HOME"] = str(folder)
    spec = {"model": f"ollama://{model}@{endpoint}"} | banking_v2(folder)
    spec["search"]["retrieval"]["embedding_model"] = embedder = arguments.embedder or embedder
    appliance("papers", "embed", "--model", embedder)
    appliance("papers", "add", *sorted((DATA / "papers").glob("*.pdf")))
    for seed in range(arguments.seeds):
        for planner in ("deterministic", "agent"):
            keys = {
                "run_id": f"{planner}-{seed}",
                "planner": planner,
                "agents": {"thinking": agent, "instruct": agent},
                "search": spec["search"] | {"seed": seed, "priors": False},
                "resources": {"max_requests": arguments.requests},
            }
            (folder / "spec.yaml").write_text(json.dumps(spec | keys))
            started = time.perf_counter()
            summary = appliance("run", folder / "spec.yaml")
            results = json.loads((Path(summary["artifacts"]) / "metrics.json").read_text())
            tree = results["tree"]
            sources = Counter(node["source"] for node in tree["nodes"][1:])
            yield (
                f"seed {seed}, {planner}: {summary['headline']}\n"
                f"  {results['requests']} requests and {results['cache_hits']} from the cache, "
                f"{time.perf_counter() - started:.0f} s. Nodes by source: {dict(sources)}. "
                f"The winner came from {tree['nodes'][tree['winner']]['source']}."
            )
            for log in tree["agents"]:
                yield "  {role}: {calls} calls, {unusable} unusable, refused: {refused}".format(**log)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", choices=["priors", "agents"], help="default: both")
    parser.add_argument("--histories", type=int, default=8, help="for priors")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--requests", type=int, default=400, help="each run's cap")
    parser.add_argument("--model", help="the model under test. Default: the demo's")
    parser.add_argument("--agent", help="the planner's and the screener's model. Default: --model")
    parser.add_argument("--embedder", help="for the corpus and the papers. Default: the demo's")
    parser.add_argument("--endpoint", help="default: the local Ollama, or one that is started")
    parser.add_argument("--keep", type=Path, help="a folder for the runs. Default: they are deleted")
    arguments = parser.parse_args()
    if arguments.study != "agents":
        for line in priors_study(arguments.histories):
            print(line, flush=True)
    if arguments.study == "priors":
        return
    if not DATA.is_dir():
        print("Skipped: there is no public test data. Set APPLIANCE_TEST_DATA.")
        return
    with any_ollama(arguments.endpoint) as endpoint, tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        os.environ["OLLAMA_HOST"] = endpoint
        for line in agents_study(arguments, folder, endpoint):
            print(line, flush=True)


if __name__ == "__main__":
    main()
