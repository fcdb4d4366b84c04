from hypothesis import given
from hypothesis import strategies as st

from appliance.runs.plan.exams import _split
from appliance.schema.manifest import Blocks
from support.terminal import tickets


@given(st.integers(2, 200), st.integers(1, 1200), st.floats(0.01, 0.99))
def test_no_limit_moves_a_block_between_the_open_and_the_sealed_side(count, limit, holdout):
    blocks = Blocks(size=5, count=count, uneven={count - 1: 8})
    (front, back), (all_front, all_back) = _split(blocks, limit, holdout), _split(blocks, None, holdout)
    assert all_front + all_back == count
    assert 1 <= front <= all_front
    assert 1 <= back <= all_back


def test_a_gate_with_one_label_is_pointed_out_and_can_offer_the_main_sets_classes(desk):
    desk.evalset()
    source = desk.csv("urgent", [row for row in tickets(30, 500) if row["label"] == "refund"])
    flags = ("evalset", "import", source, "--name", "urgent", "--input", "text", "--target", "label")
    benchmarks = [{"id": "tickets"}, {"id": "urgent", "min_quality": 0.1}]

    told = desk.appliance(*flags, "--version", 1, "--task", "label", "--no-approval").stderr
    assert "--classes-of SET" in told
    assert "lists only 1 of the 3 classes of tickets" in " ".join(desk.run(benchmarks=benchmarks)["notices"])

    desk.appliance(*flags, "--version", 2, "--classes-of", "tickets", "--no-approval")
    desk.ollama.chats.clear()
    assert "lists only" not in " ".join(desk.run(benchmarks=benchmarks)["notices"])
    assert ["billing" in chat["messages"][0]["content"] for chat in desk.ollama.chats] == [True] * 10
