"""Tokens: who a request comes from. A person gets tokens for themselves alone, whatever their roles."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import get_args

from appliance.governance import audit
from appliance.governance.policy import require_role
from appliance.schema.errors import BadInput, Refused
from appliance.schema.identity import Issued, Kind, Token, User
from appliance.schema.person import Person
from appliance.schema.policy import HumanRole
from appliance.store import identity_rows
from appliance.store.store import Store

CODE_DAYS = 3
OWN_CODE_MINUTES = 10
LOGIN_DAYS = 90
MAX_DAYS = 365
MAX_LABEL = 100

NOBODY = "(nobody)"
"""In the audit log, the sender of a request that names no user. No user can have this name."""


class Unidentified(Refused):
    """A request has no token or code that works. The message never holds what was sent."""

    def __init__(self, cause: str, user: str = NOBODY) -> None:
        super().__init__("login", cause)
        self.user = user


def identify(store: Store, secret: str | None) -> Person:
    """The token's user, with the roles that both hold now."""
    if not secret:
        raise Unidentified("the request carries no token. Run `appliance login`, or set APPLIANCE_TOKEN.")
    token, user = working(store, secret, "token", "Use another token, or log in with a new one-time code.")
    if token.kind == "code":
        raise Unidentified("that is a one-time code, not a token. Give it to `appliance login`.", user.name)
    if token.kind == "session":
        raise Unidentified("that is a browser's session, not a token. Create a token.", user.name)
    return person_of(token, user)


def person_of(token: Token, user: User) -> Person:
    held = {"viewer", *user.roles}
    roles = user.roles if token.roles is None else [role for role in token.roles if role in held]
    return Person(name=user.name, roles=frozenset(roles), token=token.id)


def log_in(store: Store, code: str) -> Issued:
    """Exchange a one-time code for a token."""
    way_out = "Ask for a new one: `appliance users recover NAME` on the server's machine makes it."
    token, user = working(store, code.strip(), "one-time code", way_out)
    if token.kind != "code":
        raise Unidentified("that is a token, not a one-time code. Put it in APPLIANCE_TOKEN.", user.name)
    if not identity_rows.revoke(store, token.id, datetime.now(UTC)):
        raise Unidentified(f"the one-time code was used or revoked. {way_out}", user.name)
    return _recorded(store, Person(name=user.name, roles=frozenset()), "token.login", "login", LOGIN_DAYS)


def renew(store: Store, person: Person) -> Issued:
    """Replace the caller's login token with a new one."""
    old = login_of(store, person, "be renewed")
    if not identity_rows.revoke(store, old.id, datetime.now(UTC)):
        raise Unidentified("the token has just been revoked.", person.name)
    return _recorded(store, person, "token.renew", "login", LOGIN_DAYS)


def own_code(store: Store, person: Person) -> Issued:
    """A short-lived one-time code of the caller's, to sign in to the console or log in elsewhere."""
    login = login_of(store, person, "get a one-time code")
    code = issue(store, person.name, "code", OWN_CODE_MINUTES / 1440, parent=login.id)
    audit.record(store, person, "token.code", token=code.id, expires_at=code.expires_at)
    return code


def create(
    store: Store, person: Person, label: str = "", roles: tuple[HumanRole, ...] = (), days: float = 30
) -> Issued:
    """A token of the caller's, for a script. It has the caller's present roles, or those of them given."""
    login_of(store, person, "create tokens")
    with audit.refusals(store, person):
        for role in roles:
            require_role(person, role, "give it to a token")
    if not 0 < days <= MAX_DAYS:
        raise BadInput(f"A token lasts more than 0 and at most {MAX_DAYS} days. Give --days in that range.")
    if len(label) > MAX_LABEL:
        raise BadInput(f"A token's label has at most {MAX_LABEL} characters. Shorten it.")
    return _recorded(store, person, "token.create", "api", days, label, in_order(roles or person.roles))


def listed(store: Store, person: Person) -> list[Token]:
    """The caller's tokens. An admin sees everyone's."""
    return identity_rows.tokens(store, None if "admin" in person.roles else person.name)


def revoke(store: Store, person: Person, token_id: str) -> Token:
    """End a token or a one-time code now. Anyone can end their own, and an admin can end anyone's."""
    token = next((token for token in listed(store, person) if token.id == token_id), None)
    if token is None:
        raise BadInput("No token of yours has that id. `appliance tokens list` shows the ids.")
    if token.id != person.token and "admin" not in person.roles:
        login_of(store, person, "revoke other tokens")
    now = datetime.now(UTC)
    if identity_rows.revoke(store, token.id, now):
        audit.record(store, person, "token.revoke", token=token.id, of=token.user)
    return token.model_copy(update={"revoked_at": token.revoked_at or now})


def issue(
    store: Store,
    user: str,
    kind: Kind,
    days: float,
    label: str = "",
    roles: tuple[HumanRole, ...] | None = None,
    parent: str | None = None,
) -> Issued:
    """Make a secret and store its hash. This checks no right and records nothing: the caller does."""
    now, token_id = datetime.now(UTC), secrets.token_hex(6)
    ends = now + timedelta(days=days)
    token = Token(
        id=token_id,
        user=user,
        kind=kind,
        label=label,
        roles=roles,
        parent=parent,
        created_at=now,
        expires_at=ends,
    )
    secret = f"mas_{token_id}_{secrets.token_hex(32)}"
    identity_rows.add_token(store, token, _hash(secret))
    return Issued(token=secret, **token.model_dump())


def in_order(roles: Iterable[str]) -> tuple[HumanRole, ...]:
    held = set(roles)
    return tuple(role for role in get_args(HumanRole) if role in held)


def _recorded(
    store: Store,
    person: Person,
    action: str,
    kind: Kind,
    days: float,
    label: str = "",
    roles: tuple[HumanRole, ...] | None = None,
) -> Issued:
    new = issue(store, person.name, kind, days, label, roles)
    audit.record(store, person, action, token=new.id, label=label, roles=roles, expires_at=new.expires_at)
    return new


def working(store: Store, secret: str, what: str, way_out: str) -> tuple[Token, User]:
    found = identity_rows.holder(store, _hash(secret))
    if found is None:
        raise Unidentified(f"this server does not know the {what}. Check it, and APPLIANCE_URL.")
    token, user = found
    if user.disabled:
        raise Unidentified(f"{user.name} is disabled. Ask an admin.", user.name)
    if (status := token.status(datetime.now(UTC))) != "active":
        state = "used or revoked" if status == "revoked" and token.kind == "code" else status
        raise Unidentified(f"the {what} {token.id} is {state}. {way_out}", user.name)
    return token, user


def login_of(store: Store, person: Person, doing: str) -> Token:
    """Else a script's token that leaked could outlive its own expiry or revocation."""
    with audit.refusals(store, person):
        for token in identity_rows.tokens(store, person.name):
            if token.id == person.token and token.kind == "login":
                return token
        raise Refused("the token", f"only a token from `appliance login` can {doing}. Unset APPLIANCE_TOKEN.")


def _hash(secret: str) -> str:
    # A secret has 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
