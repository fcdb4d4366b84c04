"""The API's table. Each module here is one area, and lists its `OPERATIONS`."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator
from typing import Any

from appliance import features
from appliance.web.operation import Operation


def operations() -> Iterator[tuple[str, Operation]]:
    """Each operation with its area. An area is imported only when it is reached."""
    absent = {area for feature in features.ABSENT.values() for area in feature.operations}
    for area in (area for area in pkgutil.iter_modules(__path__) if area.name not in absent):
        for operation in importlib.import_module(f"{__name__}.{area.name}").OPERATIONS:
            yield area.name, operation


def operation_of(function: Callable[..., Any]) -> Operation:
    for _, operation in operations():
        if operation.function is function:
            return operation
    raise LookupError(f"No operation is declared for {function.__qualname__}.")
