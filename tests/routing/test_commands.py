import csv
import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import httpx
import ollama
import pytest

from appliance.evalsets import keys
from appliance.schema.base import canonical
from support.leaks import PLANTED, holds, leaking
from support.scripted import question, reply
from support.terminal import LABELS, tickets, until

QUICK = ("--seeds", 1, "--requests", 12)


def asked_about(requests):
    return {int(n) for text in requests for n in re.findall(r"ticket (\d+)", text)[-1:]}


def labels(request):
    """Right on every ticket, and streamed word by word where that is asked."""
    numbers = re.findall(r"ticket (\d+)", question(request))
    text = f"{LABELS[int(numbers[-1]) % 3 if numbers else 0]} {PLANTED}"
    if not request["stream"]:
        return text
    lines = [*(reply(piece, done=False) for piece in re.findall(r"\w+ ?", text)), reply("")]
    return "\n".join(map(json.dumps, lines)).encode()


@contextmanager
def serving(desk, *flags):
    # Its checks come two seconds apart, which no test should wait for.
    start = "import appliance.serving.listening as s, appliance.cli as c; s.RECHECK_SECONDS = 0.2; c.main()"
    command = [sys.executable, "-c", start, "route", "serve", "triage", "--port", "0", "--no-token", *flags]
    with subprocess.Popen(command, stderr=subprocess.STDOUT, stdout=subprocess.PIPE, text=True) as server:
        try:
            said = server.stdout.readline()
            assert "http://127.0.0.1" in said, said
            yield server, re.search(r"http://[\d.:]+", said)[0]
        finally:
            server.terminate()


def test_a_router_is_trained_swept_served_and_withdrawn_and_no_text_is_kept(desk, routes):
    desk.ollama.script = labels
    rows = [row | {"text": f"{row['text']} {PLANTED}"} for row in tickets(50)]
    spec = routes(rows, topologies=["chain_of_thought", "hierarchical_review"])
    trained = desk.appliance("route", "train", spec)
    learnt = asked_about(map(question, desk.ollama.chats))
    assert learnt == asked_about(text for request in desk.ollama.embeds for text in request["input"])
    assert len(learnt) == 35

    desk.ollama.chats.clear()
    live = ("--live", "--rates", 200, "--mixed", 3, "--policies", "router,least-queue")
    swept = desk.appliance("route", "sweep", "triage", *QUICK, *live, "--json")
    assert asked_about(map(question, desk.ollama.chats)) == set(range(50)) - learnt
    sweep = json.loads(swept.stdout)
    assert [point["figures"]["accuracy"]["estimate"] for point in sweep["points"]] == [1, 1]
    assert (sweep["mixed_paths"]["live"], sweep["mixed_paths"]["simulated"]) == (1, 1)
    with (Path(sweep["files"]) / "telemetry.csv").open() as file:
        assert [row["ending"] for row in csv.DictReader(file)] == ["answered"] * 24

    with serving(desk) as (server, url):
        client = ollama.Client(url, trust_env=False)
        messages = [{"role": "user", "content": f"ticket 901 about {PLANTED}"}]
        whole = client.chat("triage", messages, options={"deadline": 50})
        assert (whole.message.content, whole.done_reason) == (f"delivery {PLANTED}", "stop")
        pieces = [part.message.content for part in client.chat("triage:1", messages, stream=True)]
        assert pieces == ["delivery ", PLANTED, ""]
        assert [model.model for model in client.list().models] == ["triage:latest"]
        assert client.show("triage").modelinfo["router.models"] == ["small", "large"]
        assert httpx.get(f"{url}/api/version", trust_env=False).json()["version"]
        lanes = httpx.get(f"{url}/api/load", trust_env=False).json()["lanes"]
        assert any(lane["end_to_end_latency"] and lane["inter_token_latency"] for lane in lanes)
        check_refusals(desk, url, messages)
        assert leaking(desk.store.root) == []

        desk.appliance("evalset", "withdraw", "tickets", "--reason", "asked for")
        assert server.wait(60) == 2
        logged = server.stdout.read()
    assert "withdrawn" in logged or "asked for" in logged
    assert not holds((logged + trained.stdout + trained.stderr + swept.stdout + swept.stderr).encode())
    assert not [path for path in (desk.store.root / "routing").rglob("*") if path.is_file()]
    assert desk.json("route", "list")[0]["checkpoint"] is None
    log = desk.appliance("audit", "list").stdout
    assert all(
        action in log for action in ("route.train", "route.checkpoint", "route.sweep_live", "route.serve")
    )


