"""The token that lets its bearer use some models, for a while, behind a gateway."""

import base64
import binascii
from collections.abc import Iterable
from typing import Literal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field, ValidationError

from appliance.schema.base import Frozen, canonical
from appliance.schema.signing import Envelope, opened, sign

_TYPE = "application/vnd.mas-appliance.grant+json"


class Grant(Frozen):
    format: Literal[1] = 1
    models: tuple[str, ...]
    """Those that may be run, as `full_name` gives them. With none, only the read-only routes are open."""
    expires_at: float
    """In seconds since 1970."""
    removes: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """The one model that may be deleted. No job's grant has it."""

    def covers(self, model: str) -> bool:
        return full_name(model) in self.models


def full_name(model: str) -> str:
    """The one spelling of a model's name."""
    name = model.lower().removeprefix("registry.ollama.ai/").removeprefix("library/")
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def issue(
    key: Ed25519PrivateKey, models: Iterable[str], expires_at: float, removes: str | None = None
) -> str:
    grant = Grant(models=tuple(sorted(set(map(full_name, models)))), expires_at=expires_at, removes=removes)
    return base64.urlsafe_b64encode(canonical(sign(canonical(grant), _TYPE, key))).decode()


def check(token: str, keys: Iterable[Ed25519PublicKey], now: float) -> Grant | None:
    """The grant, if one of the keys signed it and it has not expired."""
    try:
        payload = opened(Envelope.model_validate_json(base64.urlsafe_b64decode(token)), _TYPE, keys)
        grant = Grant.model_validate_json(payload or b"")
    except (ValidationError, binascii.Error, ValueError):
        return None
    return grant if now < grant.expires_at else None
