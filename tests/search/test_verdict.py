import math

import numpy as np
import pytest
from scipy.stats import t

from appliance.schema.exam import Rules
from appliance.schema.spec import Scorer, Weights
from appliance.schema.tally import Cell, Fault, Tally, total
from appliance.schema.verdict import Comparison
from appliance.search.measures import QUALITY, macro_f1, measure
from appliance.search.verdict import compare, floors
from support.simulations import verdicts
from support.simulations import verdicts as simulated
from support.worlds import exam_of, part


def readings(right, name="set", seed=0, perturbed=False, tokens=0):
    return {
        Cell(name, block, seed, perturbed): Tally(5, 5, (float(points),), tokens=5 * tokens)
        for block, points in enumerate(right)
    }


def exam(blocks, *others, **fields):
    return exam_of(part(5 * blocks, holdout=0), *others, **fields)


def gate(blocks, **fields):
    return part(5 * blocks, holdout=0, id="gate", weight=0, gated=True, **fields)


def test_one_benchmark_gives_the_documented_formula():
    before, after = np.random.default_rng(0).integers(0, 6, (2, 18))
    means = (after - before) / 5
    half = t.ppf(0.975, 17) * math.sqrt(means.var(ddof=1) / 18 + 3 / 90**2)
    found = compare(exam(18), readings(before), readings(after))
    expected = (means.mean(), means.mean() - half, means.mean() + half)
    assert (found.delta.estimate, found.delta.low, found.delta.high) == pytest.approx(expected)
    assert (found.blocks, found.items) == (18, 90)


@pytest.mark.parametrize(
    ("before", "after", "verdict", "reason"),
    [
        ([1] * 20, [4] * 20, "switch", "better"),
        ([4] * 20, [1] * 20, "keep", "below_margin"),
        ([5] * 60, [5] * 60, "keep", "below_margin"),
        ([5] * 10, [5] * 10, "inconclusive", "uncertain"),
        ([0] * 5, [5] * 5, "inconclusive", "too_few_blocks"),
        ([0], [5], "inconclusive", "too_few_blocks"),
        ([], [], "inconclusive", "too_few_blocks"),
    ],
)
def test_the_verdict_follows_the_interval_and_survives_json(before, after, verdict, reason):
    found = compare(exam(60), readings(before), readings(after))
    assert (found.verdict, found.reason) == (verdict, reason)
    assert (found.more_items is not None) == (verdict == "inconclusive")
    assert Comparison.model_validate_json(found.model_dump_json()) == found


def test_repeated_seeds_do_not_narrow_the_interval():
    before, after = np.random.default_rng(1).integers(0, 6, (2, 20))
    thrice = [readings(arm) | readings(arm, seed=1) | readings(arm, seed=2) for arm in (before, after)]
    assert compare(exam(20, seeds=(0, 1, 2)), *thrice) == compare(exam(20), readings(before), readings(after))


def test_duplicates_are_not_counted_as_items():
    copies = {Cell("set", block): Tally(50, 5, (50.0,)) for block in range(10)}
    assert compare(exam(10), copies, copies) == compare(exam(10), readings([5] * 10), readings([5] * 10))


def test_only_cells_of_both_arms_count_and_their_order_does_not():
    before, after = readings([1, 2, 3] * 4), readings([3, 2, 4] * 4)
    extra = dict(reversed((readings([0] * 20) | after).items()))
    assert compare(exam(20), before, extra) == compare(exam(20), before, after)


def test_search_blocks_reach_a_gate_but_never_the_delta():
    sealed = exam_of(part(100, holdout=0.5, gated=True))
    found = compare(sealed, readings([0] * 10 + [3] * 10), readings([5] * 10 + [3] * 10))
    assert (found.delta.estimate, found.items) == (0, 50)
    assert (found.gates[0].delta.estimate, found.gates[0].items) == (0.5, 100)


