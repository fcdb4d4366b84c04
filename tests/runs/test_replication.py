"""Replications, and what else follows a run: its report, estimates from it, and comparisons with it."""

import hashlib
from datetime import UTC, datetime, timedelta

import pytest

from appliance.accounts.local_user import local_person
from appliance.governance import approvals, evidence, keys
from appliance.governance.verification import verify_pack
from appliance.results import reporting, trees, wrong_answers
from appliance.results.comparing import contrast
from appliance.results.estimating import estimate
from appliance.runs import lifecycle, replication
from appliance.runs.standalone import local_dispatcher
from appliance.runs.submission import Submission
from appliance.schema.errors import BadInput
from appliance.store import approval_rows, run_rows
from support.plans import plan_file
from support.scripted import Scripted
from support.terminal import knows, number_of, tickets


@pytest.fixture(scope="module")
def dispatcher():
    with local_dispatcher() as shared:
        yield shared


class Bench:
    def __init__(self, desk, dispatcher):
        self.desk, self.dispatcher, self.store, self.me = (
            desk,
            dispatcher,
            desk.store,
            local_person(desk.store),
        )

    def finish(self, run, watcher=lambda news: None):
        return lifecycle.carry_out(self.store, self.dispatcher, self.me, run.id, watcher)

    def submit(self, **keys):
        return lifecycle.submit(self.store, self.me, plan_file(self.store, self.me, self.desk.spec(**keys)))

    def run(self, **keys):
        return self.finish(self.submit(**keys))

    def replicate(self, run_id, repeats, endpoint=None):
        return self.finish(replication.begin(self.store, self.me, run_id, repeats, endpoint))

    def approve(self, summary):
        approvals.approve(self.store, self.me, summary.approval_id, "fine")
        return self.finish(lifecycle.reopen(self.store, self.me, summary.run_id))

    def verifies(self, run_id):
        out = self.desk.folder / f"{run_id}.zip"
        evidence.export(self.store, self.me, run_id, out)
        return verify_pack(out, keys.describe(self.store).path).ok


@pytest.fixture
def bench(desk, dispatcher):
    return Bench(desk, dispatcher)


V1 = {"mode": "v1", "change": {"model": "large"}}


