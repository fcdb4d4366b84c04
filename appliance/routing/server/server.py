"""Listening for a router."""

import asyncio
import signal
import ssl
from collections.abc import Callable

from aiohttp import web

from appliance.ollama.listening import listening_app
from appliance.routing.server.front import MAX_BODY_BYTES, Front, is_loopback
from appliance.routing.serving import service
from appliance.schema.person import Person
from appliance.store.store import Store


def serve(
    store: Store,
    person: Person,
    router: str,
    host: str,
    port: int,
    deadline: float | None,
    say: Callable[[str], None],
    tls: ssl.SSLContext | None,
) -> None:
    """Until SIGINT or SIGTERM, or until the router may no longer be served, which raises."""

    async def run() -> None:
        async with service(store, person, router) as opened:
            app = web.Application(client_max_size=MAX_BODY_BYTES)
            app.router.add_route("*", "/{path:.*}", Front(opened, deadline, is_loopback(host)).handle)
            async with listening_app(app, host, port, tls) as url:
                for number in (signal.SIGINT, signal.SIGTERM):
                    asyncio.get_running_loop().add_signal_handler(number, opened.revoked.cancel)
                name, version = opened.checkpoint.name, opened.checkpoint.version
                who = "" if is_loopback(host) else " Like Ollama, it answers anyone who reaches it."
                say(f'The router {name}/{version} is at {url}, as the model "{name}".{who}')
                await asyncio.wait([opened.revoked])
                if not opened.revoked.cancelled():
                    opened.revoked.result()

    asyncio.run(run())
