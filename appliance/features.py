"""The features that the core can live without, and where each one joins it.

The core looks the hooks up here by itself, so no door can forget one. A feature is gone once its folder is.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

Hook = Literal["planning", "running", "withdrawal"]
"""Their protocols are in `runs/plan/hooks.py`, `runs/execute/hooks.py` and `governance/hooks.py`."""


@dataclass(frozen=True)
class Feature:
    commands: Mapping[str, str]
    """Its modules in `cli/`, each with the command group that it joins, or "" for the top."""
    operations: tuple[str, ...] = ()
    """Its modules in `web/operations/`."""
    hooks: tuple[Hook, ...] = ()
    """Each is a module of that name in its folder."""
    memos: tuple[str, ...] = ()
    """How the keys start of the memos that name a bundle, and that its withdrawal hook answers for."""


FEATURES = {
    # What it derives from a set lies under the set's own prefix, which the core deletes.
    "routing": Feature({"route": ""}),
    "papers": Feature({"papers": "", "similar": "runs"}, ("papers",)),
    "agents": Feature({"tune": ""}, ("tuning",), ("planning", "running", "withdrawal"), ("pairs/", "tuned/")),
}
PRESENT = {
    name: one for name, one in FEATURES.items() if (Path(__file__).parent / name / "__init__.py").exists()
}
ABSENT = {name: one for name, one in FEATURES.items() if name not in PRESENT}


def hooks(hook: Hook) -> list[Any]:
    return [import_module(f"appliance.{name}.{hook}") for name, one in PRESENT.items() if hook in one.hooks]
