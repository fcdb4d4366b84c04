"""The racer's regret on recorded prompt searches, beside other allocators: python -m benchmarks.replay

Regret is the best prompt's accuracy on all items minus the chosen prompt's, in points. Every method gets
the same orders of items and of prompts. The matrices are CAPO's (Zehle et al. 2025, Apache-2.0).
"""

import argparse
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from appliance.schema.candidate import Candidate, ModelRef
from appliance.schema.exam import Exam
from appliance.schema.tally import Cell, Readings, Tally
from appliance.search.lab import Problem
from appliance.search.measures import Floats
from appliance.search.tree import search
from support.simulations.replay import halving, matrices, racer, regrets
from support.worlds import SimulatedLab, part


def whole_search(table: Floats, size: int, budget: int) -> int:
    """The same racer reached as a run reaches it: a plain race of models, through `search` and tallies."""

    class TableLab(SimulatedLab):
        def measure(
            self, wanted: Mapping[Candidate, Sequence[Cell]], **_: float
        ) -> dict[Candidate, Readings]:
            return {
                candidate: {cell: Tally(size, size, (size * row[cell.block],)) for cell in cells}
                for candidate, cells in wanted.items()
                for row in [table[int(candidate.model.name)]]
            }

    exam = Exam(parts=(part(table.shape[1] * size, size, holdout=0),))
    first, *rivals = (ModelRef(name=str(row)) for row in range(len(table)))
    problem = Problem(
        exam=exam, baseline=Candidate(model=first), rivals=tuple(rivals), requests=budget * size
    )
    return search(problem, TableLab(exam, lambda *_: 0)).tree.winner


def uniform(table: Floats, size: int, budget: int) -> int:
    return int(table[:, : budget // len(table)].sum(axis=1).round(9).argmax())


def optuna_halving(table: Floats, size: int, budget: int) -> int:
    """Optuna's pruner, untuned: 10 items first, factor 3, prompts in turn until the budget is spent."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=10, reduction_factor=3)
    study = optuna.create_study(direction="maximize", pruner=pruner, sampler=optuna.samplers.RandomSampler(0))
    reached = []
    for row in table:
        trial, depth = study.ask(), 0
        for rung in (10 // size, 30 // size, 90 // size, 270 // size, len(row)):
            step = min(rung - depth, budget)
            depth, budget = depth + step, budget - step
            if depth < rung:
                break
            trial.report(row[:depth].mean(), depth * size)
            if trial.should_prune():
                break
        reached.append((depth, row[:depth].sum()))
        study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        if not budget:
            break
    return reached.index(max(reached))


def _mean(table: Floats) -> str:
    by_order = table.mean(axis=0)
    return f"{by_order.mean():5.2f} ± {1.96 * by_order.std(ddof=1) / math.sqrt(len(by_order)):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orders", type=int, default=2000)
    parser.add_argument("--slow-orders", type=int, default=30, help="for Optuna and the whole search")
    parser.add_argument("--block", type=int, nargs="+", choices=[1, 5], default=[1, 5])
    parser.add_argument("--share", type=float, nargs="+", default=[0.1, 0.2])
    options = parser.parse_args()
    found = matrices(Path(os.environ.get("APPLIANCE_TEST_DATA", "../shared/data")))
    if not found:
        print("Skipped: no replay matrices. Set APPLIANCE_TEST_DATA.")
        return
    # The racer's constants were chosen on the matrices of seed 42, with other orders.
    untuned = [name.endswith("43") for name in found]
    print("block cells method           orders   regret       less halving   untuned matrices")
    for size in options.block:
        for share in options.share:
            reference = regrets(halving, found, size, share, max(options.orders, options.slow_orders))
            for method in (uniform, optuna_halving, halving, racer, whole_search):
                orders = options.slow_orders if method in (optuna_halving, whole_search) else options.orders
                if orders > 1:
                    known = method is halving
                    table = reference[:, :orders] if known else regrets(method, found, size, share, orders)
                    figures = map(_mean, (table, table - reference[:, :orders], table[untuned]))
                    print(
                        f"{size:5} {share:5.0%} {method.__name__:16} {orders:6}",
                        *figures,
                        sep="  ",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
