"""Running the application on a port."""

import logging
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from appliance.dispatch.dispatcher import Dispatcher
from appliance.governance.grants import job_key
from appliance.governance.policy import site_policy
from appliance.runs.standalone import local_dispatcher
from appliance.schema.errors import BadInput
from appliance.server.staffing import dispatcher_on
from appliance.store import drain_rows
from appliance.store.store import Store
from appliance.web.app import create_app


def dispatcher_for(store: Store, broker_url: str | None) -> Dispatcher:
    if not broker_url:
        return local_dispatcher(drain_rows.drained(store))
    from appliance.dispatch.broker import BrokerWorkers

    return dispatcher_on(store, BrokerWorkers(broker_url, job_key(store)))


def serve(
    store: Store,
    dispatcher: Dispatcher,
    host: str,
    port: int,
    tls: tuple[Path, Path] | None,
    announce: Callable[[str], None],
) -> None:
    """Serve until a signal comes. `tls` is a certificate and its key. `announce` gets the bound URL."""
    site_policy(store)
    job_key(store)
    config = uvicorn.Config(
        create_app(store, dispatcher),
        ssl_certfile=tls and tls[0],
        ssl_keyfile=tls and tls[1],
        # A path may hold a secret that was typed in the wrong place. The audit log says who did what.
        access_log=False,
        log_config=None,
        server_header=False,
        proxy_headers=False,
        ws="none",
        lifespan="on",
        timeout_graceful_shutdown=3,
    )
    config.load()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("appliance").setLevel(logging.INFO)
    with _listening(host, port) as listener:
        name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        announce(f"{'https' if tls else 'http'}://{name}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise BadInput(f"Cannot listen on {host}, port {port}: {cause}. Change --host or --port.") from None
    # Connections inherit this. Without it a small answer can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
