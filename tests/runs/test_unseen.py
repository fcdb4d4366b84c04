"""Looking at failures does not spoil a later verdict."""

from support.scripted import chance
from support.terminal import LABELS, number_of, tickets

WRONG = {f"T{n}" for n in range(100) if chance(n) >= 0.5}


def inspected(desk, summary, *flags):
    return {seen["id"] for seen in desk.json("runs", "inspect", summary["run_id"], *flags)}


def test_after_a_search_only_search_items_are_shown_unless_asked(desk):
    desk.evalset(rows=tickets(100))
    summary = desk.run(mode="v2", models=["large"], search={"expanders": []})
    held_out = {f"T{number_of(chat)}" for chat in desk.ollama.chats[-30:]}
    shown = inspected(desk, summary, "--baseline", "--limit", 99)
    assert shown
    assert shown <= WRONG - held_out
    assert inspected(desk, summary, "--baseline", "--limit", 99, "--held-out") == WRONG & held_out
    assert desk.json("audit", "list")[-1]["detail"]["held_out"] is True
    said = desk.run(code=2, mode="v2", models=["large"], prompt={"instruction": "Mind the refunds."})
    assert "30 item(s) of tickets are left out" in said
    assert "Import fresh items" in said


def test_a_prompt_that_was_fitted_to_the_failures_shown_gains_nothing_in_any_version_or_name(desk):
    desk.evalset(rows=tickets(100))
    first = desk.run()
    seen = inspected(desk, first, "--limit", 99)
    assert len(WRONG) / 2 < len(seen) < len(WRONG)

    def fitted(request):
        """Rules in other words than the items', which no check for quotations finds."""
        number, ruled = number_of(request), "rules" in request["messages"][0]["content"]
        return LABELS[(number + (chance(number) >= 0.5 and not (ruled and f"T{number}" in seen))) % 3]

    desk.ollama.script = fitted
    desk.evalset("more", rows=tickets(130), version="2")
    ruled = {"mode": "v1", "change": {"prompt": {"instruction": "Follow my rules."}}}
    same, grown = desk.run(**ruled), desk.run(**ruled, benchmarks=[{"id": "more"}])
    assert (same["best"]["items"], same["delta"]["estimate"], grown["delta"]["estimate"]) == (30, 0, 0)
    assert "70 item(s) of tickets are left out: `runs inspect` has shown" in " ".join(same["notices"])
    assert desk.run(mode="v1", change={"model": "large"})["best"]["items"] == 100


def test_a_short_look_costs_few_items_and_a_gate_hides_none(desk):
    desk.evalset(rows=tickets(100))
    desk.evalset("gate", rows=tickets(20, first=500))
    first = desk.run(benchmarks=[{"id": "tickets"}, {"id": "gate", "min_quality": 0.1, "weight": 0}])
    shown = desk.appliance("runs", "inspect", first["run_id"], "--benchmark", "tickets", "--limit", 3)
    assert (shown.stdout.count("Output"), "--held-out" in shown.stderr) == (3, True)
    failed = {f"T{n}" for n in range(500, 520) if chance(n) >= 0.5}
    assert inspected(desk, first, "--benchmark", "gate", "--limit", 99) == failed
    plan = desk.run("--dry-run", mode="v1", change={"prompt": {"instruction": "Be brief."}})
    assert 85 <= plan["benchmarks"][0]["items"] == plan["requests"] / 2 < 100
