import json
import math
import statistics
from collections import defaultdict
from pathlib import Path

import psutil
import pytest
from scipy import stats

from appliance.schema.policy import POOL
from support.scripted import Scripted, chance, question, reply, ruling
from support.terminal import LABELS, knows, number_of, tickets

LARGER = {"mode": "v1", "change": {"model": "large"}}
RETRIEVAL = {"corpus": "solved", "embedding_model": "embedder"}


def test_eval_scores_every_item_once_and_writes_its_files(desk):
    desk.evalset()
    summary = desk.run()
    right = sum(chance(number) < 0.5 for number in range(60))
    assert summary["baseline"] == {
        "model": "small",
        "quality": pytest.approx(right / 60),
        "items": 60,
        "errors": {},
    }
    assert (summary["status"], summary["verdict"], summary["requests"]) == ("completed", None, 60)
    assert sorted(map(number_of, desk.ollama.chats)) == list(range(60))

    folder = Path(summary["artifacts"])
    for name in ("metrics.json", "stdout.log", "stderr.log", "report.md", "report.html"):
        assert (folder / name).exists()
    assert list(folder.glob("plots/*.png"))
    assert sum(row["score"] for row in desk.samples(summary)) == right
    assert len({row["id"] for row in desk.samples(summary)}) == 60
    lock = json.loads((folder / "env.lock").read_text())
    assert lock["models"] == {
        desk.ollama.uri(): {"digest": desk.ollama.models["small"]["digest"], "ollama": "0.24.0"}
    }
    assert {"pydantic", "lm-eval"} <= lock["packages"].keys()
    assert list(lock["bundles"]) == ["tickets/1"]
    assert desk.json("runs", "show", summary["run_id"]) == summary == desk.json("runs", "list")[0]


def test_v1_gives_the_paired_interval_over_block_means(desk):
    desk.evalset(rows=tickets(100))
    summary = desk.run(**LARGER)
    gains = defaultdict(float)
    for row in desk.samples(summary):
        gains[row["block"]] += row["score"] / 5 * (1 if row["arm"] == "best" else -1)
    mean = statistics.mean(gains.values())
    half = stats.t.ppf(0.975, 19) * math.sqrt(statistics.variance(gains.values()) / 20 + 3 / 100**2)
    assert summary["delta"] == pytest.approx({"estimate": mean, "low": mean - half, "high": mean + half})
    assert (summary["verdict"], summary["best"]["model"]) == ("switch", "large")
    assert [request["model"] for request in desk.ollama.chats] == ["small"] * 100 + ["large"] * 100
    report = (Path(summary["artifacts"]) / "report.md").read_text()
    assert "AI-assisted" in report
    assert summary["run_id"] in report


def test_a_dry_run_counts_the_requests_and_sends_none(desk):
    desk.evalset()
    keys = LARGER | {"seeds": [1, 2, 2], "benchmarks": [{"id": "tickets", "limit": 42}]}
    assert desk.run("--dry-run", **keys)["requests"] == 160
    assert (desk.ollama.chats, desk.json("runs", "list")) == ([], [])
    assert desk.run(**keys)["requests"] == len(desk.ollama.chats) == 160


def test_a_repeat_comes_from_the_cache_until_something_that_matters_changes(desk):
    desk.evalset()
    first, second = desk.run(run_id="mine"), desk.run(run_id="mine")
    assert (second["run_id"], second["requests"], second["cache_hits"]) == ("mine-2", 0, 60)
    assert desk.samples(second) == desk.samples(first)
    assert desk.metrics(second)["baseline"]["seconds_per_item"] is None
    assert desk.metrics(second)["datasets"][0]["exposed_blocks"] == 12
    desk.ollama.models["small"]["digest"] = "retrained"
    assert desk.run()["requests"] == 60
    timed = {"search": {"scorer": {"weights": {"quality": 1, "latency": -0.1}}}}
    assert [desk.run(**timed)["requests"] for _ in range(2)] == [60, 60]


def test_a_candidates_faults_score_zero_under_their_own_codes(desk):
    def script(request):
        right = LABELS[number_of(request) % 3]
        return [
            right,
            "I would rather not say.",
            reply(right, done_reason="length"),
            reply(right + "!" * 40, done=False),
            (400, {"error": "the input length exceeds the context length"}),
        ][number_of(request) % 5]

    desk.evalset()
    desk.ollama.script = script
    baseline = desk.run()["baseline"]
    assert baseline["quality"] == 0.2
    assert baseline["errors"] == dict.fromkeys(
        ["no_answer", "token_cap", "repetition", "context_overflow"], 12
    )


