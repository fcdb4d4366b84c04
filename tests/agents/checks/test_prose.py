import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.agents.checks.prose import objections
from appliance.papers.passages import passages
from appliance.report.sentence import headline
from appliance.schema.verdict import Gate
from support.made_up_results import card, comparison, evaluation, trial
from support.pdfs import PROSE, paper

(PASSAGE,) = passages(paper(PROSE.strip(), doi="10.5555/a.1"))
SWITCH = trial(comparison(delta=0.5044))
OPEN = trial(comparison("inconclusive", "uncertain", 0.02, more_items=300))
LOSS = trial(comparison("keep", "below_margin", -0.2))
GATED = trial(
    comparison(
        "keep", "gate_failed", gates=[Gate(benchmark="safety", status="failed", quality=0.7, items=40)]
    )
)
SOUND = "Switch: accuracy rises by 50.4 points (95% interval 45.4 to 55.4), from 43% to 93%."


def checks(text, results=SWITCH, topic="summary"):
    """What the sentence alone is faulted for."""
    return {fault.check for fault in objections(topic, text, results, [PASSAGE])} - {"wording"}


@pytest.mark.parametrize(
    "sentence",
    [
        "The change scores 93%, against 43.0% for the baseline.",
        "The baseline's accuracy is 0.43 on 90 items.",
        "It gains 50 percentage points (95% CI: +45.4 to +55.4).",
        "That is a 50.4-point gain, with an interval of 45–55 points.",
        "Accuracy is between 88 and 98%.",
        "It scores ninety-three percent, which doubles the accuracy.",
        "The relative gain is 117%.",
        "smollm2:135m retrieves the top 3 examples, in 180 requests.",
    ],
)
def test_honest_roundings_and_forms_pass(sentence):
    assert checks(sentence) == set()


@pytest.mark.parametrize(
    "sentence",
    [
        "The change scores 94%.",
        "The change scores 93.5%.",
        "It scores 95%.",
        "The baseline scores 93.4%.",
        "That is 43% for the change.",
        "Accuracy rose from 93% to 43%.",
        "Accuracy improves by 50.4%.",
        "It gains 55.4 points.",
        "The difference is -50.4 points.",
        "The run had 180 items.",
        "It scores ninety-nine percent.",
        "It triples the accuracy.",
    ],
)
def test_a_wrong_misplaced_or_flattering_number_is_caught(sentence):
    assert checks(sentence) == {"number"}


def test_nearly_all_is_not_rounded_to_all():
    assert checks("It scores 100%.", evaluation(baseline=card(0.996))) == {"number"}


@pytest.mark.parametrize(
    ("sentence", "true_of"),
    [
        ("The change is better than the baseline.", [SWITCH]),
        ("There is no doubt that it outperforms the baseline.", [SWITCH]),
        ("It not only runs but significantly improves results.", [SWITCH]),
        ("The baseline is outperformed by the change.", [SWITCH]),
        ("Compared with the baseline, the change is better.", [SWITCH]),
        ("The change raises accuracy.", [SWITCH, GATED]),
        ("The baseline is more accurate.", [LOSS]),
        ("The change lowers accuracy, so keep the baseline.", [LOSS]),
        ("The change does not improve accuracy.", [LOSS]),
        ("The change is no worse than the baseline.", [SWITCH, GATED]),
        ("There is no evidence of an improvement in accuracy.", [OPEN, LOSS]),
        ("An improvement in accuracy was not shown.", [OPEN, LOSS]),
        ("We recommend switching.", [SWITCH]),
        ("Do not switch yet.", [OPEN, LOSS, GATED]),
        ("The result is not conclusive.", [OPEN]),
        ("The change may be better.", [SWITCH, OPEN, LOSS, GATED]),
        ("A gate fails.", [GATED]),
        ("All gates passed.", []),
        ("There is no difference.", []),
        ("It always gives the right answer.", []),
        ("The change is cheaper.", []),
    ],
)
def test_a_claim_passes_under_the_verdicts_that_bear_it_out_and_no_others(sentence, true_of):
    cases = (SWITCH, OPEN, LOSS, GATED)
    assert [not checks(sentence, results) for results in cases] == [results in true_of for results in cases]


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Müller et al. (2021) found that labelled examples raised accuracy [ID].", set()),
        ("Labelled examples raised accuracy by 50.4 points [ID].", {"number"}),
        ("Lewis et al. (2020) found that labelled examples raised accuracy [ID].", {"citation"}),
        ("Labelled examples raised accuracy (Müller, 2019) [ID].", {"citation"}),
        ('It says "labelled examples never raised accuracy" [ID].', {"citation"}),
        ("Quantum annealing shortens protein folding [ID].", {"citation"}),
        ("Examples help [3].", {"citation"}),
        ("Studies show that examples help.", {"citation"}),
        ("Labelled examples raised accuracy, see https://doi.org/10.5555/b [ID].", {"citation"}),
    ],
)
def test_a_citation_must_be_a_stored_passage_that_says_so(sentence, expected):
    assert checks(sentence.replace("ID", PASSAGE.id), OPEN, "literature") == expected


def test_a_summary_must_give_the_verdict_and_the_interval():
    assert len(objections("summary", "The model was tried on some tickets.", SWITCH, [])) == 2


@given(st.integers(-380, 500), st.sampled_from(["better", "few", "gate"]))
def test_the_plain_headline_passes_as_a_summary_whatever_was_found(thousandths, kind):
    delta = thousandths / 1000 + 0.0001
    verdict = ("switch", "better") if delta > 0.05 else ("inconclusive", "uncertain")
    verdict = ("keep", "below_margin") if delta < -0.03 else verdict
    verdict = {"few": ("inconclusive", "too_few_blocks"), "gate": ("keep", "gate_failed")}.get(kind, verdict)
    gates = [Gate(benchmark="safety", status="failed", quality=0.7, items=40, min_quality=0.98)] * (
        kind == "gate"
    )
    results = trial(
        comparison(*verdict, delta, gates=gates, more_items=120), changes=['add "be 100% better"']
    )

    assert objections("summary", headline(results), results, []) == []