@pytest.mark.parametrize(
    ("kept", "fields", "status", "verdict"),
    [
        ([5] * 40, {}, "passed", "switch"),
        ([3] * 40, {}, "failed", "keep"),
        ([5] * 6, {}, "unproven", "inconclusive"),
        ([], {}, "unproven", "inconclusive"),
        ([5] * 9 + [4], {"min_quality": 0.98}, "passed", "switch"),
        ([5] * 8 + [4, 4], {"min_quality": 0.98}, "failed", "keep"),
    ],
)
def test_a_switch_needs_every_gate_passed(kept, fields, status, verdict):
    before = readings([1] * 20) | readings([5] * 40, "gate")
    found = compare(exam(20, gate(40, **fields)), before, readings([4] * 20) | readings(kept, "gate"))
    assert (found.gates[0].status, found.verdict) == (status, verdict)
    assert (found.delta.estimate, found.blocks, list(found.by_benchmark)) == (0.6, 20, ["set"])


def test_a_floor_needs_no_baseline():
    gates = floors(exam(4, gate(4, min_quality=0.9)), readings([5] * 4) | readings([4] * 4, "gate"))
    assert [(gate.benchmark, gate.status, gate.quality) for gate in gates] == [("gate", "failed", 0.8)]


def test_a_cheaper_worse_model_can_win_on_score():
    thrifty = exam(40, scorer=Scorer(weights=Weights(quality=1, cost=-1, variance=-1)))
    found = compare(thrifty, readings([4] * 40, tokens=900), readings([3] * 40, tokens=100))
    assert (found.verdict, found.quality_delta.estimate) == ("switch", -0.2)
    assert found.delta.estimate == pytest.approx(-0.2 + 0.5 - 0.1)


def test_robustness_is_scored_on_perturbed_cells_alone():
    robust = exam(10, scorer=Scorer(weights=Weights(quality=1, robustness=0.5)))
    before, after = (readings([4] * 10) | readings([right] * 10, perturbed=True) for right in (1, 3))
    found = compare(robust, before, after)
    assert (found.delta.estimate, found.quality_delta.estimate, found.items) == (0.2, 0, 50)


def test_benchmarks_count_by_weight_and_not_by_size():
    both = exam(100, part(50, holdout=0, id="heavy", weight=3))
    before, after = (readings([2] * 100) | readings([right] * 10, "heavy") for right in (1, 3))
    assert compare(both, before, after).delta.estimate == pytest.approx(0.3)


def test_the_items_asked_for_would_settle_the_verdict():
    before, after = [2, 3, 2, 3, 2] * 2, [3, 2, 3, 3, 2] * 2
    more = compare(exam(10), readings(before), readings(after)).more_items
    copies = 1 + more / 50
    for times, verdict in ((math.ceil(copies), "switch"), (math.floor(copies * 0.7), "inconclusive")):
        assert compare(exam(1000), readings(before * times), readings(after * times)).verdict == verdict


def test_the_sparse_jackknife_of_macro_f1_equals_leaving_each_block_out():
    drawn, tallies, _, _ = simulated.macro_f1(30, 5, 0.6, 0)(np.random.default_rng(2))
    found = measure(drawn.parts[0], tallies, list(tallies))
    slow = [macro_f1(total(tally for cell, tally in tallies.items() if cell != out)) for out in tallies]
    assert found.value[QUALITY] == pytest.approx(macro_f1(total(tallies.values())))
    assert found.without[:, QUALITY] == pytest.approx(slow)


@pytest.mark.parametrize(
    "kind", [simulated.one_benchmark, simulated.strata, simulated.ratios, simulated.macro_f1]
)
@pytest.mark.parametrize(("items", "accuracy", "gain"), [(30, 0.97, 0.02), (100, 0.5, 0.05)])
def test_the_interval_covers_the_true_gain(kind, items, accuracy, gain):
    assert simulated.rates(kind(items, 5, accuracy, gain), 150).covered >= 0.92


