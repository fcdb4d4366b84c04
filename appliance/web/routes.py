"""An operation as a FastAPI route."""

import inspect
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, Path, Query, Request, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, TypeAdapter, create_model
from starlette.concurrency import run_in_threadpool

from appliance.web.authentication import Authentication
from appliance.web.operation import PREFIX, Operation, supplied
from appliance.web.problem import Problem

_RAW = "application/octet-stream"
_BODY = "request_body"
_STRICT = ConfigDict(extra="forbid", hide_input_in_errors=True)
# It only describes the scheme. The door checks the token.
_BEARER = Depends(HTTPBearer(auto_error=False, description="From `appliance login` or `tokens create`."))
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "Bad input, no working token (401), or refused (403)."},
    "5XX": {"model": Problem, "description": "Failed (500), or the database or object store is away (503)."},
}


def add_route(
    app: FastAPI,
    door: Authentication,
    area: str,
    operation: Operation,
    held: Mapping[str, Any],
    after: Callable[[], None],
) -> None:
    """`held` is what the server supplies to use cases. `after` follows each request that is no GET."""
    result = operation.result
    adapter = None if result in (bytes, Response) else TypeAdapter(result)

    async def endpoint(request: Request, **arguments: Any) -> Response:
        arguments |= dict(arguments.pop(_BODY, ()))
        on_offer = {**held, "person": request.state.person, "now": datetime.now(UTC)}
        bound = partial(operation.function, **supplied(operation.function, on_offer), **arguments)
        value = await (bound() if inspect.iscoroutinefunction(bound) else run_in_threadpool(bound))
        if operation.method != "GET":
            after()
        if adapter:
            return Response(adapter.dump_json(value), media_type="application/json")
        return value if isinstance(value, Response) else Response(value, media_type=_RAW)

    vars(endpoint)["__signature__"] = inspect.Signature(_parameters(operation))
    summary, _, more = (inspect.getdoc(operation.function) or operation.name).partition("\n")
    needs = f"Role: {' or '.join(operation.roles)}." if operation.role else "Needs no token."
    raw: dict[int | str, dict[str, Any]] = {
        200: {"content": {_RAW: {"schema": {"type": "string", "format": "binary"}}}}
    }
    app.router.add_api_route(
        PREFIX + operation.path,
        endpoint,
        methods=[operation.method],
        operation_id=operation.name,
        tags=[area],
        summary=summary,
        description=f"{more.strip()}\n\n{needs}".strip(),
        dependencies=[_BEARER] if operation.role else [],
        responses={**_PROBLEMS, **(raw if result is bytes else {})},
        route_class_override=door.route_class(operation),
        **({"response_model": result} if adapter else {"response_model": None, "response_class": Response}),
    )


def _parameters(operation: Operation) -> list[inspect.Parameter]:
    def parameter(name: str, annotation: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)

    found = [parameter("request", Request)]
    fields: dict[str, Any] = {}
    for name, argument in operation.arguments.items():
        annotation, default = argument.annotation, argument.default
        if argument.place == "json":
            fields[name] = (annotation, ... if default is inspect.Parameter.empty else default)
        elif argument.place == "path":
            found.append(parameter(name, Annotated[annotation, Path()]))
        elif argument.place == "query":
            found.append(parameter(name, Annotated[annotation, Query()], default))
        else:
            # FastAPI takes an empty file for a missing body. The use case has a better message.
            found.append(parameter(name, Annotated[annotation, Body(media_type=_RAW)], b""))
    if fields:
        title = f"{operation.name}_request".title().replace("_", "")
        model: type[BaseModel] = create_model(title, __config__=_STRICT, **fields)
        optional = not any(field.is_required() for field in model.model_fields.values())
        found.append(parameter(_BODY, Annotated[model, Body()], *([model()] if optional else [])))
    return found
