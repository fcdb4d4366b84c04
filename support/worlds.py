"""Simulated models whose true quality is known, behind the interface that the search calls."""

import math
import random
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from appliance.schema.base import canonical
from appliance.schema.candidate import Candidate, Examples, ModelRef, Prompt, Retrieval
from appliance.schema.exam import RULES, Exam, Part
from appliance.schema.manifest import Blocks
from appliance.schema.tally import Cell, Readings, Tally
from appliance.schema.tree import Stage
from appliance.search.expanders import asked_for
from appliance.search.lab import Problem, Rejected
from appliance.search.measures import Floats

BASELINE = Candidate(model=ModelRef(name="base"))
EXPANDERS = asked_for(None)


def part(items: int, size: int = 5, holdout: float = 0.3, **fields: Any) -> Part:
    count = items // size
    back = round(holdout * count)
    usual = {"id": "set", "task": "label", "weight": 1, "metric": "accuracy", "metrics": ("accuracy",)}
    return Part(
        **usual | {"blocks": Blocks(size=size, count=count), "front": count - back, "back": back} | fields
    )


def exam_of(*parts: Part, **fields: Any) -> Exam:
    """Under the rules that a new run gets."""
    return Exam(parts=parts, rules=RULES, **fields)


def open_problem(exam: Exam, requests: int, **fields: Any) -> Problem:
    """A problem on which every expander has something to try."""
    problem = Problem(
        exam=exam,
        baseline=BASELINE,
        expanders=EXPANDERS,
        retrieval=Retrieval(corpus="kb"),
        chunk_sizes=(64, 128, 256, 512),
        example_pool=Examples(corpus="kb", ids=tuple(f"{row:012x}" for row in range(40))),
        requests=requests,
    )
    return replace(problem, **fields)


def usual_tokens(candidate: Candidate) -> int:
    retrieval, examples = candidate.retrieval, candidate.examples
    passages = retrieval.top_k * retrieval.chunk_size // 4 if retrieval else 0
    return 100 + passages + (25 * len(examples.ids) if examples else 0)


@dataclass
class SimulatedLab:
    """An item is right when its draw is below the candidate's accuracy. Duplicates get the same answer."""

    exam: Exam
    accuracy: Callable[[Candidate, str], float]
    """The true accuracy of a candidate on a benchmark."""
    seed: int = 0
    alike: float = 0.7
    """The share of a candidate's items that use the item's own draw, which is common to all candidates."""
    tokens: Callable[[Candidate], int] = usual_tokens
    rounds: list[dict[Candidate, Sequence[Cell]]] = field(default_factory=list)
    requests: int = 0

    def __post_init__(self) -> None:
        self._parts = {part.id: part for part in self.exam.parts}
        self._answers = cache(self._draw_answers)

    def measure(
        self, wanted: Mapping[Candidate, Sequence[Cell]], *, spare_seconds: float = 0
    ) -> Mapping[Candidate, Readings | Rejected]:
        self.rounds.append(dict(wanted))
        return {
            candidate: {cell: self.tally(candidate, cell) for cell in cells}
            for candidate, cells in wanted.items()
        }

    def tally(self, candidate: Candidate, cell: Cell) -> Tally:
        part = self._parts[cell.benchmark]
        seed = cell.seed if candidate.decoding.temperature else 0
        right = self._answers(candidate, part.id, seed, cell.perturbed)[cell.block]
        rows = part.blocks.rows(cell.block)
        self.requests += rows * part.requests_per_item(candidate.turns)
        tokens = rows * self.tokens(candidate)
        return Tally(rows, part.blocks.size, (float(right),), tokens=tokens, seconds=tokens / 1000)

    def rewrite(self, candidate: Candidate, attempt: int) -> Prompt | None:
        return Prompt(system=f"Rewrite {attempt}.")

    def seconds_left(self) -> float | None:
        return None

    def enter(self, stage: Stage, nodes: int) -> None:
        pass

    def _draw_answers(self, candidate: Candidate, benchmark: str, seed: int, perturbed: bool) -> Floats:
        """Right answers per block. A block's rows beyond its size are copies of its first item."""
        blocks = self._parts[benchmark].blocks
        shape = (blocks.count, blocks.size)
        shared = np.random.default_rng([self.seed, _number(benchmark)]).random(shape)
        own = np.random.default_rng(
            [self.seed, _number([_settings(candidate), benchmark, seed, perturbed]), 1]
        )
        draws = np.where(own.random(shape) < self.alike, shared, own.random(shape))
        right = draws < self.accuracy(candidate, benchmark)
        copies = np.array([blocks.rows(block) - blocks.size for block in range(blocks.count)])
        return right.sum(axis=1) + copies * right[:, 0]


def _settings(candidate: Candidate) -> object:
    """What a candidate's luck is drawn from. Not its endpoint, whose port differs from test to test."""
    settings = candidate.model_dump(mode="json", exclude=None if candidate.reasoning else {"reasoning"})
    settings["model"]["endpoint"] = None
    return settings


def _number(value: object) -> int:
    return zlib.crc32(canonical(value))


def landscape(seed: int) -> Callable[[Candidate, str], float]:
    """A random task. Effects add up on the log-odds scale, and every candidate has a quirk of its own."""

    def effect(name: object, mean: float, spread: float) -> float:
        return random.Random(_number([seed, name])).gauss(mean, spread)

    def accuracy(candidate: Candidate, benchmark: str = "") -> float:
        odds = (
            effect("task", -0.8, 0.5)
            + effect(candidate.model.name, 0, 0.4)
            + effect(_settings(candidate), 0, 0.08)
        )
        odds += candidate.decoding.constrained * effect("constrained", 0.3, 0.4)
        heat = (candidate.decoding.temperature or 0) * (candidate.decoding.top_p or 1)
        odds += heat * effect("temperature", -0.4, 0.3)
        odds += sum(effect(rule.strip(), 0, 0.2) for rule in candidate.prompt.instruction.split(".") if rule)
        helps = [0.0]
        if retrieval := candidate.retrieval:
            helps.append(
                effect("retrieval", 1.0, 0.6)
                - 0.25 * abs(math.log2(retrieval.chunk_size) - effect("chunk_size", 7.5, 1.2))
                - 0.25 * abs(math.log2(retrieval.top_k) - effect("top_k", 1.5, 1.0))
            )
        if examples := candidate.examples:
            helps.append(effect("examples", 0.3, 0.4) + effect(examples, 0, 0.2))
        # Passages and examples teach much the same, so together they give less than their sum.
        odds += sum(helps) - 0.5 * max(min(helps[1:]), 0) if len(helps) == 3 else sum(helps)
        return 1 / (1 + math.exp(-odds))

    return accuracy


def demo_accuracy(candidate: Candidate, benchmark: str = "") -> float:
    """Like a small model: useless bare, fair with a format or examples, good with retrieval."""
    if candidate.retrieval:
        return 0.9 - 0.05 * (candidate.decoding.temperature or 0)
    return 0.4 if candidate.decoding.constrained or candidate.examples else 0.0


def loads(rounds: Sequence[Mapping[Candidate, object]]) -> int:
    """On one endpoint that holds one model at a time. A round starts with the model that is loaded."""
    count, loaded = 0, None
    for names in (sorted({candidate.model.name for candidate in one}) for one in rounds):
        others = [name for name in names if name != loaded]
        count, loaded = count + len(others), others[-1] if others else loaded
    return count
