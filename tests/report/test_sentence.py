import subprocess
import sys
from typing import get_args

import pytest

from appliance.report.sentence import headline
from appliance.schema.exam import Exam
from appliance.schema.spec import Scorer, Weights
from appliance.schema.verdict import Gate, Interval, LaterTry, Loss, Reason
from support.made_up_results import around, benchmark, card, comparison, evaluation, part, searched, trial


def gate(status, **fields):
    return Gate(benchmark="safety", status=status, quality=0.9, items=50, **fields)


FRAUD = Loss(benchmark="tickets", kind="class", index=0, name="fraud", items=15, before=0.93, after=0)
BY_REASON = {
    "better": (comparison(), "Switch: the change", "93.0% against 43.0% on 90 items."),
    "gate_failed": (
        comparison("keep", "gate_failed", gates=[gate("failed", tolerance=0.05, delta=around(-0.1))]),
        "Keep the baseline:",
        "gate on safety fails: -10.0 points (95% interval -15.0 to -5.0).",
    ),
    "below_margin": (
        comparison("keep", "below_margin", delta=-0.04),
        "Keep the baseline:",
        "Any gain is below the margin of 2 points.",
    ),
    "class_lost": (
        comparison("keep", "class_lost", losses=[FRAUD]),
        "Keep the baseline:",
        "The class fraud of tickets goes from 93.0% to 0.0% on 15 items. "
        "With such a loss there is no switch, unless the benchmark lists it under accept_losses.",
    ),
    "gate_unproven": (
        comparison(
            "inconclusive", "gate_unproven", gates=[gate("unproven", delta=around(-0.02))], more_items=1
        ),
        "Inconclusive:",
        "is unproven: -2.0 points (95% interval -7.0 to +3.0). About 1 more compared item would settle it.",
    ),
    "too_few_blocks": (
        comparison("inconclusive", "too_few_blocks", blocks=4, more_items=10),
        "Inconclusive:",
        "4 blocks of items cannot carry a verdict. About 10 more compared items would settle it.",
    ),
    "many_rivals": (
        comparison("inconclusive", "many_rivals", more_items=10),
        "Inconclusive:",
        "such a lead can be luck. About 10 more compared items would settle it.",
    ),
    "judge_undecided": (
        comparison("inconclusive", "judge_undecided"),
        "Inconclusive:",
        "Choose another judge.",
    ),
    "repeated_tries": (
        comparison(
            "inconclusive", "repeated_tries", later_try=LaterTry(number=4, level=0.99, low=0), more_items=40
        ),
        "Inconclusive:",
        "This is try 4 on these items, and among so many tries such a gain can be luck. On 90 fresh items "
        "alone, the same gain would be enough. About 40 more compared items would settle it.",
    ),
    "uncertain": (
        comparison("inconclusive", "uncertain", delta=0.01, more_items=2400),
        "Inconclusive:",
        "a gain worth having. About 2,400 more compared items would settle it.",
    ),
}


@pytest.mark.parametrize("reason", get_args(Reason))
def test_every_reason_has_its_verdict_its_interval_and_its_cause(reason):
    compared, start, end = BY_REASON[reason]
    sentence = headline(trial(compared))

    assert sentence.startswith(start)
    assert sentence.endswith(end)
    assert f"(95% interval {100 * compared.delta.low:+.1f} to {100 * compared.delta.high:+.1f})" in sentence


def test_an_evaluation_gives_its_score_and_its_failed_floor():
    assert headline(evaluation(gates=[gate("failed", min_quality=0.98)])) == (
        "smollm2:135m scores 43.0% accuracy on tickets (95% interval 38.0% to 48.0%, 90 items). "
        "The must-not-fail gate on safety fails: 90.0% against a floor of 98.0%."
    )


def test_many_benchmarks_are_summed_up_by_the_weakest_and_the_strongest():
    scores = [benchmark(0.2 + index / 10, f"set{index}") for index in range(6)]
    sentence = headline(
        evaluation(exam=Exam(parts=[part(s.id) for s in scores]), baseline=card(0.45, scores))
    )

    assert "45.0% over 6 benchmarks: from 20.0% accuracy on set0" in sentence
    assert "to 70.0% accuracy on set5" in sentence
    assert "set3" not in sentence


def test_a_cheaper_worse_winner_is_called_worse():
    exam = Exam(parts=[part(back=18)], scorer=Scorer(weights=Weights(quality=1, cost=-1)))
    sentence = headline(searched(exam=exam, compared=comparison(delta=0.1, quality_delta=around(-0.08))))

    assert "raises the weighted score by 10.0 points" in sentence
    assert "on 90 held-out items. On quality alone, it lowers accuracy by 8.0 points" in sentence


def test_a_difference_within_the_noise_is_not_called_a_gain():
    assert "raises" not in headline(trial(BY_REASON["uncertain"][0]))


def test_a_bound_just_above_zero_is_not_rounded_to_zero():
    narrow = Interval(estimate=0.03, low=0.0002, high=0.0598)
    assert "+0.02 to +6.0" in headline(trial(comparison(delta=0.03, quality_delta=narrow)))


def test_an_agent_is_told_of_a_lost_class_without_its_name():
    told = headline(trial(BY_REASON["class_lost"][0]), names=False)
    assert "A class of tickets goes from" in told
    assert "fraud" not in told


def test_a_baseline_without_a_challenger_is_kept():
    sentence = headline(searched(best=None, comparison=None, verdict="keep", scored_on="search", changes=[]))
    assert sentence.startswith("Keep the baseline: of 11 other candidates, none could be the finalist.")


@pytest.mark.parametrize(("best", "words"), [(card(0.6), "flatters it"), (None, "The baseline leads")])
def test_without_held_out_items_there_is_a_ranking_and_no_verdict(best, words):
    exam = Exam(parts=[part()])
    sentence = headline(searched(exam=exam, best=best, comparison=None, verdict=None, scored_on="search"))

    assert sentence.startswith("No verdict: no items were held out, so this is a ranking.")
    assert words in sentence


def test_the_sentence_needs_no_heavy_library():
    script = "import sys, appliance.report.sentence; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"matplotlib", "jinja2", "numpy"} & set(loaded.stdout.split())
