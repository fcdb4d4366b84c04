from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.papers.passages import passages
from appliance.report.canvas import png
from appliance.report.critic.prose import objections
from appliance.report.critic.release import TITLE, figure_flaws, released
from appliance.report.document import Paragraph, Plot, Section, Table
from appliance.report.interval_plot import levels_plot
from appliance.report.markdown import markdown
from appliance.report.render import draft
from appliance.report.sentence import headline
from appliance.schema.exam import Exam
from appliance.schema.review import Review, Written
from appliance.schema.tree import AgentLog
from appliance.schema.verdict import Gate
from support.made_up_results import around, card, comparison, evaluation, part, searched, tree, trial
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


@pytest.fixture(scope="module")
def search():
    nodes = [
        node.model_copy(update={"source": "planner", "hypothesis": "It gains 99% <b>.", "citations": cites})
        if node.id in (1, 3)
        else node
        for node in tree().nodes
        for cites in [(PASSAGE.id, "00000000-000000")]
    ]
    log = AgentLog(role="planner", model="m", calls=4, unusable=1, refused=["set_budget"])
    grown = tree().model_copy(update={"nodes": tuple(nodes), "agents": (log,)})
    results = searched(compared=SWITCH.comparison, tree=grown, review=Review(passages=[PASSAGE]))
    return results, draft(results)


def findings(document):
    (section,) = (section for section in document.sections if section.title == TITLE)
    return [(row[1], row[3]) for block in section.blocks if isinstance(block, Table) for row in block.rows]


def planted(document, *blocks):
    first, *rest = document.sections
    return replace(document, sections=[Section(first.title, [*first.blocks, *blocks]), *rest])


def test_a_sound_report_passes_with_or_without_the_reporter(search):
    results, document = search
    cited = f"Retrieval of labelled examples raised accuracy by 31 points [{PASSAGE.id}]."
    written = [Written(topic="summary", text=SOUND), Written(topic="literature", text=cited)]
    plain = released(document, results)
    told = released(
        document, results.model_copy(update={"review": Review(written=written, passages=[PASSAGE])})
    )

    assert findings(plain) == findings(told) == []
    assert (plain.plots, plain.cautions) == (document.plots, document.cautions)
    assert [section.blocks[0].text for section in told.sections[:2]] == [SOUND, cited]
    assert all(
        words in markdown(told) for words in ("That gave no finding", "Zoë K. Müller et al. (2021)", "page 1")
    )


@pytest.mark.parametrize(
    ("sentence", "check"),
    [
        ("The finalist scores 97.0%.", "number"),
        ("Retrieval is known to help [0123abcd-999999].", "citation"),
        ("The finalist is worse than the baseline.", "claim"),
    ],
)
def test_a_planted_fault_is_flagged_in_a_plain_section_and_replaced_in_a_written_one(search, sentence, check):
    results, document = search
    flagged = released(planted(document, Paragraph(sentence)), results)
    review = Review(written=[Written(topic="summary", text=f"{SOUND} {sentence}")], passages=[PASSAGE])
    replaced = released(document, results.model_copy(update={"review": review}))

    assert (findings(flagged), findings(replaced)) == ([(check, "flagged")], [(check, "replaced")])
    assert "1 open objection" in flagged.cautions[0]
    assert SOUND not in markdown(replaced)
    assert "The finalist scores 93.4% accuracy on tickets" in markdown(replaced)


def test_a_weighted_score_and_a_harnesss_own_metric_raise_no_false_alarm():
    weighted = Exam(parts=[part(metric="bleu")], scorer={"weights": {"quality": 1, "cost": -0.25}})
    cheaper = trial(comparison(delta=0.1, quality_delta=around(-0.07)), exam=weighted)
    gated = GATED.model_copy(update={"exam": Exam(parts=[part(metric="bleu")])})

    assert [findings(released(draft(results), results)) for results in (cheaper, gated)] == [[], []]


def test_an_overclaim_in_the_headline_is_caught():
    document = replace(draft(OPEN), headline="The change clearly outperforms the baseline.")
    assert findings(released(document, OPEN)) == [("claim", "flagged")]


def test_an_empty_figure_is_withheld(search):
    results, document = search
    empty = Plot("empty", "Nothing.", levels_plot(["tickets"], {"Result": [None]}, "Accuracy"))
    out = released(planted(document, empty), results)

    assert (findings(out), out.plots) == ([("figure", "withheld")], document.plots)
    assert "The figure empty is withheld: it shows no data." in markdown(out)


def test_a_figure_needs_labels_intervals_and_data_inside_its_frame():
    def flaws(**settings):
        def draw(axes):
            axes.plot([1, 2], [1, 2], "o")
            axes.axvline(5.5)
            axes.set(**settings)

        return figure_flaws(Plot("x", "", png(1, draw)))

    assert flaws(xlabel="a") == ["its y axis has no label", "it shows no interval"]
    assert flaws(ylabel="b", xlim=(5, 6)) == ["it shows no data", "its x axis has no label"]


def test_the_report_says_who_proposed_each_node_and_how_each_source_fared(search):
    results, document = search
    text = markdown(released(document, results))

    assert "| planner | the planner agent | 2 | 1 |" in text
    assert "| rules | the deterministic proposer | 9 | 0 |" in text
    assert f"| It gains 99% \\<b\\>. | `[{PASSAGE.id}]` |" in text
    assert "| planner | `m` | 4 | 1 | set_budget |" in text
    assert "00000000-000000" not in text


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
