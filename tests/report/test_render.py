import base64
import re
from html.parser import HTMLParser

import matplotlib
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from appliance.report.canvas import label
from appliance.report.document import Bullets, Document, Paragraph, Section, Table, visible
from appliance.report.findings import ADVICE
from appliance.report.markdown import markdown
from appliance.report.render import write_report
from appliance.report.sentence import headline
from appliance.report.tree_plots import MOST_ROWS, pruned
from appliance.schema.candidate import Candidate
from appliance.schema.results import ApprovalUse
from appliance.schema.tally import Fault
from appliance.schema.verdict import wilson
from support.made_up_results import START, card, dataset, evaluation, searched, tree, trial

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

AWKWARD = (
    "<script>alert(1)</script>",
    "![x](http://localhost/x.png)",
    "a | b \\| c",
    r"$5 or $\frac{10",
    "**bold** _it_ `code` ~~gone~~ &amp;",
    "{{ 7 * 7 }}",
    "返金",
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        if data.strip() and self.tags[-1] not in ("style", "title"):
            self.texts.append(data.strip())

    @property
    def text(self):
        return "\n".join(self.texts)


def from_markdown(text):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))


def both(results, folder):
    write_report(results, folder)
    html, text = ((folder / name).read_text(encoding="utf-8") for name in ("report.html", "report.md"))
    return Page(html), from_markdown(text)


def test_a_report_leads_with_the_verdict_and_ends_with_the_audit(tmp_path):
    approval = ApprovalUse(id="ap-3", approver="ada", approved_at=START, reason="urgent", self_approved=True)
    used = dataset(earlier_runs=3, exposed_blocks=2, exposed_items=7, most_reads=2)
    results = trial(approval=approval, patch_digest="f" * 64, datasets=[used], cache_hits=55, notices=["Hm."])

    for page in both(results, tmp_path):
        top, audit = page.text.split("What changed")[0], page.text.split("\nAudit\n")[1]
        assert page.texts[1] == headline(results)
        assert "Self-approved: ada" in top
        assert "Earlier runs had read items of tickets" in top
        assert all(fact in page.text for fact in ("made 55 more unnecessary", "Hm.", "7 of the items"))
        assert all(fact in audit for fact in ("run-7", "2026-01", "d" * 64, "e" * 64, "f" * 64, "ap-3"))
        assert page.texts[-1].startswith("AI-assisted")


def test_the_page_embeds_the_plots_that_the_markdown_links(tmp_path):
    page, text = both(searched(), tmp_path)

    embedded = [base64.b64decode(source.removeprefix("data:image/png;base64,")) for source in page.sources]
    assert embedded == [(tmp_path / source).read_bytes() for source in text.sources]
    assert {path.stem for path in (tmp_path / "plots").iterdir()} == {
        *("scores", "difference", "classes_1", "tree", "contributions", "pareto", "budget")
    }
    assert not re.search(r"url\(|@import|<script|<link", (tmp_path / "report.html").read_text())
    assert "Search scores are optimistic" in page.text
    assert "ordered 71% of 58 unseen pairs" in page.text
    assert "2,880 requests (this run needed 6% of that)" in page.text


def test_users_text_stays_text_everywhere(tmp_path):
    candidate = Candidate(model="m", prompt={"system": "```\n</pre><script>\n```\n# Title \x1b[2J"})
    results = searched(
        best=card(0.9, classes=AWKWARD, candidate=candidate),
        changes=AWKWARD,
        notices=AWKWARD,
        tree=tree(changes=AWKWARD),
        submitter=AWKWARD[0],
    )

    for page in both(results, tmp_path):
        assert not {"script", "a", "s"} & set(page.tags)
        assert (page.tags.count("img"), page.tags.count("h1"), page.tags.count("pre")) == (7, 1, 3)
        assert all(page.texts.count(text) >= 4 for text in AWKWARD)
        assert "\x1b" not in page.text


@given(st.text("\\`*_[]()<>&|~$#!-+=:/.@;1aw \n\t\x1b", min_size=1, max_size=12).filter(str.strip))
def test_any_text_survives_markdown_unchanged(text):
    blocks = [Paragraph(text), Bullets([text]), Table(["h"], [[text]])]
    page = from_markdown(markdown(Document(text, text, "plain", [text], [], Section("s", blocks))))

    shown = " ".join(visible(text).split())
    assert page.texts == [shown, shown, shown, "s", shown, shown, "h", shown]


def test_every_fault_is_counted_and_comes_with_advice(tmp_path):
    page, _ = both(evaluation(baseline=card(0.4, errors=dict.fromkeys(Fault, 3))), tmp_path)

    assert all(f"{fault}\n3 of 90\n{ADVICE[fault]}" in page.text for fault in Fault)
    assert f"{3 * len(Fault)} of 90 items got no gradable answer" in page.texts[2]


def test_a_table_has_every_class_where_the_plot_has_the_weakest(tmp_path):
    classes = [f"intent_{index}" for index in range(77)]
    page, _ = both(evaluation(baseline=card(0.5, classes=classes)), tmp_path)

    assert set(classes) <= set(page.texts)
    assert "The weakest 25 of 77" in page.text


def test_a_large_tree_is_cut_to_a_page_with_the_winner_and_no_orphan():
    large = tree(100)
    shown = {node.id: node for node, _ in pruned(large)}

    assert len(shown) == MOST_ROWS
    assert large.winner in shown
    assert all(node.parent in shown for node in shown.values() if node.id)


def test_a_search_that_never_left_the_baseline_is_reported(tmp_path):
    bare = tree(1).model_copy(update={"steps": (), "contributions": (), "surrogate": None, "front": ()})
    results = searched(tree=bare, best=None, comparison=None, verdict="keep", scored_on="search")

    assert both(results, tmp_path)[0].texts[1].startswith("Keep the baseline")


def test_equal_results_give_equal_files_whatever_the_users_plot_settings(tmp_path):
    write_report(evaluation(), tmp_path / "first")
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "red"}):
        write_report(evaluation(), tmp_path / "second")

    assert (tmp_path / "first/report.html").read_bytes() == (tmp_path / "second/report.html").read_bytes()


def test_a_label_keeps_both_ends_and_is_never_a_row_of_boxes():
    assert label("balance_not_updated_after_cheque_or_cash_deposit", "") == (
        "balance_not_updated_after_c…cash_deposit"
    )
    assert label("返金", "(row 1)") == "(row 1)"


@pytest.mark.parametrize(("right", "items"), [(0, 10), (7, 15), (81, 263), (40, 40)])
def test_wilsons_interval_is_scipys(right, items):
    from scipy.stats import binomtest

    ours, theirs = wilson(right / items, items), binomtest(right, items).proportion_ci(method="wilson")
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=1e-4)
