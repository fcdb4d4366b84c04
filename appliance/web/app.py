"""The FastAPI application: the table's operations, the server's own four, and the console."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from appliance import __version__
from appliance.dispatch.dispatcher import Dispatcher
from appliance.schema.base import Frozen
from appliance.server.supervisor import Supervisor, probe
from appliance.store.store import Store
from appliance.web.authentication import Authentication, problem
from appliance.web.console.routes import add_console
from appliance.web.metrics import Metrics
from appliance.web.operation import PREFIX, Operation
from appliance.web.operations import operations
from appliance.web.routes import add_route
from appliance.web.webhook import announcing, configured_webhook


class Health(Frozen):
    status: Literal["ok"] = "ok"


def create_app(store: Store, dispatcher: Dispatcher) -> FastAPI:
    """The dispatcher is opened, and runs are taken up, when the application starts."""
    supervisor, counted = Supervisor(store, dispatcher), Metrics(store, dispatcher)
    webhook = configured_webhook()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with dispatcher, supervisor, announcing(store, webhook):
            yield

    # With no openapi_url there are no docs pages, which would load their scripts from a CDN.
    app = FastAPI(
        title="MAS appliance",
        summary="Evaluate models on Ollama, on data that may not leave the building.",
        version=__version__,
        openapi_url=None,
        redirect_slashes=False,
        # Its spans and logs would carry requests to any exporter that another library sets up.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=lifespan,
        exception_handlers={HTTPException: _no_route},
    )

    # It needs no thread, so it answers even while every thread waits for the database.
    async def live() -> Health:
        """Whether the process answers."""
        return Health()

    def ready() -> Health:
        """Whether the database and the object store answer."""
        probe(store)
        return Health()

    def metrics() -> Response:
        """Prometheus metrics, in the text format."""
        return Response(counted.text(), media_type=CONTENT_TYPE_LATEST)

    def openapi() -> Response:
        """This description."""
        return JSONResponse(app.openapi())

    own = (
        Operation("GET", "/health/live", None, live),
        Operation("GET", "/health/ready", "viewer", ready),
        Operation("GET", "/metrics", "viewer", metrics),
        Operation("GET", "/openapi.json", "viewer", openapi),
    )
    door, held = Authentication(store, counted), {"store": store, "dispatcher": dispatcher}
    for area, operation in (*(("server", operation) for operation in own), *operations()):
        add_route(app, door, area, operation, held, supervisor.wake)
    add_console(app, door, held, supervisor.wake)
    return app


async def _no_route(request: Request, error: HTTPException) -> Response:
    return problem(
        error.status_code,
        f"The server has no such operation. {PREFIX}/openapi.json lists those that it has. "
        "Check that both ends run the same version.",
    )
