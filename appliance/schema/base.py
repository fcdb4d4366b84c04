"""The base of every model, the names that are safe in paths, and the one way to hash a value."""

import hashlib
import json
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, StringConstraints

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN), BeforeValidator(_as_text)]
"""A bundle's name or version, or a run's id. It is safe as one part of a path."""


def _known_format(number: int) -> int:
    if number != 1:
        raise ValueError(f"this appliance reads format 1, not {number}. Upgrade the appliance")
    return number


Format = Annotated[int, AfterValidator(_known_format)]
"""The `format` of a YAML file."""


class Frozen(BaseModel):
    """An immutable model that refuses unknown keys."""

    # Errors leave the input out because the input can be an item's text.
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    raise TypeError(f"{type(value).__name__} has no canonical form")


_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=_plain, check_circular=False)


def canonical(value: object) -> bytes:
    """JSON that is byte-identical for equal values. Models may appear anywhere inside."""
    return _ENCODER.encode(value).encode()


def digest(value: object) -> str:
    """The SHA-256 of a value's canonical form, in hex."""
    return hashlib.sha256(canonical(value)).hexdigest()