def test_a_five_point_gain_is_usually_confirmed_on_300_items():
    assert simulated.rates(simulated.one_benchmark(300, 5, 0.7, 0.05), 400).switched >= 0.7


def test_an_interval_stays_within_what_a_difference_can_be():
    found = compare(exam(2), readings([0, 0]), readings([5, 5]))
    assert 0.5 < found.delta.low < found.delta.high == 1
    assert found.delta == found.quality_delta


def test_a_difference_on_a_few_blocks_covers_the_true_gain():
    assert simulated.rates(simulated.one_benchmark(10, 5, 0.5, 0.1, disagreement=0.5), 300).covered >= 0.93


def test_an_exam_without_rules_is_judged_as_release_0_1_0_judged_it():
    now = exam(20, gate(3), part(100, holdout=0, id="blank", weight=0, gated=True))
    blank = {Cell("blank", block): Tally(5, 5, (0.0,), errors=((Fault.TOKEN_CAP, 5),)) for block in range(20)}
    before = readings([1] * 20) | readings([5] * 3, "gate") | blank
    after = readings([4] * 20) | readings([5, 3, 1], "gate") | blank
    old, new = (compare(one, before, after) for one in (now.model_copy(update={"rules": Rules()}), now))
    assert ([gate.status for gate in old.gates], old.reason) == (["unproven", "passed"], "gate_unproven")
    assert ([gate.status for gate in new.gates], new.reason) == (["failed", "failed"], "gate_failed")
    assert old.gates[0].delta.low == -1 < new.gates[0].delta.low


@pytest.mark.parametrize(("kept", "status"), [([5, 5, 5, 4], "unproven"), ([5, 5, 5, 3], "failed")])
def test_a_gate_fails_once_the_observed_drop_exceeds_its_tolerance(kept, status):
    alone = exam_of(part(20, holdout=0, gated=True))
    found = compare(alone, readings([5] * 4), readings(kept))
    assert (found.gates[0].status, found.verdict == "keep") == (status, status == "failed")


def classed(*recalls, items=2, blocks=40):
    """Every block has so many items of each class, and the share of them that is right."""
    rows = tuple((index, items, items, round(items * recall)) for index, recall in enumerate(recalls))
    size, right = items * len(rows), float(sum(row[3] for row in rows))
    return {Cell("set", block): Tally(size, size, (right,), rows, tokens=100) for block in range(blocks)}


def test_a_lost_class_blocks_a_switch_unless_it_is_accepted():
    before, after = classed(0, 0, 1), classed(1, 1, 0)
    found = compare(exam(40), before, after)
    assert (found.verdict, found.reason, found.delta.low > 0) == ("keep", "class_lost", True)
    assert [(loss.index, loss.items, loss.before, loss.after) for loss in found.losses] == [(2, 80, 1, 0)]
    accepting = exam_of(part(200, holdout=0, accepted_losses={"class": (2,)}))
    found = compare(accepting, before, after)
    assert (found.verdict, found.losses[0].accepted) == ("switch", True)


@pytest.mark.parametrize("classes", [6, 77])
def test_the_guard_on_classes_seldom_blocks_an_even_gain(classes):
    assert simulated.blocked_gains(classes, 300, 0.4, 100) <= 0.05


def test_a_loss_in_one_block_is_not_clear_however_many_related_items_it_holds():
    before = classed(0, 0) | classed(0, 0, 1, items=20, blocks=1)
    after = classed(1, 1) | classed(1, 1, 0, items=20, blocks=1)
    assert compare(exam(40), before, after).losses == ()


def test_a_loss_that_every_class_shares_is_left_to_the_weights():
    assert compare(exam(40), classed(1, 1, 1), classed(0.5, 0.5, 0.5)).losses == ()


def test_eight_equal_rivals_seldom_give_a_switch():
    assert verdicts.among_rivals(8, 200) <= 0.035
