"""Results of runs that never took place, for the report's tests and benchmark."""

import random
from datetime import UTC, datetime, timedelta

from appliance.schema.candidate import Candidate
from appliance.schema.exam import Exam, Part
from appliance.schema.manifest import Blocks
from appliance.schema.results import (
    BenchmarkScore,
    ClassScore,
    DatasetUse,
    ModelUse,
    Results,
    Scorecard,
    SliceScore,
)
from appliance.schema.tree import Contribution, Node, StageLog, Step, SurrogateLog, Terms, Tree
from appliance.schema.verdict import Comparison, Interval

START = datetime(2026, 3, 4, 5, 6, 7, tzinfo=UTC)
CLASSES = ("billing", "delivery", "login", "refund", "repair", "setup")


def around(estimate, half=0.05):
    return Interval(estimate=estimate, low=round(estimate - half, 6), high=round(estimate + half, 6))


def part(name="tickets", **fields):
    usual = {"task": "label", "weight": 1, "metric": "accuracy", "metrics": ("accuracy",), "front": 18}
    return Part(id=name, blocks=Blocks(size=5, count=48), **usual | fields)


def benchmark(quality, name="tickets", classes=CLASSES, errors=None):
    draw = random.Random(quality)
    recalls = {label: min(1, max(0, draw.gauss(quality, 0.1))) for label in classes}
    return BenchmarkScore(
        id=name,
        metric="accuracy",
        quality=around(quality),
        items=90,
        metrics={"accuracy": quality, "macro_f1": quality * 0.9},
        errors=errors or {},
        classes=[ClassScore(name=n, items=15, precision=quality, recall=r, f1=r) for n, r in recalls.items()],
        segments=[SliceScore(name=n, items=45, score=quality) for n in ("chat", "email")],
    )


def card(quality, benchmarks=None, candidate=None, errors=None, classes=CLASSES):
    return Scorecard(
        model="smollm2:135m",
        candidate=candidate or Candidate(model="smollm2:135m"),
        quality=quality,
        items=90,
        errors=errors or {},
        tokens_per_item=80,
        seconds_per_item=0.2,
        benchmarks=benchmarks or [benchmark(quality, classes=classes, errors=errors)],
    )


def dataset(**fields):
    usual = {"name": "tickets", "version": "2026-01", "kind": "evalset", "classification": "confidential"}
    return DatasetUse(content_digest="d" * 64, rows=240, **usual | fields)


def evaluation(**fields):
    usual = {
        "run_id": "run-7",
        "mode": "eval",
        "submitter": "ada",
        "started_at": START,
        "finished_at": START + timedelta(seconds=95),
        "appliance_version": "0.1.0",
        "exam": Exam(parts=[part()]),
        "scored_on": "all",
        "baseline": card(0.43),
        "requests": 180,
        "cache_hits": 0,
        "datasets": [dataset()],
        "models": [
            ModelUse(
                name="smollm2:135m", digest="e" * 64, endpoints=["http://gpu:11434"], ollama_version="0.24.0"
            )
        ],
    }
    return Results(**usual | fields)


def comparison(verdict="switch", reason="better", delta=0.5, **fields):
    usual = {"quality_delta": around(delta), "by_benchmark": {"tickets": around(delta)}, "blocks": 18}
    return Comparison(verdict=verdict, reason=reason, delta=around(delta), items=90, **usual | fields)


def trial(compared=None, **fields):
    compared = compared or comparison()
    usual = {
        "mode": "v1",
        "best": card(0.43 + compared.quality_delta.estimate),
        "changes": ["retrieval on: top 3 from solved"],
        "verdict": compared.verdict,
        "comparison": compared,
        "gates": compared.gates,
    }
    return evaluation(**usual | fields)


def tree(
    size=12, changes=("temperature 0 → 0.3", "retrieval on: top 3 from solved", "constrained output on")
):
    draw = random.Random(size)
    nodes = []
    for index in range(size):
        closed = index == 3
        quality = draw.uniform(0.1, 0.9) if index else 0.43
        nodes.append(
            Node(
                id=index,
                parent=draw.randrange(index) if index else None,
                candidate=Candidate(model="smollm2:135m"),
                mutation="temperature" if index else "baseline",
                change=changes[index % len(changes)] if index else "baseline",
                stage="explore" if index else "baseline",
                status="closed" if closed else "open" if quality > 0.7 else "dropped",
                items=0 if closed else 150 if quality > 0.7 else draw.choice([10, 20, 40]),
                score=None if closed else quality,
                terms=None if closed else Terms(quality=quality),
                tokens_per_item=None if closed else draw.uniform(60, 300),
                feasible=index % 7 != 5,
            )
        )
    ranked = sorted((node for node in nodes if node.terms and node.feasible), key=lambda node: -node.score)
    front = [
        n for i, n in enumerate(ranked) if all(n.tokens_per_item < m.tokens_per_item for m in ranked[:i])
    ]
    stages = ["baseline", "explore", "explore", "explore", "refine", "refine", "ablate"]
    return Tree(
        nodes=nodes,
        winner=ranked[0].id,
        front=[node.id for node in front],
        hypervolume=0.41,
        stages=[StageLog(stage="explore", rounds=3, requests=300, ended="the gain stalled")],
        steps=[
            Step(stage=stage, requests=30 + 90 * i, best_score=0.43 + 0.07 * i, hypervolume=0.1)
            for i, stage in enumerate(stages)
        ],
        contributions=[Contribution(change=change, delta=around(0.2), items=40) for change in changes],
        surrogate=SurrogateLog(accuracy=0.71, pairs=58, rounds_used=2),
        grid_requests=240 * size,
    )


def searched(**fields):
    usual = {"mode": "v2", "exam": Exam(parts=[part(back=18)]), "scored_on": "sealed", "tree": tree()}
    return trial(**usual | fields)
