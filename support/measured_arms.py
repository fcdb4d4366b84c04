"""Made-up measurements: a quick model that is often wrong, and a slow one that seldom is."""

import numpy as np

from appliance.routing.model.queries import WIDTH
from appliance.routing.model.table import Table, usual_costs
from appliance.routing.schema.router import Arm, Menu
from appliance.routing.schema.spec import Budgets
from appliance.routing.schema.trial import Host, Timing, Trial
from appliance.schema.reasoning import TURNS

MOVES = (("small", "flash"), ("large", "flash"))

_SMALL_AND_LARGE = (Timing(0, 0, 0.2, 20, 10), Timing(0, 0, 1, 20, 10))


def measured(
    right=lambda item, arm: item % 10 < {"small": 5, "large": 9}[arm.model],
    timings=_SMALL_AND_LARGE,
    topologies=("chain_of_thought",),
    roles=("general",),
    items=80,
    host=None,
    **keys,
):
    """A menu and its table. The first feature tells even items from odd ones, and the others are noise."""
    plans = [(topology, role) for topology in topologies for role in roles]
    arms = [[Arm(*plan, *move) for move in MOVES] for plan in plans]
    trials = {
        arm: [
            Trial(score=right(item, arm), answered=True, turns=(timing,) * len(TURNS[arm.topology]))
            for item in range(items)
        ]
        for row in arms
        for arm, timing in zip(row, timings, strict=True)
    }
    work, inter_token = usual_costs(trials, arms)
    usual = {
        "endpoints": {"small": ["a"], "large": ["a"]},
        "slots": 1,
        "budget": Budgets(low=2, high=10),
        "grace": 0,
    }
    hosts = dict.fromkeys("ab", host or Host())
    menu = Menu(
        plans=plans,
        moves=MOVES,
        work=work,
        inter_token=inter_token,
        embeds_at="a",
        hosts=hosts,
        **usual | keys,
    )
    features = np.random.default_rng(0).normal(0, 0.05, (items, WIDTH))
    features[:, 0] = np.arange(items) % 2 - 0.5
    return menu, Table.of(menu, trials, range(items), features, 0.5)