def digests(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


def test_each_repeat_sends_every_request_again_with_the_same_seeds(bench, scripted):
    bench.desk.evalset()
    first = bench.run(**V1, seeds=[7], resources={"max_requests": 120})
    sent, sealed = len(scripted.chats), digests(bench.store.run_folder(first.run_id))

    again = bench.replicate(first.run_id, 2)
    assert (again.requests, again.cache_hits, len(scripted.chats)) == (240, 0, 3 * sent)
    assert len({chat["options"]["seed"] for chat in scripted.chats}) == len(
        {chat["options"]["seed"] for chat in scripted.chats[:sent]}
    )
    found = again.replication
    assert (found.holds, found.repeats, again.replicates) == (True, (found.original,) * 2, first.run_id)
    assert (found.spread["delta"].mean, found.spread["delta"].deviation) == (first.delta.estimate, 0)
    assert found.model_changes == ()
    assert again.headline.startswith("The verdict holds: switch in 2 of 2 repeats.")
    assert bench.verifies(again.run_id)
    assert wrong_answers.snippet_files(bench.store, bench.me, again.run_id)

    made = reporting.report(bench.store, bench.me, first.run_id)
    assert made.replications == (again.run_id,)
    assert all("The verdict holds" in text and "AI-assisted" in text for text in (made.markdown, made.html))
    assert "plots/scores.png" in reporting.save(made, bench.store, bench.desk.folder / "out")
    with pytest.raises(BadInput, match="sealed run"):
        reporting.save(made, bench.store, bench.store.run_folder(first.run_id))
    assert digests(bench.store.run_folder(first.run_id)) == sealed
    for repeats in (0, 21):
        with pytest.raises(BadInput, match="1 to 20"):
            bench.replicate(first.run_id, repeats)


def test_one_repeat_that_disagrees_is_the_one_on_record(bench, scripted):
    bench.desk.evalset()
    first = bench.run(**V1)
    scripted.script = knows(lambda r: 0.95 if r["model"] == "large" and len(scripted.chats) <= 240 else 0.5)
    scripted.version, scripted.models["large"]["digest"] = "0.25.0", "f" * 64

    again = bench.replicate(first.run_id, 2)
    found = again.replication
    assert [one.verdict for one in found.repeats] == ["switch", "inconclusive"]
    assert (found.holds, found.shown, again.verdict) == (False, 2, "inconclusive")
    assert (found.spread["delta"].least, found.spread["delta"].most) == (0, first.delta.estimate)
    assert [(drift.what, drift.after) for drift in found.model_changes] == [(scripted.uri("large"), "f" * 64)]
    assert ("0.24.0", "0.25.0") in {(drift.before, drift.after) for drift in found.environment_changes}
    assert bench.verifies(again.run_id)
    assert "did not repeat this result" in reporting.report(bench.store, bench.me, first.run_id).markdown


def test_a_searchs_approval_covers_its_replications_until_it_expires(bench, scripted):
    bench.desk.evalset(rows=tickets(150), requires_approval=True)
    scripted.models["weak"] = {"digest": "a" * 64}
    scripted.script = knows({"small": 0.4, "large": 0.95, "weak": 0.1})
    first = bench.approve(bench.run(mode="v2", models=["large", "weak"], search={"expanders": []}))
    assert first.verdict == "switch"
    del scripted.models["weak"]

    again = bench.replicate(first.run_id, 1)
    assert (again.approval_id, again.delta, again.requests) == (first.approval_id, first.delta, 90)
    assert bench.verifies(again.run_id)

    held = approvals.shown(bench.store, bench.me, first.approval_id)
    lapsed = held.model_copy(update={"expires_at": datetime.now(UTC) - timedelta(seconds=1)})
    assert approval_rows.replace(bench.store, held, lapsed)
    sent, late = len(scripted.chats), bench.replicate(again.run_id, 1)
    assert (late.status, late.replicates, len(scripted.chats)) == ("awaiting_approval", first.run_id, sent)
    assert bench.approve(late).replication.holds


def test_another_endpoint_can_stand_in_but_needs_its_own_approval(bench, scripted):
    bench.desk.evalset(requires_approval=True)
    first = bench.approve(bench.run(**V1))
    with Scripted(scripted.script) as other:
        scripted.stop()
        waiting = bench.replicate(first.run_id, 1, other.url)
        assert approvals.shown(bench.store, bench.me, waiting.approval_id).subject["endpoints"] == [other.url]
        found = bench.approve(waiting).replication
    assert (found.holds, found.model_changes, len(other.chats)) == (True, (), 120)


def test_a_search_that_compared_nothing_repeats_its_scores_and_opens_no_block(bench, scripted):
    bench.desk.evalset()
    first = bench.run(mode="v2", models=["large"], search={"expanders": [], "holdout": 0})
    read, scripted.chats = set(map(number_of, scripted.chats)), []
    again = bench.replicate(first.run_id, 1)
    assert (again.replication.holds, again.verdict, again.best) == (None, first.verdict, first.best)
    assert set(map(number_of, scripted.chats)) <= read
    assert bench.verifies(again.run_id)


def test_a_stopped_replication_goes_on_where_it_was(bench, scripted):
    bench.desk.evalset()
    first, script = bench.run(), scripted.script
    begun = replication.begin(bench.store, bench.me, first.run_id, 3)
    scripted.script = lambda request: (
        script(request) if len(scripted.chats) <= 140 else (400, {"error": "no"})
    )
    assert bench.finish(begun).status == "failed"
    scripted.script, scripted.chats = script, []

    ended = bench.finish(lifecycle.reopen(bench.store, bench.me, begun.id))
    assert len(scripted.chats) == 100
    assert (ended.replication.holds, len(ended.replication.repeats)) == (None, 3)


def test_a_tree_can_be_seen_while_it_grows(bench, monkeypatch):
    monkeypatch.setattr("appliance.runs.execute.journal._BEAT_SECONDS", 0)
    bench.desk.evalset(rows=tickets(150))
    run, seen = bench.submit(mode="v2", models=["large"], resources={"max_requests": 400}), []
    bench.finish(run, lambda news: seen.append(trees.tree(bench.store, bench.me, run.id)))
    final = trees.tree(bench.store, bench.me, run.id)
    sizes = [len(tree.nodes) for tree in seen if tree]
    assert seen[0] is None
    assert sizes == sorted(sizes)
    assert sizes[0] < sizes[-1] == len(final.nodes)
    assert seen[-1].winner == final.winner


def test_an_estimate_rests_on_earlier_runs_of_the_same_model_or_is_not_given(bench):
    bench.desk.evalset()

    def estimated(**keys):
        return estimate(bench.store, bench.me, Submission(spec=bench.desk.spec(**keys).read_text()))

    assert estimated().seconds is None
    assert "no earlier run here has timed small" in estimated().text
    first = bench.run()
    run_rows.update(bench.store, first.run_id, progress=first.progress.model_copy(update={"seconds": 120}))
    assert (estimated(seeds=[1, 2]).seconds, estimated().based_on) == (240, (first.run_id,))
    assert estimated(seeds=[1, 2]).text.startswith("About 4 minutes")
    assert estimated(resources={"time_budget_minutes": 1}).seconds == 60
    assert "has timed large" in estimated(**V1).text


def test_two_runs_on_the_same_items_differ_as_a_run_of_both_would_find(bench, scripted):
    bench.desk.evalset()
    small, both = bench.run(), bench.run(**V1)
    found = contrast(bench.store, bench.me, small.run_id, both.run_id)
    assert (found.paired["tickets"].delta, found.paired["tickets"].items) == (both.delta, 60)
    assert found.changes == both.changes
    assert contrast(bench.store, bench.me, small.run_id, bench.run(seeds=[5]).run_id).paired == {}
