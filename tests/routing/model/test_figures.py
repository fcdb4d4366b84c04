import asyncio
import csv
import io

import numpy as np
import pytest

from appliance.routing.model.baselines import LeastQueue, oracles
from appliance.routing.model.figures import Resampler, right_on_time
from appliance.routing.model.scheduler import Request
from appliance.routing.model.simulator import simulate
from appliance.routing.model.table import traffic
from appliance.routing.schema.sweep import Point, Sweep
from appliance.routing.sweep_files import sweep_files
from appliance.routing.worker.live import open_loop
from support.measured_arms import measured


def runs(policy, menu, table, seeds=4):
    return [
        simulate(menu, table, policy, traffic(80, 0.01, 160, menu.budget, [seed])) for seed in range(seeds)
    ]


def test_repeating_items_does_not_narrow_an_interval_and_pairing_does():
    menu, table = measured()
    small = runs(LeastQueue("", 0, (0,), 0), menu, table)
    resampler = Resampler(small, table.blocks)
    share = resampler.figures(small).right_on_time
    assert share.estimate == 0.5
    assert share.high - share.low == pytest.approx(2 * 1.96 * 0.5 / 80**0.5, rel=0.2)
    lead = resampler.lead(small, small)
    assert (lead.low, lead.high) == (0, 0)


def test_the_oracle_gets_all_that_any_arm_gets():
    menu, table = measured()
    assert right_on_time(runs(next(oracles(menu, table)), menu, table, 1)) == pytest.approx(0.9, abs=0.02)


def test_a_models_name_stays_text_in_a_spreadsheet():
    menu, table = measured()
    played = runs(LeastQueue("", 0, (0,), 0), menu, table, 1)
    name, figures = "=1+1;@x", Resampler(played, np.arange(80)).figures(played)
    point = Point(rate=1, policy="fixed", setting=name, figures=figures)
    sweep = Sweep(router="r", version=1, evalset="e/1", items=80, live=False, seeds=1, points=(point,))
    files = sweep_files(sweep, menu.model_copy(update={"moves": [(name, "flash")]}), {(1, "fixed"): played})
    first = {
        file: next(csv.DictReader(io.StringIO(files[file].decode()))) for file in files if ".csv" in file
    }
    assert (first["summary.csv"]["setting"], first["telemetry.csv"]["path"]) == (
        "'=1+1;'@x",
        "'=1+1;'@x flash",
    )


def test_live_load_does_not_wait_for_answers():
    class Stuck:
        """Answers nobody until everybody has asked."""

        everybody = asyncio.Barrier(50)

        def now(self):
            return 1.0

        async def note_memory(self):
            pass

        async def answer(self, request, item):
            await self.everybody.wait()
            return item

    asked = [Request(number / 100, 5, number) for number in range(50)]
    assert asyncio.run(asyncio.wait_for(open_loop(Stuck(), asked, range(50)), 60)) == (list(range(50)), 1.0)
