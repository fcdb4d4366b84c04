from dataclasses import replace

import pytest

from appliance.papers.passages import passages
from appliance.report.canvas import png
from appliance.report.critic.release import TITLE, figure_flaws, released
from appliance.report.document import Paragraph, Plot, Section, Table
from appliance.report.interval_plot import levels_plot
from appliance.report.markdown import markdown
from appliance.report.render import draft
from appliance.schema.exam import Exam
from appliance.schema.review import Review, Written
from appliance.schema.tree import AgentLog
from appliance.schema.verdict import Gate
from support.made_up_results import around, comparison, part, searched, tree, trial
from support.pdfs import PROSE, paper

(PASSAGE,) = passages(paper(PROSE.strip(), doi="10.5555/a.1"))
SWITCH = trial(comparison(delta=0.5044))
OPEN = trial(comparison("inconclusive", "uncertain", 0.02, more_items=300))
GATED = trial(
    comparison(
        "keep", "gate_failed", gates=[Gate(benchmark="safety", status="failed", quality=0.7, items=40)]
    )
)
SOUND = "Switch: accuracy rises by 50.4 points (95% interval 45.4 to 55.4), from 43% to 93%."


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
def test_a_planted_fault_is_flagged(search, sentence, check):
    results, document = search
    flagged = released(planted(document, Paragraph(sentence)), results)

    assert findings(flagged) == [(check, "flagged")]
    assert "1 open objection" in flagged.cautions[0]


def test_the_plain_summary_stands_in_where_no_draft_passed(search):
    results, document = search
    review = Review(written=[Written(topic="summary", text=None)], passages=[PASSAGE])
    text = markdown(released(document, results.model_copy(update={"review": review})))
    assert "The finalist scores 93.4% accuracy on tickets" in text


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
