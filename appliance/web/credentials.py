"""What a client keeps about each server: the token from `login`, and a copy of the site's public key."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from appliance.schema import documents
from appliance.schema.base import Frozen
from appliance.schema.errors import BadInput
from appliance.settings import settings
from appliance.system.files import read_limited, replacing


class _Saved(Frozen):
    format: Literal[1] = 1
    url: str
    token: str


def folder_for(url: str) -> Path:
    """It lies apart from APPLIANCE_HOME, because a client has no store."""
    return settings().config / "servers" / hashlib.sha256(url.encode()).hexdigest()[:16]


def login_path(url: str) -> Path:
    return folder_for(url) / "login.json"


@contextmanager
def saving(url: str) -> Iterator[Callable[[str], object]]:
    """A function that saves a token. An earlier one stays unless the block ends well."""
    with replacing(login_path(url), mode=0o600) as file:
        yield lambda token: file.write(_Saved(url=url, token=token).model_dump_json().encode())


def token_for(url: str) -> str | None:
    """APPLIANCE_TOKEN, or else the token that was saved for this very URL."""
    token = settings().token
    if token and not re.fullmatch(r"[!-~]{1,500}", token):
        raise BadInput("APPLIANCE_TOKEN is not a token. Set it to what `appliance tokens create` printed.")
    path = login_path(url)
    if token or not path.exists():
        return token or None
    try:
        return _Saved.model_validate_json(read_limited(path, documents.MAX_BYTES)).token
    except ValueError:
        raise BadInput(
            f"{path} is damaged or of a newer format. Upgrade, or run `appliance login`."
        ) from None
