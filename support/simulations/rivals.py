"""Searches among three models, of which one rival is truly better."""

import zlib
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from appliance.schema.candidate import Candidate, ModelRef
from appliance.search.budget import default_requests
from appliance.search.measures import Floats
from appliance.search.tree import search
from support.worlds import SimulatedLab, exam_of, open_problem, part

_MODELS = ("base", "equal", "better")


@dataclass
class IdleTweaks(SimulatedLab):
    """Models err independently. A tweak draws a share of its model's answers anew, and gains nothing."""

    redrawn: float = 0.0

    def _draw_answers(self, candidate: Candidate, benchmark: str, seed: int, perturbed: bool) -> Floats:
        blocks = self._parts[benchmark].blocks
        shape = (blocks.count, blocks.size)
        draws = np.random.default_rng([self.seed, _MODELS.index(candidate.model.name)]).random(shape)
        if candidate != Candidate(model=candidate.model):
            own = np.random.default_rng([self.seed, zlib.crc32(candidate.model_dump_json().encode()), 1])
            draws = np.where(own.random(shape) < self.redrawn, own.random(shape), draws)
        return (draws < self.accuracy(candidate, benchmark)).sum(axis=1)


def outcomes(items: int, gain: float, redrawn: float, repeats: int) -> Counter[str]:
    """Counts of each verdict, of searches whose finalist was the better model, and of requests."""
    exam, counts = exam_of(part(items)), Counter[str]()
    for seed in range(repeats):
        rivals = tuple(ModelRef(name=name) for name in _MODELS[1:][:: 1 if seed % 2 else -1])
        problem = open_problem(exam, 0, rivals=rivals, seed=seed, retrieval=None, example_pool=None)
        lab = IdleTweaks(
            exam, lambda one, _: 0.6 + gain * (one.model.name == "better"), seed, redrawn=redrawn
        )
        found = search(replace(problem, requests=default_requests(problem)), lab)
        chosen = bool(found.finalist and found.finalist.model.name == "better")
        counts[found.comparison.verdict if found.comparison else "keep"] += 1
        counts["finalist"] += chosen
        counts["unnamed"] += not chosen and all(rival.model != "better" for rival in found.open_rivals)
        counts["requests"] += lab.requests
    return counts
