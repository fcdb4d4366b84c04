from appliance.routing.model.baselines import LeastQueue, Oracle
from appliance.routing.model.fallback import WithFallback, fallbacks
from appliance.routing.model.simulator import simulate
from appliance.routing.model.table import traffic
from appliance.routing.schema.router import FixedArm
from support.measured_arms import measured

SMALL, LARGE = 0, 1


def test_a_router_serves_only_where_it_leads_the_best_fixed_arm():
    menu, table = measured(right=lambda item, arm: item % 10 < 7 if arm.model == "large" else item % 10 > 4)

    def arms(router):
        levels = fallbacks(menu, [table], lambda seed: router, (0.1, 4), 100, punctual=False)
        return [arm and arm.move for _, arm in levels]

    assert arms(LeastQueue("", 0, (LARGE,), 0)) == [LARGE, SMALL]
    assert arms(Oracle("", table, menu, 2))[0] is None


def test_the_rate_of_arrivals_picks_who_serves():
    menu, table = measured()
    levels = [(0.1, None), (4, FixedArm(plan=0, move=SMALL, margin=0))]
    for rate, move in ((0.1, LARGE), (4, SMALL)):
        policy = WithFallback(LeastQueue("", 0, (LARGE,), 0), levels)
        served = simulate(menu, table, policy, traffic(len(table), rate, 200, menu.budget, (0,)))
        assert sum(request.moves == [move] for request in served) >= 190
