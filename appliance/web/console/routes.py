"""What every request to the console passes, in this order: session, size limit, CSRF token, and the view."""

import hmac
import secrets
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

from appliance.accounts import sessions
from appliance.accounts.tokens import Unidentified
from appliance.schema.errors import Refused
from appliance.web.authentication import Authentication, limited, problem
from appliance.web.console import ROOT, cookies
from appliance.web.console.page import Page, Visit, onward
from appliance.web.console.views import PAGES

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'; connect-src 'self'"
)
"""A view adds the object store to the last directive by naming it in `request.state.reaches`."""

_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_MOST_FIELDS = 1000


def add_console(
    app: FastAPI, door: Authentication, held: Mapping[str, Any], after: Callable[[], None]
) -> None:
    """`held` and `after` are as for the API's routes."""

    def add(path: str, page: Page) -> None:
        async def endpoint(request: Request) -> Response:
            visit = Visit(request, door, held, FormData(), address=_address(page, request))
            response = await _served(page, visit)
            policy = f"{POLICY} {getattr(request.state, 'reaches', '')}".strip()
            response.headers.update(_HEADERS | {"Content-Security-Policy": policy})
            if page.method != "GET":
                after()
            return response

        app.router.add_route(path, endpoint, methods=[page.method], include_in_schema=False)

    app.mount(f"{ROOT}/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for path in ("/", ROOT, f"{ROOT}/"):
        add(path, Page("GET", "", lambda visit: onward("/runs"), open_to_all=True))
    for page in (*PAGES, Page("GET", "/{rest:path}", _missing)):
        add(ROOT + page.path, page)


def _address(page: Page, request: Request) -> str:
    shown = next((one for one in PAGES if one.method == "GET" and one.view is page.again), None)
    parts = {name: quote(part) for name, part in request.path_params.items()}
    return ROOT + shown.path.format_map(parts) if shown else ""


async def _served(page: Page, visit: Visit) -> Response:
    request = visit.request
    cookie = cookies.read(request, "visitor" if page.open_to_all else "session")
    if not cookie and not page.open_to_all:
        return _to_sign_in(page, request, ended=page.method != "GET")
    secret = cookie or secrets.token_hex(16)
    visit.csrf, admitted = cookies.csrf_token(secret), False
    try:
        if not page.open_to_all:
            visit.person = request.state.person = await run_in_threadpool(
                sessions.identify, visit.store, cookie
            )
        visit.request = limited(request, page.max_body_bytes)
        if page.method == "POST":
            visit.form = _form(await visit.request.body())
        if page.method != "GET":
            _check_sender(visit)
        admitted = True
        response = await run_in_threadpool(page.view, visit, **request.path_params)
    except Exception as error:
        response = await run_in_threadpool(_failed, page, visit, error, admitted)
    if not cookie:
        cookies.write(request, response, "visitor", secret)
    return response


def _form(body: bytes) -> FormData:
    try:
        return FormData([*parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_MOST_FIELDS)])
    except ValueError:
        raise HTTPException(400, "The form cannot be read. Load its page again.") from None


def _check_sender(visit: Visit) -> None:
    headers = visit.request.headers
    given = headers.get("X-CSRF-Token") or visit.field("csrf")
    ours = headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
    if not (ours and hmac.compare_digest(given.encode(), visit.csrf.encode())):
        raise Refused("csrf", "the form is out of date, or came from another site. Load its page again.")


def _failed(page: Page, visit: Visit, error: Exception, admitted: bool) -> Response:
    route = f"{page.method} {ROOT}{page.path}"
    status, said = visit.door.explain(route, visit.request, error)
    if isinstance(error, Unidentified) and not page.open_to_all:
        return _to_sign_in(page, visit.request, ended=True)
    message = page.words(visit, said.message).replace("with `appliance users roles`", "on the page People")
    if "X-CSRF-Token" in visit.request.headers:
        return problem(status, message, said.rule)
    visit.error, response = message, None
    if page.again and admitted:
        try:
            response = page.again(visit, **visit.request.path_params)
        except Exception as second:
            visit.door.explain(route, visit.request, second)
    response = response or visit.show_plainly("problem", status=status)
    response.status_code = status
    return response


def _to_sign_in(page: Page, request: Request, ended: bool) -> Response:
    """With the way back: to the page itself, or to the one that sent a form."""
    if "X-CSRF-Token" in request.headers:
        return problem(401, "Your session has ended. Load this page again to sign in. The form is kept.")
    back = urlsplit(str(request.url) if page.method == "GET" else request.headers.get("Referer", ""))
    wanted = back.path + (f"?{back.query}" if back.query else "")
    response = onward(f"/sign-in?next={quote(wanted)}" + "&ended=1" * ended)
    cookies.write(request, response, "session", "")
    return response


def _missing(visit: Visit, rest: str) -> Response:
    raise HTTPException(404, "The console has no page at this address.")
