from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.routing.model import networks
from appliance.routing.model.queries import fit_chances, projected
from appliance.routing.model.reward import DEAREST_LATENESS, next_multiplier, reward
from appliance.routing.model.router import Router
from appliance.routing.model.simulator import simulate
from appliance.routing.model.table import traffic
from appliance.routing.model.training import Trainer
from appliance.routing.schema.spec import Budgets, Training
from support.measured_arms import measured

times, shares = st.floats(0.001, 1e5), st.floats(0, 1)


@given(times, times, times, shares, shares)
def test_a_right_answer_always_outranks_a_wrong_one(one, other, budget, attempt, more):
    sooner, later = sorted((one, other))
    assert 0.5 <= reward(True, later, budget, attempt) <= reward(True, sooner, budget, attempt) <= 1
    assert (reward(True, sooner, budget, attempt) == 1) == (sooner / budget <= 1) or sooner / budget < 1.0001
    assert -1 <= reward(False, one, budget, attempt) <= reward(False, other, budget, attempt + more) <= -0.7


@given(st.floats(0, DEAREST_LATENESS), shares, shares)
def test_the_price_of_lateness_rises_only_while_the_target_is_missed(price, on_time, target):
    new = next_multiplier(price, on_time, target)
    assert 0 <= new <= DEAREST_LATENESS
    assert new >= price if on_time < target else new <= price
    assert next_multiplier(price, on_time, None) == 0


@pytest.mark.parametrize("which", ["critic", "planner", "actor"])
def test_gradients_are_those_of_the_losses(which):
    draw = np.random.default_rng(0)
    weights = [draw.normal(0, 0.3, part.shape) for part in networks.network(3, 1, draw)]
    rows, taken, gains = draw.normal(size=(30, 4, 3)), draw.integers(4, size=30), draw.normal(size=30)
    allowed = (draw.random((30, 4)) < 0.7) | (np.arange(4) == taken[:, None])
    # Far enough from the present policy that some ratios are clipped.
    then = networks.action_logs(weights, rows, allowed)[np.arange(30), taken] + draw.normal(0, 0.3, 30)
    if which == "planner":
        weights = [draw.normal(size=(3, 4))]

    def loss():
        if which == "planner":
            value, gradient = networks.reinforce_loss(weights[0], rows[:, 0], taken, gains, 0.1)
            return value, [gradient]
        if which == "critic":
            return networks.critic_loss(weights, rows[:, 0], gains[:, None])
        return networks.actor_loss(weights, rows, allowed, taken, then, gains, 0.1)

    for part, slopes in zip(weights, loss()[1], strict=True):
        for at in np.ndindex(part.shape):
            part[at] += 1e-6
            above = loss()[0]
            part[at] -= 2e-6
            assert (above - loss()[0]) / 2e-6 == pytest.approx(slopes[at], abs=1e-6)
            part[at] += 1e-6


def trained(menu, table, rates, blind=False, on_time=None, rounds=20):
    """Gives what the router does with other items, at a rate."""
    settings = Training(rounds=rounds, requests=80)
    trainer = Trainer(menu, table.within(range(40)), table.within(range(40, 60)), rates, settings, on_time)
    learned, unseen = trainer.train(blind), table.within(range(60, 80))
    executor = [np.array(part) for part in learned.executor]
    router = Router(menu, trainer.chances, np.array(learned.planner), executor, blind, None)
    return lambda rate: simulate(menu, unseen, router, traffic(20, rate, 200, menu.budget, [9]))


def test_the_router_gives_up_the_large_model_under_load_and_the_task_only_one_cannot():
    def large(requests):
        return fmean(request.moves == [1] for request in requests)

    router, blind = (trained(*measured(), (0.1, 5), blind) for blind in (False, True))
    assert large(router(0.1)) > 0.8
    assert large(router(5)) < 0.1
    assert large(blind(0.1)) == pytest.approx(large(blind(5)))


def test_the_planner_learns_which_role_suits_a_query():
    world = measured(lambda item, arm: item % 2 == (arm.role == "code"), roles=("maths", "code"))
    assert fmean(request.right for request in trained(*world, (0.1,))(0.1)) > 0.9


def test_a_target_makes_the_router_trade_right_answers_for_timely_ones():
    world = measured(budget=Budgets(low=0.7, high=0.9), grace=1)
    free, bound = (trained(*world, (0.05,), on_time=target)(0.05) for target in (None, 0.9))
    assert fmean(request.on_time for request in free) < 0.3
    assert fmean(request.on_time for request in bound) >= 0.9


def test_fitted_weights_point_at_no_item_and_the_executor_is_not_told_what_they_memorised():
    draw = np.random.default_rng(0)
    features, right = projected(draw.normal(size=(100, 384))), draw.integers(2, size=(100, 1)).astype(float)
    weights, unseen = fit_chances(features, right, np.arange(100))
    assert np.abs(np.corrcoef(weights[:-2, 0], features)[0, 1:]).max() < 0.6
    assert np.corrcoef(unseen[:, 0], right[:, 0])[0, 1] < 0.25