def check_refusals(desk, url, messages):
    def status(headers=(), content=None, **body):
        content = content or json.dumps({"model": "triage", "messages": messages} | body)
        answer = httpx.post(
            f"{url}/api/chat", content=content, headers=dict(headers), trust_env=False, timeout=60
        )
        assert not holds(answer.json()["error"].encode())
        return answer.status_code

    for deadline in (0, -1, "soon", "nan", True, [3], 10**400):
        assert status(options={"deadline": deadline}) == 400
    for odd in (PLANTED, [PLANTED], [{"role": "tool"}], [{"role": "assistant", "content": PLANTED}]):
        assert status(messages=odd) == 400
    assert [status(tools=[{}]), status(content=PLANTED), status(content="[" * 100_000)] == [400] * 3
    assert [status(model=PLANTED), status(content=" " * (2**20 + 1))] == [404, 413]
    assert [status({"Origin": "http://localhost"}), status({"Host": "example.org"})] == [403, 403]
    desk.ollama.script = lambda request: (500, {"error": PLANTED})
    assert status() == 502
    released = threading.Event()
    desk.ollama.script = lambda request: released.wait(60) and ""
    assert status({"X-Deadline": "0.3"}) == 504
    released.set()


def test_each_arm_is_sent_the_requests_of_a_run_and_only_once(desk, routes):
    desk.ollama.script = labels
    desk.corpus(purpose="retrieval")
    shared = {
        "examples": {"corpus": "solved", "count": 2},
        "decoding": {"constrained": True, "temperature": 0.5, "max_tokens": 300},
    }
    arm = {"strategies": ["concise"], "topologies": ["debate"], "models": [desk.ollama.uri()]}
    spec = routes(**arm, **shared)
    planned = desk.json("route", "train", spec, "--dry-run")
    assert not desk.ollama.chats
    first = desk.json("route", "train", spec)
    assert first["requests"] == len(desk.ollama.chats) + len(desk.ollama.embeds) <= planned["requests"]
    routed = {canonical(request) for request in desk.ollama.chats if "Proposed answer" in question(request)}

    desk.ollama.chats.clear()
    again = desk.json("route", "train", routes(**arm, **shared, on_time=0.9))
    assert (again["version"], desk.ollama.chats) == (2, [])
    desk.run(reasoning={"strategy": "concise", "topology": "debate"}, **shared)
    assert len(routed) == 35 * 3
    assert routed < set(map(canonical, desk.ollama.chats))


def test_measuring_goes_on_where_a_kill_stopped_it(desk, routes):
    calls, killed, script = count(), threading.Event(), desk.ollama.script
    stored = lambda: list((desk.store.root / "routing").glob("*/*/trials/*/*.json"))  # noqa: E731

    def stalling(request):
        if len(stored()) == 2 and not next(calls):
            killed.wait(60)
        return script(request) if "ticket" in question(request) else ""

    desk.ollama.script = stalling
    with desk.start("route", "train", spec := routes()) as training:
        until(lambda: len(stored()) == 2 or training.poll() is not None)
        training.kill()
    killed.set()
    desk.ollama.script = labels
    # Fifteen items for each model, a greeting for each, and one batch of embeddings.
    assert desk.json("route", "train", spec)["requests"] == 2 * 15 + 2 + 1


