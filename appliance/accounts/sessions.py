"""A browser's session. It stands for a token, with that token's roles, and ends with it."""

from datetime import UTC, datetime
from typing import NamedTuple

from appliance.accounts import tokens
from appliance.accounts.tokens import Unidentified
from appliance.governance import audit
from appliance.schema.identity import Issued
from appliance.schema.person import Person
from appliance.store import identity_rows
from appliance.store.store import Store

HOURS = 12

_AGAIN = "Sign in again."


class SignedIn(NamedTuple):
    session: Issued
    key: Issued | None
    """The login token that an invitation was exchanged for. Its holder needs it for the next sign-in."""


def sign_in(store: Store, secret: str) -> SignedIn:
    """With a one-time code, a login token or a script's token."""
    given, user = tokens.working(store, secret.strip(), "key or code", "Ask an admin for a new code.")
    key, parent = None, given.id
    if given.kind == "session":
        raise Unidentified("that is a browser's session. Give a key or a one-time code.", user.name)
    if given.kind == "code" and given.parent:
        if not identity_rows.revoke(store, given.id, datetime.now(UTC)):
            raise Unidentified("the one-time code was used. Get a new one.", user.name)
        parent = given.parent
    elif given.kind == "code":
        key = tokens.log_in(store, secret)
        parent = key.id
    session = tokens.issue(store, user.name, "session", HOURS / 24, parent=parent)
    audit.record(store, identify(store, session.token), "session.open", session=session.id, token=parent)
    return SignedIn(session, key)


def identify(store: Store, secret: str) -> Person:
    session, user = tokens.working(store, secret, "session", _AGAIN)
    for token in identity_rows.tokens(store, user.name) if session.kind == "session" else ():
        if token.id == session.parent and token.status(datetime.now(UTC)) == "active":
            return tokens.person_of(token, user)
    raise Unidentified(f"the key that opened this session has ended. {_AGAIN}", user.name)


def sign_out(store: Store, person: Person, secret: str) -> None:
    session, _ = tokens.working(store, secret, "session", _AGAIN)
    if identity_rows.revoke(store, session.id, datetime.now(UTC)):
        audit.record(store, person, "session.close", session=session.id)
