import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl
import pytest

import appliance as api
from appliance.settings import Settings, settings, variable
from support.backends import serving, token_of
from support.terminal import knows, pin_order, tickets

DOCS = Path(__file__).parent.parent / "docs"


def page(name):
    (path,) = DOCS.rglob(name)
    return path.read_text()


def renamed(rows):
    return [{"Message": row["text"], "Category": row["label"]} for row in rows]


def test_the_quick_start_runs_as_it_is_written(desk, scripted, monkeypatch, capfd):
    monkeypatch.chdir(desk.folder)
    monkeypatch.setenv("OLLAMA_HOST", scripted.url)
    shares = {"qwen3:4b": 0.3, "llama3.2:3b": 0.4, "gemma3:4b": 1}
    scripted.models |= {name: {"digest": f"{n}" * 64} for n, name in enumerate(shares)}
    scripted.models["all-minilm"] = {"digest": "e" * 64, "capabilities": ["embedding"]}
    scripted.script = knows(shares)
    book = openpyxl.Workbook()
    for row in [("Message", "Category"), *(tuple(row.values()) for row in renamed(tickets(200)))]:
        book.active.append(row)
    book.save("tickets.xlsx")
    desk.csv("urgent", renamed(tickets(10, first=500)))
    desk.csv("solved", renamed(tickets(30, first=9000)))
    pin_order(desk.store, "tickets")

    names = {}
    exec(re.search(r"```python\n(.*?)```", page("python.md"), re.S)[1], names)
    assert capfd.readouterr() == (f"switch {names['result'].headline}\n", "")
    assert "FROM gemma3:4b" in Path("Modelfile").read_text()


def test_it_works_through_a_server_and_from_a_thread(desk, scripted, monkeypatch, capfd):
    desk.policy(allowed_endpoints=[scripted.url])
    spec = {"mode": "v1", "model": scripted.uri(), "change": {"model": "large"}, "benchmarks": [{"id": "t"}]}
    with serving(desk.store) as url, ThreadPoolExecutor() as pool:
        monkeypatch.setenv("APPLIANCE_TOKEN", token_of(desk.store, "operator", "data_steward"))
        monkeypatch.setenv("APPLIANCE_CONFIG", str(desk.folder / "config"))
        monkeypatch.setenv("APPLIANCE_URL", url)
        columns = {"input": "text", "target": "label", "requires_approval": False}
        assert api.import_evalset(desk.csv("t", tickets(60)), name="t", version="1", **columns).created
        result = pool.submit(api.run, spec).result()
        pack = api.export_evidence(result.run_id, desk.folder / "pack.zip")
    assert (result.verdict, result.delta.low > 0) == ("switch", True)
    assert api.verify(pack.path, key=pack.public_key).delta == result.delta
    assert capfd.readouterr() == ("", "")


def test_every_failure_is_of_one_family(desk, scripted, tmp_path):
    desk.evalset(rows=tickets(5))
    spec = {"model": scripted.uri(), "benchmarks": [{"id": "tickets"}]}
    (tmp_path / "pack.zip").write_text("no pack")
    key = desk.json("key", "show")["path"]
    file = {"name": "t", "version": "1", "input": "text", "target": "label"}
    for attempt, kind, words in [
        (lambda: api.run(spec | {"mdoe": "v1"}), api.BadInput, 'Did you mean "mode"'),
        (lambda: api.run(spec | {"seeds": object()}), api.BadInput, "only text, numbers"),
        (lambda: api.run(tmp_path / "absent.yaml"), api.BadInput, "absent.yaml"),
        (lambda: api.import_evalset("t.csv", **file, tsak="qa"), api.BadInput, 'Did you mean "task"'),
        (lambda: api.verify(tmp_path / "pack.zip", key=key), api.ApplianceError, "pack.zip"),
    ]:
        with pytest.raises(kind, match=words):
            attempt()
    scripted.script = lambda request: (400, {"error": "no"})
    with pytest.raises(api.Unfinished, match="rejects") as stopped:
        api.run(spec)
    scripted.script, heard = knows({"small": 1}), []
    assert api.resume(stopped.value.result.run_id, on_progress=heard.append).baseline.quality == 1
    assert heard[-1].planned == 5


def test_every_public_name_exists_and_none_is_loaded_before_its_use():
    assert all(getattr(api, name) for name in api.__all__)
    code = "import appliance, sys; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_reference_lists_every_variable():
    rows = (f"| `{variable(name)}` | {field.description} |" for name, field in Settings.model_fields.items())
    assert "\n".join(rows) in page("reference.md")


def test_settings_show_no_value(monkeypatch):
    monkeypatch.setenv("APPLIANCE_TOKEN", " hunter2 ")
    assert settings().token == "hunter2"
    assert "hunter2" not in f"{settings()} {settings()!r}"


def test_help_lists_every_command_with_the_everyday_ones_first(appliance):
    from typer.main import get_command

    from appliance.cli.app import app

    shown = appliance("--help").stdout.partition("Everyday:")[2]
    assert sorted(re.findall(r"^  ([a-z-]+)  ", shown, re.M)) == sorted(get_command(app).commands)
