"""Nothing writes to a run's folder once it is sealed."""

from tests.desk import tickets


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
