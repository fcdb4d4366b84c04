import json

import pytest

from appliance.worker.request import conclusion
from support.scripted import question, reply
from support.terminal import LABELS, number_of, tickets

THOUGHT = "zqthoughtxv"


def thinker(request):
    """Right only as the one who decides. Every other turn says something that must not be kept."""
    number = number_of(request)
    if "settle the question" in question(request):
        return LABELS[number % 3]
    return f"{THOUGHT} so the answer is {LABELS[(number + 1) % 3]}"


@pytest.mark.parametrize(
    ("topology", "turns"), [("debate", 4), ("hierarchical_review", 3), ("parallel_verification", 3)]
)
def test_every_turn_counts_and_only_the_last_is_graded_or_seen(desk, scripted, topology, turns):
    desk.evalset(rows=tickets(10))
    scripted.script = lambda request: reply(thinker(request), eval_count=5)
    assert desk.run("--dry-run", reasoning=topology)["requests"] == 10 * turns
    done = desk.run(reasoning=topology)
    assert (done["requests"], len(scripted.chats)) == (10 * turns, 10 * turns)
    assert done["baseline"]["quality"] == 1
    assert desk.metrics(done)["baseline"]["tokens_per_item"] == 25 * turns
    deciding = [chat for chat in scripted.chats if "settle the question" in question(chat)]
    assert {question(chat).count(THOUGHT) for chat in deciding} == {turns - 1}
    stored = [path.read_bytes() for path in desk.store.root.rglob("*") if path.is_file()]
    assert not any(THOUGHT.encode() in content for content in stored)


def test_v1_compares_a_topology_with_none_and_replicates_it(desk, scripted):
    desk.evalset(rows=tickets(40))
    scripted.script = thinker
    change = {"reasoning": {"topology": "debate", "strategy": "flash"}}
    assert "needs 200 requests" in desk.run(mode="v1", change=change, resources={"max_requests": 199}, code=2)
    done = desk.run(mode="v1", change=change, resources={"max_requests": 200})
    assert (done["verdict"], done["requests"]) == ("switch", 200)
    assert "flash debate" in (desk.store.run_folder(done["run_id"]) / "report.md").read_text()
    desk.json("replicate", done["run_id"], "--repeats", 1)
    assert len(scripted.chats) == 400


def test_a_search_finds_a_topology_within_its_cap(desk, scripted):
    desk.evalset(rows=tickets(100))
    scripted.script = thinker
    done = desk.run(
        mode="v2", search={"expanders": ["strategy", "topology"]}, resources={"max_requests": 700}
    )
    assert done["verdict"] == "switch"
    assert done["requests"] == len(scripted.chats) <= 700
    assert "strategy" not in desk.run("--dry-run", mode="v2")["expanders"]


def test_a_strategy_sets_the_room_and_deepthink_uses_a_models_own_thinking(desk, scripted):
    desk.evalset(rows=tickets(5), max_tokens=10)
    scripted.models["large"]["capabilities"] = ["completion", "thinking"]
    sent = {}
    for model, strategy in [("small", s) for s in ("flash", "concise", "deepthink")] + [
        ("large", "deepthink")
    ]:
        desk.run(model=scripted.uri(model), reasoning={"strategy": strategy, "role": "maths"})
        chat = scripted.chats[-1]
        assert chat["messages"][0]["content"].startswith("You are a mathematician")
        sent[model, strategy] = (chat["options"]["num_predict"], chat.get("think"))
    assert list(sent.values()) == [(10, None), (202, None), (1034, None), (3082, None)]


def test_constrained_output_leaves_room_to_reason(desk, scripted):
    desk.evalset(rows=tickets(10))
    scripted.script = lambda request: json.dumps(
        {"reasoning": "The answer is not refund.", "answer": LABELS[number_of(request) % 3]}
    )
    done = desk.run(reasoning="concise", decoding={"constrained": True})
    assert done["baseline"]["quality"] == 1
    assert sorted(scripted.chats[0]["format"]["properties"]["answer"]["enum"]) == list(LABELS)


def test_a_long_note_is_cut_to_fit_and_its_token_cap_is_no_fault(desk, scripted):
    desk.evalset(rows=tickets(5))

    def rambler(request):
        if "settle the question" in question(request):
            return thinker(request)
        return reply("well " * 5000 + "THE END", done_reason="length")

    scripted.script = rambler
    done = desk.run(reasoning="debate", decoding={"num_ctx": 1024, "max_tokens": 200})
    assert (done["baseline"]["quality"], done["baseline"]["errors"]) == (1, {})
    longest = max(scripted.chats, key=lambda chat: question(chat).count("THE END"))
    assert question(longest).count("THE END") == 3
    assert sum(len(message["content"]) for message in longest["messages"]) < 3 * (1024 - 200)


def test_an_unknown_name_lists_the_known_ones(desk):
    desk.evalset(rows=tickets(5))
    assert "flash, concise, deepthink, chain_of_thought, debate" in desk.run(reasoning="ponder", code=2)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("The answer is near.\n\n**Final answer:** Paris", "Paris"),
        ("It lies on the Seine, so the answer is Paris.", "Paris."),
        ("It lies on the Seine.\nParis\n", "Paris"),
    ],
)
def test_a_short_answer_task_gets_the_conclusion_of_the_reasoning(text, answer):
    assert conclusion(text) == answer
