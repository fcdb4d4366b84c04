"""Signing in and out, and a person's own keys."""

import re

from starlette.responses import Response

from appliance.accounts import sessions, tokens, users
from appliance.web.console import ROOT, cookies
from appliance.web.console.page import Page, Visit, onward


def sign_in_form(visit: Visit) -> Response:
    return visit.show("sign_in", next=visit.field("next") or visit.query("next"))


def sign_in(visit: Visit) -> Response:
    wanted = re.fullmatch(rf"{ROOT}(/[!-~]*)", visit.field("next"))
    signed_in = sessions.sign_in(visit.store, visit.field("secret"))
    return _opened(visit, signed_in, wanted[1] if wanted else "/runs")


def sign_out(visit: Visit) -> Response:
    sessions.sign_out(visit.store, visit.me, cookies.read(visit.request, "session"))
    response = onward("/sign-in")
    cookies.write(visit.request, response, "session", "")
    return response


def account(visit: Visit, code: str | None = None) -> Response:
    email = users.own(visit.store, visit.me).email
    return visit.show(
        "account", roles=tokens.in_order(visit.me.roles), key=visit.key(), code=code, email=email
    )


def set_email(visit: Visit) -> Response:
    visit.call(users.set_email, name=visit.me.name, email=visit.field("email"))
    return onward("/account")


def one_time_code(visit: Visit) -> Response:
    return account(visit, visit.call(tokens.own_code).token)


def key_form(visit: Visit) -> Response:
    """It asks before a key is replaced, and is where a reload of the page with a new key leads."""
    return visit.show("renew", key=visit.key())


def renew(visit: Visit) -> Response:
    key = visit.call(tokens.renew)
    return _opened(visit, sessions.sign_in(visit.store, key.token)._replace(key=key), "/account")


def _opened(visit: Visit, signed_in: sessions.SignedIn, then: str) -> Response:
    visit.person, visit.address = None, f"{ROOT}/account/key"
    response = visit.show("key", key=signed_in.key, then=then) if signed_in.key else onward(then)
    cookies.write(visit.request, response, "session", signed_in.session.token)
    return response


PAGES = (
    Page("GET", "/sign-in", sign_in_form, open_to_all=True),
    Page("POST", "/sign-in", sign_in, sign_in_form, open_to_all=True, max_body_bytes=4096),
    Page("POST", "/sign-out", sign_out),
    Page("GET", "/account", account),
    Page("POST", "/account/code", one_time_code, account),
    Page("POST", "/account/email", set_email, account),
    Page("GET", "/account/key", key_form),
    Page("POST", "/account/key", renew, key_form),
)
