from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from appliance.search.racing import level, race
from appliance.search.standings import estimate
from support.simulations import replay


def test_meeting_only_easy_legs_earns_nothing():
    scores = np.array([[1.0] * 10 + [0.2] * 30, [0.8] * 10 + [0.0] * 30])
    mean, error = estimate(scores, np.array([40, 10]), legs=40, leg_items=5)
    assert mean[0] > mean[1]
    assert error[0] == 0 < error[1]


def test_a_clear_lead_ends_the_race_early():
    table = 1.0 * (np.random.default_rng(0).random((5, 1000)) < [[0.2], [0.3], [0.9], [0.1], [0.3]])
    track = replay.TableTrack(table, 1, 5000)
    assert race(track, 5000)
    assert track.standings().mean.argmax() == 2
    assert track.depths().sum() < 500


def test_a_candidate_that_sat_out_a_round_can_return():
    rounds = []

    class Watched(replay.TableTrack):
        def advance(self, candidates, depths):
            rounds.append(set(candidates.tolist()))
            super().advance(candidates, depths)

    race(Watched(1.0 * (np.random.default_rng(0).random((30, 200)) < 0.5), 1, 1500), 1500)
    assert any(later - earlier for earlier, later in pairwise(rounds))


@given(
    st.lists(st.integers(1, 9), min_size=8, max_size=8),
    st.lists(st.integers(0, 8), min_size=1),
    st.integers(0, 99),
)
def test_levelling_never_overspends_or_goes_back(legs, depths, budget):
    costs, depths = np.cumsum([0, *legs]), np.array(depths)
    after = level(costs, depths, budget, 8)
    left = budget - (costs[after] - costs[depths]).sum()
    assert (after >= depths).all()
    assert left >= 0
    assert after.min() == 8 or left < legs[after.min()]


def test_the_racer_beats_paired_halving_on_recorded_searches(data):
    found = replay.matrices(data)
    racer, halving = (
        replay.regrets(method, found, 5, 0.1, 50).mean() for method in (replay.racer, replay.halving)
    )
    assert racer < halving
