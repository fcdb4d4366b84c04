"""Bearer tokens for endpoints behind a proxy.

Each machine keeps its own in one private file, which its clients read. So no spec, plan or job holds one.
"""

import os
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from filelock import FileLock
from pydantic import AfterValidator, Field, StringConstraints, ValidationError

from appliance.schema.base import Frozen
from appliance.schema.candidate import Endpoint
from appliance.schema.errors import BadInput
from appliance.store import versioned
from appliance.system.files import read_limited, write_whole
from appliance.system.home import home


def _spelling(endpoint: str) -> str:
    """The same with the scheme's usual port as without. Another scheme, port or path is another endpoint."""
    url = urlsplit(endpoint)
    return url._replace(netloc=url.netloc.removesuffix(":443" if url.scheme == "https" else ":80")).geturl()


# An HTTP library refuses any other character, with an error that quotes the header.
_Token = Annotated[str, StringConstraints(pattern=r"^[!-~]{1,8192}$")]


class _Tokens(Frozen):
    format: Literal[1] = 1
    tokens: dict[Annotated[Endpoint, AfterValidator(_spelling)], _Token] = Field({}, repr=False)


def authorization(endpoint: str, grant: str | None = None) -> dict[str, str]:
    """The headers for `endpoint`: its own token if one is kept, else a gateway's grant, else none."""
    tokens = _read()
    bearer = (tokens and tokens.get(_spelling(endpoint))) or grant
    return {"Authorization": f"Bearer {bearer}"} if bearer else {}


def keep(endpoint: str, token: str | None) -> None:
    """Replace the endpoint's token. None removes it."""
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(_file().with_suffix(".lock")):
        tokens, name = dict(_read()), _spelling(endpoint)
        if token is not None:
            tokens[name] = token
        elif not tokens.pop(name, None):
            raise BadInput(f"No token is kept for {endpoint}. `appliance models token` lists those that are.")
        try:
            write_whole(_file(), _Tokens(tokens=tokens).model_dump_json(indent=2))
        except ValidationError:
            raise BadInput("That is no token. Give one word of ASCII, with no line break inside.") from None


def endpoints() -> list[str]:
    """Those for which a token is kept."""
    return sorted(_read())


def _file() -> Path:
    return home() / "endpoint-tokens.json"


def _read() -> dict[str, str]:
    # A service may have no home that it can enter, and `Path.exists` would raise there.
    if not os.path.exists(file := _file()):  # noqa: PTH110
        return {}
    mend = "Delete it, and give each token again with `appliance models token URL`."
    return versioned.read(_Tokens, read_limited(file, 2**20), str(file), mend).tokens
