"""How often a search among several models has to load one."""

import random
from dataclasses import replace
from statistics import fmean

from appliance.schema.candidate import ModelRef
from appliance.search.budget import default_requests
from appliance.search.tree import search
from support.worlds import EXPANDERS, SimulatedLab, exam_of, loads, open_problem, part


def searches(models: int, tweaks: bool, items: int, repeats: int, first: int = 0) -> dict[str, float]:
    """The mean and the most loads, and the points by which the finalist's model falls short of the best."""
    exam, counts, regrets = exam_of(part(items)), [], []
    for seed in range(first, first + repeats):
        draw, names = random.Random(seed), ["base", *(f"rival-{number}" for number in range(1, models))]
        shares = {name: draw.uniform(0.55, 0.8) for name in names}
        rivals, expanders = tuple(ModelRef(name=name) for name in names[1:]), EXPANDERS if tweaks else ()
        problem = open_problem(
            exam, 0, rivals=rivals, seed=seed, expanders=expanders, retrieval=None, example_pool=None
        )
        lab = SimulatedLab(exam, lambda one, _, shares=shares: shares[one.model.name], seed)
        tree = search(replace(problem, requests=default_requests(problem)), lab).tree
        counts.append(loads(lab.rounds))
        regrets.append(max(shares.values()) - shares[tree.nodes[tree.winner].candidate.model.name])
    return {"loads": fmean(counts), "most": max(counts), "regret": 100 * fmean(regrets)}
