"""A task says how targets are read, what a model is asked, and how its reply is graded.

Each is the `TASK` of the module with its name, which is loaded when it is first needed.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from appliance.schema.errors import BadInput

if TYPE_CHECKING:
    from appliance.schema.manifest import Manifest
    from appliance.tasks.base import AskJudge, Task

IMPORTABLE = (
    "label",
    "labels",
    "exact",
    "number",
    "math",
    "choice",
    "qa",
    "json",
    "tools",
    "code",
    "checks",
    "text",
    "judge",
)
NAMES = (*IMPORTABLE, "scorer", "rubric", "harness", "documents")

VERSION = 3
"""Part of every tally's key. Raise it with any change to a grade, a question, a schema or a perturbation."""


def task_named(name: str) -> "type[Task]":
    if name not in NAMES:
        raise BadInput(f'This release has no task "{name}". Upgrade, or use one of {", ".join(IMPORTABLE)}.')
    task: type[Task] = import_module(f"{__name__}.{name}").TASK
    return task


def task_for(manifest: "Manifest", ask_judge: "AskJudge | None" = None) -> "Task":
    return task_named(manifest.task)(manifest, ask_judge)


def metrics_of(task: str, labelled: bool) -> tuple[str, ...]:
    """Empty where each bundle names its own."""
    from appliance.schema.manifest import AGREEMENT, WIN_RATE

    return task_named(task).metrics if labelled else (AGREEMENT, WIN_RATE)
