"""The packages of the extras, which a plain install lacks."""

import importlib
from types import ModuleType
from typing import Literal

from appliance.schema.errors import BadInput

Extra = Literal["cluster", "infra", "tune"]


def missing_extra(extra: Extra, needed_for: str) -> BadInput:
    return BadInput(f"{needed_for} needs the {extra} extra. In the clone, run `pip install '.[{extra}]'`.")


def cluster_module(name: str, needed_for: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise missing_extra("cluster", needed_for) from None
