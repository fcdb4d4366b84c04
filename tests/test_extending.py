import os
import re
import shutil
from pathlib import Path

from appliance import tasks
from appliance.search.expanders import EXPANDERS
from support.terminal import number_of
from tests.test_python_api import page

_GUIDE = re.compile(
    r"`(appliance/\S+\.py)`:\s+```python\n(.*?)```"
    r"\s+Add this line to `(\w+)` in `(\S+)`:\s+```text\n(.*?)```",
    re.S,
)


def day(number):
    return f"2026-03-{number % 28 + 1:02}"


def test_the_guides_task_and_expander_each_take_one_module_and_one_line(desk, scripted, tmp_path):
    copy = tmp_path / "checkout"
    shutil.copytree(Path(tasks.__file__).parents[1], copy / "appliance")
    task, expander = _GUIDE.findall(page("extending.md"))
    for path, module, table, registry, line in (task, expander):
        (copy / path).write_text(module)
        (copy / registry).write_text(
            (copy / registry).read_text().replace(f"{table} = (\n", f"{table} = (\n{line}")
        )

    def command(*arguments):
        return desk.appliance(*arguments, fresh=True, env=os.environ | {"PYTHONPATH": str(copy)}).stdout

    rows = desk.csv("days", [{"text": f"ticket {n}", "day": day(n)} for n in range(100)])
    columns = ("--input", "text", "--target", "day", "--task", "date", "--no-approval")
    command("evalset", "import", rows, "--name", "tickets", "--version", "1", *columns)
    scripted.script = lambda r: f"On {day(number_of(r) + ('presence_penalty' not in r['options']))}."
    shown = command("run", desk.spec(mode="v2", search={"expanders": ["presence_penalty"]}))
    assert re.search(r"Verdict +switch.*Change +presence_penalty", shown, re.S)


def test_the_manuals_tables_are_the_tasks_and_the_expanders():
    for name in tasks.IMPORTABLE:
        task = tasks.task_named(name)
        assert f"| `{name}` | {task.target} | `{'`, `'.join(task.metrics)}` |" in page("evalsets.md")
    for name, expander in EXPANDERS.items():
        assert f"| `{name}` | {expander.tries} | {expander.needs.what if expander.needs else ''}" in page(
            "running.md"
        )


def test_a_search_on_numbers_tries_constrained_output(desk):
    desk.evalset(rows=[{"text": f"ticket {n}", "label": n} for n in range(40)], task="number")
    assert "constrained_output" in desk.run("--dry-run", mode="v2")["expanders"]
    assert 'Did you mean "top_k"?' in desk.run(mode="v2", search={"expanders": ["topk"]}, code=2)
