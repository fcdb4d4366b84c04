import pytest

from appliance.runs.plan.exams import open_cells
from appliance.schema.tally import Tally
from appliance.search.course import cells_of
from appliance.search.stopping import at_look, faults, looking, with_looks
from support.simulations.loads import searches
from support.simulations.stopping import trials
from support.worlds import exam_of, part


def looks(*parts):
    exam = exam_of(*parts, stops_early=True)
    return with_looks(exam, open_cells(exam))


def test_small_sets_and_gates_run_whole():
    assert looks(part(1000, holdout=0)).looks == looks(part(5000, holdout=0, gated=True)).looks == ()
    exam = looks(part(5000, holdout=0), part(500, holdout=0, id="gate", gated=True))
    assert exam.looks == ({"set": 60}, {"set": 120}, {"set": 240}, {"set": 480})
    assert sum(cell.benchmark == "gate" for cell in at_look(exam, open_cells(exam), 1)) == 100


def test_a_clear_gain_or_loss_stops_early_and_no_gain_seldom_switches():
    assert trials(5000, 0.1, 10)["requests"] <= 2000
    worse = trials(5000, -0.1, 5)
    assert (worse["keep"], worse["switch on every item"]) == (1, 0)
    assert worse["requests"] == 720
    assert trials(1500, 0, 150).get("switch", 0) <= 0.04


@pytest.mark.parametrize(("rare_after", "stops"), [(1, True), (0, False)])
def test_a_rare_class_is_seen_often_enough_before_a_switch(rare_after, stops):
    exam = looks(part(5000, holdout=0, slices={"class": 2}))
    cells = open_cells(exam)

    def arm(right, rare_right):
        usual = Tally(5, 5, (right,), classes=((0, 5, 0, right),))
        rare = Tally(5, 5, (right - 1 + rare_right,), classes=((0, 4, 0, right - 1), (1, 1, 0, rare_right)))
        return {cell: usual if cell.block % 10 else rare for cell in cells}

    before, after = arm(3, 1), arm(4, rare_after)
    ended = looking(exam, cells, lambda _: (before, after))
    assert ended.stopped_at == 3 * stops
    assert faults(exam.model_copy(update={"stopped_at": 1}), before, after)


def test_a_search_loads_each_model_about_twice():
    assert searches(5, False, 300, 6)["most"] <= 12
    assert searches(5, True, 300, 3)["most"] <= 15


def test_ablation_keeps_to_the_allowance_of_loads():
    assert searches(5, True, 500, 1, first=34)["most"] <= 15


def test_a_search_on_a_large_set_may_stop_halfway_through_its_held_out_items():
    exam = exam_of(part(2000), stops_early=True)
    assert with_looks(exam, cells_of(exam, exam.parts[0], exam.parts[0].sealed_blocks)).looks == (
        {"set": 60},
    )
