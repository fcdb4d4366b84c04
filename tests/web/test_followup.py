"""`appliance replicate` and `appliance report`, through a server and standalone."""

import threading

from support.terminal import until


def test_a_replication_outlasts_its_server_and_the_report_mentions_it(served, desk, command, tmp_path):
    desk.evalset()
    ann, ollama = served.user("ann", "operator"), desk.ollama
    command(served.url, ann, "run", desk.spec(run_id="first", mode="v1", change={"model": "large"}))
    script, go_on = ollama.script, threading.Event()
    ollama.script = lambda request: (len(ollama.chats) <= 260 or go_on.wait(120)) and script(request)

    begun = command(served.url, ann, "replicate", "first", "--repeats", 2, "--detach", "--json")
    until(lambda: len(ollama.chats) > 260)
    until(lambda: command(served.url, ann, "runs", "show", begun["run_id"], "--json")["requests"] == 140)
    served.stop()
    go_on.set()
    ollama.script, ollama.chats = script, []
    served.start()
    ended = command(served.url, ann, "runs", "watch", begun["run_id"], "--json")
    assert (ended["replication"]["holds"], ended["requests"], len(ollama.chats)) == (True, 240, 100)

    out = tmp_path / "report"
    written = command(served.url, ann, "report", "first", "--out", out, "--json")
    assert written["replications"] == [begun["run_id"]]
    assert all((out / name).read_bytes().startswith(b"\x89PNG") for name in written["files"][2:])
    assert "The verdict holds: switch in 2 of 2 repeats" in (out / "report.md").read_text()


def test_standalone_does_the_same_and_keeps_a_report_out_of_the_store(desk, command, tmp_path, monkeypatch):
    desk.evalset()
    monkeypatch.chdir(tmp_path)
    floor = {"id": "tickets", "must_not_fail": True, "min_quality": 0.9}
    command(None, None, "run", desk.spec(run_id="first", benchmarks=[floor]), code=4)
    assert "the same gate outcomes in 1 of 1" in command(
        None, None, "replicate", "first", "--repeats", 1, code=4
    )
    command(None, None, "report", "first")
    assert "first-replication" in (tmp_path / "report-first" / "report.html").read_text()
    inside = desk.store.run_folder("first") / "plots"
    assert "own store" in command(None, None, "report", "first", "--out", inside, code=2)
