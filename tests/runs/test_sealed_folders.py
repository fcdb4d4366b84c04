"""Nothing writes to a run's folder once it is sealed."""

from appliance.store import run_rows
from support.terminal import tickets


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_takes_another_id_where_the_database_has_forgotten_a_folder(desk, home):
    desk.evalset(rows=tickets(10))
    desk.run(run_id="weekly")
    sealed = contents(home / "runs/weekly")
    desk.store.engine.dispose()
    for file in home.glob("records.db*"):
        file.unlink()
    assert desk.run(run_id="weekly")["run_id"] == "weekly-2"
    assert contents(home / "runs/weekly") == sealed


def test_resuming_a_run_that_is_sealed_completes_it_from_its_folder(desk, home):
    desk.evalset(rows=tickets(10))
    done = desk.run(run_id="weekly")
    sealed = contents(home / "runs/weekly")
    run_rows.update(desk.store, "weekly", status="running")
    assert desk.json("runs", "resume", "weekly")["headline"] == done["headline"]
    assert contents(home / "runs/weekly") == sealed

    run_rows.update(desk.store, "weekly", status="running")
    (home / "runs/weekly/report.md").write_text("Edited")
    assert "not as it was sealed" in desk.json("runs", "resume", "weekly", code=1)["error"]
    assert contents(home / "runs/weekly") == sealed | {home / "runs/weekly/report.md": b"Edited"}