def test_a_killed_live_sweep_repeats_only_its_unfinished_run(desk, routes):
    desk.ollama.script, killed = labels, threading.Event()
    desk.appliance("route", "train", routes())
    desk.appliance("route", "sweep", "triage", *QUICK)
    sweep = ("route", "sweep", "triage", *QUICK, "--live", "--rates", "100,200", "--policies", "fixed")

    def stored():
        return list((desk.store.root / "routing").glob("*/*/stretches/*.json"))

    def answers_sent():
        desk.ollama.chats.clear()
        assert len(desk.json(*sweep)["points"]) == 2
        return sum("ticket" in question(request) for request in desk.ollama.chats)

    desk.ollama.script = lambda request: (killed.wait(60) and "") if stored() else labels(request)
    with desk.start(*sweep) as sweeping:
        until(lambda: stored() or sweeping.poll() is not None)
        sweeping.kill()
    killed.set()
    desk.ollama.script = labels
    # Once a sweep has ended, the next one measures anew.
    assert [answers_sent(), answers_sent()] == [12, 24]


def test_a_set_that_needs_approval_is_not_read_before_it_has_one(desk, routes):
    desk.ollama.script = labels
    spec = routes(settings={"requires_approval": True})
    waiting = desk.json("route", "train", spec, code=3)
    assert not desk.ollama.chats + desk.ollama.embeds
    desk.appliance("approvals", "approve", waiting["approval_id"], "--once", "--reason", "fine")
    assert desk.json("route", "train", spec)["status"] == "completed"
    assert desk.json("route", "sweep", "triage", code=3)["approval_id"] != waiting["approval_id"]


def test_evaluation_only_data_trains_nothing_and_may_be_swept(desk, routes):
    desk.ollama.script = labels
    desk.evalset("exam", tickets(50, first=500))
    assert "Refused by purpose" in desk.appliance("route", "train", routes(benchmark="exam"), code=2).stderr
    assert not desk.ollama.chats + desk.ollama.embeds
    spec = routes(benchmark={"id": "tickets", "limit": 45})
    checkpoint = Path(desk.json("route", "train", spec)["checkpoint"])
    sweep = desk.json("route", "sweep", "triage", "--evalset", "exam", *QUICK)
    assert (sweep["items"], len(sweep["points"])) == (50, 2 * 5)
    assert (Path(sweep["files"]) / "sweep.png").read_bytes().startswith(b"\x89PNG")

    def refusal():
        return desk.appliance("route", "serve", "triage", code=2).stderr

    desk.policy(allowed_endpoints=["gpu-1"])
    assert "allowed_endpoints" in refusal()
    desk.policy()
    desk.ollama.models["large"]["digest"] = "0" * 64
    assert '"large" has changed' in refusal()
    secret = keys.get(desk.store.bundles, "tickets/1")
    stored = keys.decrypt(secret, checkpoint.read_bytes())
    checkpoint.write_bytes(keys.encrypt(secret, stored.replace(b'"grace":0.25', b'"grace":0.5')))
    assert "was changed" in refusal()
    checkpoint.write_bytes(keys.encrypt(secret, b'{"format": 99}'))
    assert "Upgrade the appliance" in refusal()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"budget": {"low": 400}}, "above high"),
        ({"benchmark": {"id": "tickets", "limit": 20}}, "Use a larger set"),
        ({"max_requests": 10}, "max_requests is 10"),
        ({"embedding_model": "small"}, "cannot embed"),
        ({"settings": {"allowed_outputs": {"store_per_sample_scores": False}}}, "Refused by allowed_outputs"),
    ],
)
def test_a_spec_that_cannot_work_is_refused_before_any_request(desk, routes, keys, message):
    assert message in desk.appliance("route", "train", routes(**keys), code=2).stderr
    assert not desk.ollama.chats + desk.ollama.embeds


def test_a_cluster_is_told_that_routing_is_standalone(desk, routes, monkeypatch):
    spec = routes()
    monkeypatch.setenv("APPLIANCE_URL", desk.ollama.url)
    assert "Unset APPLIANCE_URL" in desk.appliance("route", "train", spec, code=2).stderr
