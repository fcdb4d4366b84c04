from datetime import UTC, datetime, timedelta

from appliance.evalsets import catalog
from appliance.papers.similar import similar_to_plan
from appliance.store import run_rows
from support.terminal import knows, tickets


def test_similar_runs_come_with_reasons_and_winners_and_go_with_their_data(desk):
    desk.evalset(rows=tickets(45))
    desk.evalset("mail", tickets(6, first=100), retention_days=2)
    desk.evalset("sums", [{"text": f"{n} and 1", "label": n + 1} for n in range(4)], task="number")
    desk.corpus()
    desk.ollama.script = knows(lambda request: 0.95 if len(request["messages"]) > 2 else 0.2)
    retrieval = {"corpus": "solved", "embedding_model": "embedder"}
    desk.run(run_id="won", mode="v1", change={"retrieval": retrieval})
    desk.run(run_id="cousin", model=desk.ollama.uri("large"), benchmarks=[{"id": "mail"}])
    desk.run(run_id="stranger", benchmarks=[{"id": "sums"}])
    desk.ollama.stop()
    plan, now = run_rows.find(desk.store, "won").plan, datetime.now(UTC)

    won, cousin = similar_to_plan(desk.store, plan, now)
    assert (won.run_id, won.similarity, won.verdict, won.winner) == ("won", 1, "switch", plan.change)
    assert won.reasons[:3] == ("same data (tickets/1)", "same task (label)", "same model (small)")
    assert (cousin.run_id, cousin.winner, cousin.reasons[1]) == ("cousin", None, "3 of 3 labels")
    assert [found["run_id"] for found in desk.json("runs", "similar", "won")] == ["cousin"]
    assert "Winner:  retrieval on" in desk.appliance("runs", "similar", "cousin").stdout

    catalog.write_tombstone(desk.store.bundles, plan.corpora["solved"], "withdrawn", "ada")
    later = similar_to_plan(desk.store, plan, now + timedelta(days=3))
    assert [(found.run_id, found.usable) for found in later] == [("won", False)]
    catalog.write_tombstone(desk.store.bundles, plan.evalsets["tickets"], "withdrawn", "ada")
    assert [found.run_id for found in similar_to_plan(desk.store, plan, now)] == ["cousin"]