def test_a_persistent_system_failure_gives_no_verdict_and_is_not_cached(desk):
    desk.evalset()
    sound = desk.ollama.script
    desk.ollama.script = lambda r: (404, {"error": "gone"}) if r["model"] == "large" else sound(r)
    failed = desk.run(code=1, resources={"patience_seconds": 0, "requests_in_flight": 2}, **LARGER)
    assert (failed["status"], failed["verdict"], failed["delta"]) == ("failed", None, None)
    assert "no longer on the endpoint" in failed["error"]
    # One job's three tries, and not three for each job.
    assert sum(request["model"] == "large" for request in desk.ollama.chats) <= 3 * 2
    desk.ollama.script = sound
    desk.ollama.chats.clear()
    assert desk.json("runs", "resume", failed["run_id"])["verdict"] == "switch"
    assert {request["model"] for request in desk.ollama.chats} == {"large"}


def test_a_model_replaced_during_a_job_yields_no_tally(desk):
    def script(request):
        desk.ollama.models["small"]["digest"] = "replaced"
        return "billing"

    desk.evalset()
    desk.ollama.script = script
    failed = desk.run(code=1)
    assert "digest" in failed["error"]
    assert failed["progress"]["done"] == 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"benchmarks": [{"id": "ticket"}]}, '"tickets"'),
        ({"benchmarks": [{"id": "tickets", "store_raw_outputs": True}]}, "store_raw_model_outputs"),
        ({"benchmarks": [{"id": "tickets", "source": "public"}]}, "source: internal"),
        ({"benchmarks": [{"id": "tickets", "metric": "macro-f1"}]}, '"macro_f1"'),
        ({"mode": "v1", "change": {"model": "larger"}}, 'no model "larger"'),
        ({"mode": "v1", "change": {"model": "embedder"}}, "cannot chat"),
        ({"mode": "v1", "change": {"decoding": {"temperature": 0}}}, "what the baseline sends it"),
        ({"mode": "v1", "change": {"decoding": {"constrained": False}}}, "as the baseline has it"),
        ({"mode": "v1", "change": {"decoding": {"tempreature": 1}}}, '"temperature"'),
        ({"decoding": {"think": True}}, "cannot think"),
        ({"retrieval": {"corpus": "tickets"}}, "purpose"),
        ({"endpoints": ["http://gpu.invalid:11434"]}, "allowed_endpoints"),
        ({"policy": {"allow_internal_data_access": False}}, "allow_internal_data_access"),
        ({"resources": {"max_requests": 59}}, "needs 60 requests"),
    ],
)
def test_the_whole_spec_is_checked_before_the_first_request(desk, keys, message):
    desk.evalset()
    assert message in desk.run(code=2, **keys)
    assert desk.ollama.chats == []
    assert not (desk.store.root / "runs").exists()


def test_a_dead_endpoint_and_a_damaged_bundle_are_named(desk):
    desk.evalset()
    desk.ollama.stop()
    assert "Start Ollama" in desk.run(code=2)
    dataset = desk.store.bundles / "tickets" / "1" / "dataset.parquet"
    dataset.chmod(0o600)
    dataset.write_bytes(dataset.read_bytes() + b" ")
    assert "tickets/1" in desk.run(code=2)


def test_a_failed_gate_exits_4_and_keeps_the_baseline(desk):
    desk.evalset()
    desk.evalset("safety", tickets(60, first=1000))
    desk.ollama.script = knows(lambda r: (r["model"] == "large") != (number_of(r) >= 1000))
    benchmarks = [{"id": "tickets"}, {"id": "safety", "must_not_fail": True}]
    summary = desk.run(code=4, benchmarks=benchmarks, **LARGER)
    assert (summary["verdict"], summary["delta"]["estimate"]) == ("keep", 1)
    floor = [{"id": "tickets", "must_not_fail": True, "min_quality": 0.9}]
    assert desk.run(code=4, benchmarks=floor)["gates"][0]["status"] == "failed"
    assert desk.run(benchmarks=floor, model=desk.ollama.uri("large"))["gates"][0]["status"] == "passed"


def test_retrieval_shows_similar_examples_and_never_an_evaluation_item(desk):
    desk.evalset()
    copies = [row | {"text": row["text"].upper() + "!"} for row in tickets(60)]
    desk.corpus(rows=copies + tickets(30, first=9000))
    desk.ollama.script = lambda request: (
        request["messages"][-2]["content"] if len(request["messages"]) > 2 else "?"
    )
    summary = desk.run(mode="v1", search={"retrieval": RETRIEVAL})
    assert (summary["verdict"], summary["best"]["quality"]) == ("switch", 1)
    assert "60 corpus rows match evaluation items and were left out." in summary["notices"]
    shown = [m["content"] for request in desk.ollama.chats for m in request["messages"][1:-1:2]]
    assert len(shown) == 180
    assert all(text.startswith("ticket 90") for text in shown)
    assert sum(len(request["input"]) for request in desk.ollama.embeds) == 90 + 60
    assert (
        summary["requests"]
        == len(desk.ollama.chats) + len(desk.ollama.embeds)
        <= summary["progress"]["planned"]
    )


