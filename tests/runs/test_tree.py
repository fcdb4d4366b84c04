import json
import shutil
import signal
import threading
from collections import Counter
from itertools import groupby
from pathlib import Path

import pytest

from support.scripted import Scripted, question, reply
from support.terminal import knows, number_of, tickets, until

RETRIEVAL = {"corpus": "solved", "embedding_model": "embedder"}
SEARCH = {"mode": "v2", "search": {"retrieval": RETRIEVAL}, "resources": {"max_requests": 600}}


def accuracy(request):
    return 0.3 + 0.2 * ("format" in request) + 0.45 * (len(request["messages"]) > 2)


def items_of(requests):
    return [request for request in requests if "Instruction:" not in question(request)]


def outcome(desk, summary):
    tree = desk.metrics(summary)["tree"]
    nodes = [(node["change"], node["status"], node["items"], node["score"]) for node in tree["nodes"]]
    return summary["verdict"], summary["delta"], summary["changes"], nodes


@pytest.fixture
def stocked(desk):
    desk.evalset(rows=tickets(150))
    desk.corpus()
    desk.ollama.script = knows(accuracy)
    return desk


def test_a_search_finds_the_gain_within_its_cap_and_opens_the_sealed_blocks_to_two(stocked):
    summary = stocked.run(**SEARCH)
    assert summary["verdict"] == "switch"
    assert summary["best"]["quality"] > 0.7
    assert summary["requests"] == len(stocked.ollama.chats) + len(stocked.ollama.embeds) <= 600
    rows = stocked.samples(summary)
    assert min(row["block"] for row in rows) >= 21
    assert summary["best"]["items"] == summary["baseline"]["items"] == len(rows) / 2
    asked = list(map(number_of, items_of(stocked.ollama.chats)))
    held_out = set(asked[-len(rows) :])
    assert len(held_out) == len(rows) / 2
    assert not held_out & set(asked[: -len(rows)])

    stocked.appliance("runs", "export", summary["run_id"], "--out", "pack.zip")
    stocked.appliance("verify", "pack.zip", "--key", stocked.json("key", "show")["path"])
    again = stocked.run(**SEARCH)
    assert (again["requests"], outcome(stocked, again)) == (0, outcome(stocked, summary))
    assert stocked.metrics(again)["datasets"][0]["exposed_blocks"] == len(rows) / 10


@pytest.mark.parametrize("dies_at", ["an item", "the rewrite"])
def test_a_search_ends_the_same_when_its_first_endpoint_dies(stocked, dies_at):
    first, answer = stocked.ollama, stocked.ollama.script

    def dying(request):
        if dies_at == "an item" or "Instruction:" in question(request):
            first.stop()
        return answer(request)

    with Scripted(answer) as second:
        undisturbed = outcome(stocked, stocked.run(**SEARCH, endpoints=[second.url]))
        first.script = dying
        first.models["small"]["digest"] = second.models["small"]["digest"] = "0" * 64
        assert outcome(stocked, stocked.run(**SEARCH, endpoints=[second.url])) == undisturbed
        assert len(items_of(second.chats)) < len(second.chats)


def test_the_winner_runs_as_a_spec(stocked):
    summary = stocked.run(**SEARCH)
    stocked.appliance("runs", "winner", summary["run_id"], "--out", "winner.yaml")
    evaluated = stocked.json("run", "winner.yaml")
    assert (
        stocked.metrics(evaluated)["baseline"]["candidate"] == stocked.metrics(summary)["best"]["candidate"]
    )
    assert evaluated["cache_hits"] > 0


def test_a_plain_race_keeps_each_models_requests_together(desk):
    desk.evalset(rows=tickets(300))
    race = {"mode": "v2", "models": ["large"], "search": {"expanders": []}}
    summary = desk.run(**race)
    assert (summary["verdict"], summary["best"]["model"]) == ("switch", "large")
    assert len(desk.metrics(summary)["tree"]["nodes"]) == 2
    assert min(len(list(run)) for _, run in groupby(r["model"] for r in desk.ollama.chats)) >= 5
    ranking = desk.run(**race | {"search": {"expanders": [], "holdout": 0}})
    assert (ranking["verdict"], ranking["delta"], ranking["best"]["model"]) == (None, None, "large")


