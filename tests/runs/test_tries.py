"""Tries and exposure follow the item, through new versions and new names."""

import shutil
from pathlib import Path

from appliance.governance.recompute import disagreements
from appliance.runs.repeating import readings_of
from appliance.schema.results import Results
from support.scripted import chance
from support.terminal import LABELS, Desk, number_of, tickets


def gains_on(desk, count):
    """Every model but `small` is right on so many more of the first tickets."""
    wrong = [n for n in range(100) if chance(n) >= 0.5]

    def script(request):
        number = number_of(request)
        fixed = request["model"] != "small" and number in wrong[:count]
        return LABELS[(number + (chance(number) >= 0.5 and not fixed)) % 3]

    desk.ollama.script = script
    desk.ollama.models |= {name: {"digest": name * 64} for name in "abc"}


def tried(desk, model, name="tickets"):
    return desk.run(mode="v1", change={"model": model}, benchmarks=[{"id": name}])


def recomputed(desk, summary):
    """Where `verify` would disagree with the run."""
    results = Results.model_validate(desk.metrics(summary))
    return disagreements(results, readings_of(desk.store, summary["run_id"]))


def report(summary):
    return (Path(summary["artifacts"]) / "report.md").read_text()


def test_a_later_try_asks_for_more_under_any_name_and_a_repeat_costs_nothing(desk):
    gains_on(desk, 7)
    desk.evalset(rows=tickets(100), block_size=1)
    desk.evalset("copy", rows=tickets(100), block_size=1)
    first, second = tried(desk, "a"), tried(desk, "b", "copy")
    assert (first["verdict"], first["delta"]) == ("switch", second["delta"])
    assert "This is the first try" in report(first)
    assert (second["verdict"], second["reason"]) == ("inconclusive", "repeated_tries")
    assert "This is try 2 on these items" in second["headline"]
    assert "On 100 fresh items alone, the same gain would be enough" in second["headline"]
    assert "needs the 98.23% interval" in report(second)
    assert "including 100 of the items behind this result" in report(second)

    assert tried(desk, "a", "copy")["verdict"] == "switch"
    again = desk.json("replicate", second["run_id"], "--repeats", 1)
    assert (again["reason"], again["replication"]["holds"]) == ("repeated_tries", True)
    assert not recomputed(desk, second)

    desk.appliance("evalset", "withdraw", "tickets", "--version", 1, "--reason", "done")
    assert "This is try 3 " in tried(desk, "c", "copy")["headline"]
    desk.evalset("fresh", rows=tickets(40, first=500))
    assert "This is the first try" in report(fresh := tried(desk, "c", "fresh"))
    assert "No earlier run had read any of its items" in report(fresh)


def test_a_verdict_that_release_0_1_0_gave_is_an_earlier_try(appliance, scripted, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "kept" / "0.1.0.zip", tmp_path)
    assert "This is try 2 " in tried(Desk(appliance, None, scripted, tmp_path), "large")["headline"]


def test_related_items_count_once_and_stay_on_one_side_of_the_holdout(desk):
    desk.evalset(rows=[row | {"thread_id": f"t{n // 4}"} for n, row in enumerate(tickets(160))])
    summary = desk.run(mode="v2", models=["large"], search={"expanders": []})
    held_out = set(map(number_of, desk.ollama.chats[-48:]))
    assert (len(held_out), len({number // 4 for number in held_out})) == (48, 12)
    assert "on 48 held-out items in 12 groups" in summary["headline"]


def test_a_search_on_a_grown_version_knows_which_held_out_items_were_behind_a_verdict(desk):
    search = {"mode": "v2", "models": ["large"], "search": {"expanders": []}}
    desk.evalset(rows=tickets(100))
    desk.run(**search)
    desk.evalset(rows=tickets(140), version="2")
    asked = set(map(number_of, desk.ollama.chats))
    second = desk.run(**search)
    (use,) = desk.metrics(second)["datasets"]
    last = second["baseline"]["items"]
    held_out = set(map(number_of, desk.ollama.chats[-last:]))
    assert last == len(held_out) > use["exposed_items"] == len(held_out & asked) > 20
    assert f"including {use['exposed_items']} of the items behind this result" in report(second)
    assert "This is try 2 on these items, and the gain is clear enough" in second["headline"]