def test_an_items_braces_stay_text(desk):
    desk.evalset(rows=[row | {"text": "{labels} {input} " + row["text"]} for row in tickets(10)])
    desk.run(prompt={"template": 'Like {"a": 1}: {input}'})
    assert all(question(r).startswith('Like {"a": 1}: {labels} {input} ticket') for r in desk.ollama.chats)


def test_the_manifest_decides_on_per_sample_rows_and_raw_outputs(desk):
    desk.evalset(allowed_outputs={"store_redacted_outputs": False})
    assert not (Path(desk.run()["artifacts"]) / "per_sample.jsonl").exists()
    assert not list(desk.store.root.glob("snippets/**/*.jsonl"))
    desk.evalset("open", data_classification="public")
    assert "output" not in desk.samples(desk.run(benchmarks=[{"id": "open"}]))[0]
    raw = desk.run(benchmarks=[{"id": "open", "source": "public", "store_raw_outputs": True}])
    assert {row["output"] for row in desk.samples(raw)} == set(LABELS)


def test_work_spreads_over_the_endpoints_that_hold_the_same_model(desk):
    desk.evalset(rows=tickets(200))
    with Scripted(desk.ollama.script, seconds=0.005) as twin, Scripted(desk.ollama.script) as stranger:
        desk.ollama.seconds = 0.005
        stranger.models["small"]["digest"] = "another build"
        summary = desk.run(endpoints=[twin.url, stranger.url])
    assert twin.chats
    assert stranger.chats == []
    assert sorted(map(number_of, desk.ollama.chats + twin.chats)) == list(range(200))
    assert any(stranger.url in notice for notice in summary["notices"])


def test_failures_can_be_inspected_once_the_first_endpoint_has_gone(desk):
    desk.evalset()
    with Scripted(desk.ollama.script) as twin:
        desk.policy(pools={POOL: [desk.ollama.url, twin.url]})
        run_id = desk.run(model=f"ollama://small@{POOL}")["run_id"]
        desk.ollama.stop()
        (seen,) = desk.json("runs", "inspect", run_id, "--limit", 1)
    assert seen["input"].startswith("ticket")
    assert seen["output"] != seen["target"]


def test_a_judge_grades_inside_the_worker(desk):
    def script(request):
        if request["model"] == "small":
            return "fine" if number_of(request) % 2 else "nonsense"
        return json.dumps({"verdict": ruling(request, accepted="fine")})

    desk.evalset(rows=tickets(20), task="judge")
    desk.ollama.script = script
    assert "judge: MODEL" in desk.run(code=2)
    summary = desk.run(judge="large")
    assert (summary["baseline"]["quality"], summary["requests"]) == (0.5, 40 + 36)
    desk.ollama.script = lambda request: "shrug"
    assert "judge" in desk.run(code=1, judge="large", seeds=[1])["error"]


def test_one_model_on_two_endpoints_is_timed_on_each(desk):
    desk.evalset()
    with Scripted(lambda request: reply(LABELS[0], eval_duration=990_000_000)) as slow:
        timed = {"scorer": {"weights": {"latency": -1}}}
        summary = desk.run(mode="v1", change={"model": slow.uri()}, search=timed)
        assert (len(desk.ollama.chats), len(slow.chats)) == (60, 60)
    cards = desk.metrics(summary)
    assert [cards[arm]["seconds_per_item"] for arm in ("baseline", "best")] == pytest.approx([0.03, 1])


def test_a_lost_workers_requests_count_against_the_cap_also_after_a_resume(desk):
    def fatal(request):
        if len(desk.ollama.chats) == 15:
            psutil.Process(process.pid).children()[0].kill()
        return LABELS[0]

    desk.evalset()
    desk.ollama.script = fatal
    process = desk.start("run", desk.spec(run_id="tight", resources={"max_requests": 65}))
    assert "used up resources.max_requests" in json.loads(process.communicate(timeout=120)[0])["error"]
    assert desk.json("runs", "resume", "tight", code=1)["requests"] == 25
    assert len(desk.ollama.chats) <= 25


def test_a_weight_or_gate_that_cannot_do_what_it_seems_to_is_named(desk):
    desk.evalset()
    assert "Write -0.3" in desk.run(code=2, search={"scorer": {"weights": {"quality": 1, "cost": 0.3}}})
    notices = desk.run("--dry-run", benchmarks=[{"id": "tickets", "must_not_fail": True}])["notices"]
    assert any("gates nothing" in notice for notice in notices)
