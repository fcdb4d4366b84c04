"""A page of the console, and what its view is given."""

import io
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from appliance.accounts import tokens
from appliance.governance import approvals
from appliance.schema.errors import BadInput
from appliance.schema.identity import Token
from appliance.schema.person import Person
from appliance.store.store import Store
from appliance.web.authentication import Authentication
from appliance.web.console import ROOT
from appliance.web.console.rendering import render
from appliance.web.operation import MAX_BODY_BYTES, Operation, supplied
from appliance.web.operations import operation_of

Result = TypeVar("Result")
View = Callable[..., Response]
"""It takes a `Visit`, and the path's parameters by name."""

_KEY_WARNING = timedelta(days=21)


@dataclass(frozen=True)
class Page:
    method: Literal["GET", "POST", "PUT"]
    path: str
    view: View
    again: View | None = None
    """Shows the form again, as it was filled in, where `view` has refused it."""
    open_to_all: bool = False
    max_body_bytes: int = MAX_BODY_BYTES
    words: Callable[["Visit", str], str] = lambda visit, message: message
    """Puts a use case's message into the words of the page's form."""


@dataclass
class Visit:
    request: Request
    door: Authentication
    held: Mapping[str, Any]
    """What the server supplies to use cases."""
    form: FormData
    csrf: str = ""
    person: Person | None = None
    error: str | None = None
    address: str = ""
    """Where the page that is shown can be loaded again. It differs from the request's after a POST."""

    @property
    def store(self) -> Store:
        store: Store = self.held["store"]
        return store

    @property
    def me(self) -> Person:
        assert self.person
        return self.person

    @property
    def polling(self) -> bool:
        """Whether the page is open already, and asks for its live parts."""
        return "X-Live" in self.request.headers

    def call(self, function: Callable[..., Result], /, **arguments: Any) -> Result:
        """Run a use case as the API would: with its role checked first, and its arguments validated."""
        operation = self.admit(function)
        for name, value in arguments.items():
            try:
                arguments[name] = TypeAdapter(operation.arguments[name].annotation).validate_python(value)
            except ValidationError as error:
                raise BadInput(
                    f"The {name.replace('_', ' ')} is not valid. {error.errors()[0]['msg']}."
                ) from None
        on_offer = {**self.held, "person": self.me, "now": datetime.now(UTC)}
        return function(**supplied(function, on_offer), **arguments)

    def admit(self, function: Callable[..., Any]) -> Operation:
        operation = operation_of(function)
        self.door.authorize(operation, self.me, "do that")
        return operation

    def key(self) -> Token:
        """The token that the session stands for."""
        return next(token for token in self.call(tokens.listed) if token.id == self.me.token)

    def pending(self) -> int:
        return sum(asked.status == "pending" for asked in self.call(approvals.listed))

    def field(self, name: str) -> str:
        return self.text(name).strip()

    def text(self, name: str) -> str:
        # A browser sends each line break as CRLF, whatever was typed or pasted.
        return str(self.form.get(name, "")).replace("\r\n", "\n")

    def fields(self, name: str) -> list[str]:
        return list(map(str, self.form.getlist(name)))

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()

    def show(self, template: str, /, **context: Any) -> Response:
        if self.person and not self.polling:
            context["pending"] = self.pending()
            if (key := self.key()).kind == "login" and key.expires_at - datetime.now(UTC) < _KEY_WARNING:
                context["key_ends"] = key.expires_at
        return self.show_plainly(template, **context)

    def show_plainly(self, template: str, /, **context: Any) -> Response:
        """Without asking the store, which may be what has failed."""
        return HTMLResponse(render(template, {"visit": self, "pending": 0, "key_ends": None} | context))


def onward(path: str) -> Response:
    return RedirectResponse(ROOT + path, 303)


def attachment(name: str, content: bytes, kind: str) -> Response:
    """`name` must be safe in a header, as a run's id is."""
    return Response(
        content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )


def archive(name: str, files: Mapping[str, bytes]) -> Response:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as written:
        for inside, content in files.items():
            written.writestr(inside, content)
    return attachment(name, packed.getvalue(), "application/zip")