def test_a_node_that_the_server_rejects_is_closed_and_the_tree_goes_on(stocked):
    sound = stocked.ollama.script
    stocked.ollama.script = lambda r: (400, {"error": "no"}) if r["model"] == "large" else sound(r)
    summary = stocked.run(models=["large"], **SEARCH)
    assert summary["verdict"] == "switch"
    assert [
        n["status"]
        for n in stocked.metrics(summary)["tree"]["nodes"]
        if n["parent"] == 0 and n["candidate"]["model"]["name"] == "large"
    ] == ["closed"]


def test_a_node_that_hits_its_token_cap_is_repaired(desk):
    desk.evalset(rows=tickets(300))
    sound = desk.ollama.script
    cramped = lambda r: r["model"] == "large" and r["options"]["num_predict"] < 30  # noqa: E731
    desk.ollama.script = lambda r: reply("Well,", done_reason="length") if cramped(r) else sound(r)
    keys = {
        "mode": "v2",
        "models": ["large"],
        "decoding": {"max_tokens": 20},
        "resources": {"max_requests": 1500},
    }
    summary = desk.run(search={"expanders": ["temperature"]}, **keys)
    assert (summary["verdict"], summary["best"]["model"]) == ("switch", "large")


def test_expanders_that_cannot_apply_are_skipped_with_a_notice(desk):
    desk.evalset()
    search = {
        "expanders": ["rag_toggle", "chunk_size", "temperature"],
        "scorer": {"weights": {"quality": 1, "variance": -1}},
    }
    notices = " ".join(desk.run("--dry-run", mode="v2", search=search)["notices"])
    assert all(word in notices for word in ("rag_toggle", "chunk_size", "variance"))


def test_the_time_budget_stops_a_run_whose_server_hangs(desk):
    desk.evalset()
    release = threading.Event()
    desk.ollama.script = lambda request: release.wait(120) and ""
    summary = desk.run(code=1, resources={"time_budget_minutes": 0.05})
    release.set()
    assert "time_budget_minutes" in summary["error"]


@pytest.mark.parametrize("way", ["kill", "interrupt", "cancel"])
def test_a_stopped_search_resumes_to_the_same_result(stocked, way, tmp_path, monkeypatch):
    stocked.appliance("runs", "list")
    shutil.copytree(stocked.store.root, tmp_path / "twin")
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("APPLIANCE_HOME", str(tmp_path / "twin"))
        undisturbed = outcome(stocked, stocked.run(**SEARCH))
    needed = Counter(map(json.dumps, items_of(stocked.ollama.chats)))
    stocked.ollama.chats.clear()

    sound, command = stocked.ollama.script, ("run", stocked.spec(run_id="long", **SEARCH))
    stops = [7, needed.total() // 2, needed.total() - 10] if way == "kill" else [needed.total() // 2]
    for stop in stops:
        release = threading.Event()
        stocked.ollama.script = lambda r, s=stop, e=release: (
            (len(stocked.ollama.chats) < s or e.wait(60)) and sound(r)
        )
        process = stocked.start(*command)
        until(lambda stop=stop: len(stocked.ollama.chats) >= stop)
        if way == "cancel":
            assert "is running" in stocked.appliance("runs", "resume", "long", code=2).stderr
            stocked.appliance("runs", "cancel", "long")
        else:
            process.send_signal(signal.SIGKILL if way == "kill" else signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
        assert stocked.json("runs", "show", "long")["status"] == ("failed" if way == "kill" else "cancelled")
        release.set()
        command = ("runs", "resume", "long")

    assert outcome(stocked, stocked.json(*command)) == undisturbed
    sent = Counter(map(json.dumps, items_of(stocked.ollama.chats)))
    assert sent.keys() == needed.keys()
    assert (sent - needed).total() <= 25 * len(stops)


def test_a_detached_run_can_be_watched_to_its_end(desk):
    desk.evalset()
    run_id = desk.run("--detach")["run_id"]
    summary = desk.json("runs", "watch", run_id)
    assert summary["status"] == "completed"
    assert (Path(summary["artifacts"]) / "report.html").exists()
