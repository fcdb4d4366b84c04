from types import SimpleNamespace

import pytest

from appliance.schema.exam import Exam
from appliance.schema.tally import Cell, Fault, Tally
from appliance.search.scorecard import scorecard
from support.worlds import BASELINE, part

NAMES = SimpleNamespace(classes=("late", "lost", "unseen"), segments=("web", "app"), fields=(), labelled=True)
MANIFESTS = {"set": NAMES, "gate": NAMES}
BLOCK = Tally(
    items=5,
    distinct=5,
    sums=(3.0,),
    classes=((0, 3, 2, 2), (1, 2, 2, 1)),
    segments=((0, 4, 3.0), (1, 1, 0.0)),
    errors=((Fault.TOKEN_CAP, 1),),
    tokens=500,
    seconds=1.0,
)
WRONG = Tally(5, 5, (0.0,))


def test_seeds_and_perturbations_add_no_items_or_errors():
    exam = Exam(parts=(part(10, holdout=0),), seeds=(0, 1))
    readings = {Cell("set", block, seed): BLOCK for block in (0, 1) for seed in (0, 1)}
    readings |= {cell._replace(perturbed=True): WRONG for cell in readings}
    card = scorecard(exam, MANIFESTS, BASELINE, readings, timed=True)
    assert (card.quality, card.robustness, card.items, card.errors) == (0.6, 0, 10, {"token_cap": 2})
    assert (card.tokens_per_item, card.seconds_per_item) == (100, 0.2)
    (benchmark,) = card.benchmarks
    assert benchmark.metrics == pytest.approx({"accuracy": 0.6, "macro_f1": (0.8 + 0.5) / 2})
    assert [(row.name, row.items, row.precision) for row in benchmark.classes] == [
        ("late", 6, 1),
        ("lost", 4, 0.5),
    ]
    assert [(row.name, row.items, row.score) for row in benchmark.segments] == [
        ("web", 8, 0.75),
        ("app", 2, 0),
    ]
    assert 0 <= benchmark.quality.low < 0.6 < benchmark.quality.high <= 1


@pytest.mark.parametrize(("size", "copies", "low"), [(5, 0, 0.722), (1, 0, 0.722), (5, 20, 0.422)])
def test_ten_right_out_of_ten_has_a_useful_interval_that_copies_do_not_narrow(size, copies, low):
    right = Tally(size + copies, size, (float(size + copies),))
    readings = {Cell("set", block): right for block in range(10 // size)}
    card = scorecard(Exam(parts=(part(10, size, holdout=0),)), MANIFESTS, BASELINE, readings, timed=False)
    quality = card.benchmarks[0].quality
    assert (quality.low, quality.high) == (pytest.approx(low, abs=0.001), 1)


def test_the_totals_leave_out_gates_and_search_blocks_as_the_verdict_does():
    exam = Exam(parts=(part(10, holdout=0.5), part(5, holdout=0, id="gate", weight=0, gated=True)))
    readings = {Cell("set", 0): WRONG, Cell("set", 1): BLOCK, Cell("gate", 0): WRONG}
    card = scorecard(exam, MANIFESTS, BASELINE, readings, timed=False)
    assert (card.quality, card.items, card.seconds_per_item, card.robustness) == (0.6, 5, None, None)
    assert [(row.id, row.quality.estimate) for row in card.benchmarks] == [("set", 0.6), ("gate", 0)]
