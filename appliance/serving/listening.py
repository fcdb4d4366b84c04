"""Serving a model until it is stopped, or may no longer be served."""

import asyncio
import secrets
import signal
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web

from appliance.ollama.listening import listening_app
from appliance.schema.base import Frozen
from appliance.schema.errors import ApplianceError, BadInput
from appliance.schema.failure import Failed, Failure
from appliance.serving.front import MAX_BODY_BYTES, Front, is_loopback
from appliance.serving.model import Model
from appliance.store.store import Store
from appliance.system.files import write_whole

RECHECK_SECONDS = 2.0
_ENDPOINT_SECONDS = 5


class Served(Frozen):
    url: str
    model: str
    token: str | None


@dataclass(frozen=True)
class Place:
    host: str
    port: int
    tls: ssl.SSLContext | None
    needs_token: bool
    ready: Callable[[Served], None]

    def __post_init__(self) -> None:
        if not (self.needs_token or is_loopback(self.host)):
            raise BadInput("--no-token would let the whole network in. Leave it out, or listen on loopback.")


async def listen(store: Store, model: Model, place: Place, allowed: Callable[[], None]) -> None:
    """Until SIGINT or SIGTERM. Raises once `allowed` does, or a model behind it is replaced."""
    token = _token(store, model.name) if place.needs_token else None
    app = web.Application(client_max_size=MAX_BODY_BYTES)
    app.router.add_route("*", "/{path:.*}", Front(model, token, is_loopback(place.host)).handle)
    async with listening_app(app, place.host, place.port, place.tls) as url:
        revoked = asyncio.create_task(_recheck(model, allowed))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, revoked.cancel)
        place.ready(Served(url=url, model=model.name, token=token))
        await asyncio.wait([revoked])
        if not revoked.cancelled():
            revoked.result()


async def _recheck(model: Model, allowed: Callable[[], None]) -> None:
    checking: asyncio.Task[None] | None = None
    while True:
        await asyncio.sleep(RECHECK_SECONDS)
        await asyncio.to_thread(allowed)
        # An endpoint that hangs must not hold up the check above.
        checking = checking if checking and not checking.done() else asyncio.create_task(model.check())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(checking), _ENDPOINT_SECONDS)
        except Failed as error:
            # An Ollama that is down may come back, and each request says so meanwhile.
            if error.failure is Failure.MODEL_CHANGED:
                raise ApplianceError(
                    "A model's digest or Ollama's version has changed, so the server stops. Start it again."
                ) from None


def _token(store: Store, name: str) -> str:
    """It outlasts a restart, so that callers need no new one."""
    path = store.root / "keys" / f"served-{name}.token"
    if not (path.exists() and path.read_text().strip()):
        write_whole(path, f"{secrets.token_urlsafe(32)}\n")
    return path.read_text().strip()
