"""Open WebUI's and Flowise's keys. Each acts for a user, with fewer roles and routes than that user has.

The keys come from the server's environment, so no user, not even an admin, can make one and act as another.
"""

import hmac
import os
from dataclasses import dataclass, field

from appliance.accounts.tokens import Unidentified
from appliance.governance import audit
from appliance.schema.errors import BadInput, Refused
from appliance.schema.identity import User
from appliance.schema.person import Person
from appliance.store import identity_rows
from appliance.store.store import Store

SHORTEST_KEY = 32

_FLOWS = frozenset(
    {
        "GET /me",
        "POST /estimates",
        "POST /runs",
        "GET /runs/{run_id}",
        "POST /runs/{run_id}/resume",
        "POST /runs/{run_id}/replications",
        "POST /runs/{run_id}/report",
        "GET /approvals/{approval_id}",
        "GET /workers/headcount",
        "PUT /workers/headcount",
    }
)
_CHAT = _FLOWS | {
    "GET /runs",
    "POST /runs/{run_id}/cancel",
    "POST /runs/{run_id}/evidence",
    "GET /approvals",
    "POST /approvals/{approval_id}/approve",
    "POST /approvals/{approval_id}/reject",
    "GET /bundles",
    "GET /endpoints",
}


@dataclass(frozen=True)
class FrontEnd:
    name: str
    key: str = field(repr=False)
    roles: frozenset[str]
    routes: frozenset[str]
    user: str | None = None
    """The one user for whom it acts. With none, each request names a user by their e-mail address."""

    def has(self, secret: str) -> bool:
        return hmac.compare_digest(self.key.encode(), secret.encode(errors="replace"))


def configured_front_ends() -> list[FrontEnd]:
    found = []
    if chat := _key("APPLIANCE_CHAT_KEY"):
        found.append(FrontEnd("chat", chat, frozenset({"operator", "approver"}), _CHAT))
    if flows := _key("APPLIANCE_FLOWS_KEY"):
        if not (user := os.environ.get("APPLIANCE_FLOWS_USER", "").strip()):
            raise BadInput("APPLIANCE_FLOWS_KEY needs APPLIANCE_FLOWS_USER. Name the user who holds Flowise.")
        if flows == chat:
            raise BadInput(
                "APPLIANCE_FLOWS_KEY equals APPLIANCE_CHAT_KEY, which can approve. Give it its own."
            )
        found.append(FrontEnd("flows", flows, frozenset({"operator"}), _FLOWS, user))
    return found


def identify(store: Store, front_end: FrontEnd, email: str, route: str) -> Person:
    """The person for whom a request acts. The audit log says which front end sent each that is no GET."""
    user = _user(store, front_end, email.strip().lower())
    if user.disabled:
        raise Unidentified(f"{user.name} is disabled. Ask an admin.", user.name)
    roles = [role for role in user.roles if role in front_end.roles] or ["viewer"]
    person = Person(name=user.name, roles=frozenset(roles), token=front_end.name)
    with audit.refusals(store, person):
        if route not in front_end.routes:
            raise Refused(f"the {front_end.name} key", f"it cannot use {route}. Do that in the console.")
    if not route.startswith("GET "):
        audit.record(store, person, "front_end.request", front_end=front_end.name, route=route)
    return person


def _user(store: Store, front_end: FrontEnd, email: str) -> User:
    known = identity_rows.users(store)
    if front_end.user:
        if front_end.user not in known:
            raise Unidentified(
                f"the flows act as {front_end.user}, who is no user here. Have an admin add them."
            )
        return known[front_end.user]
    for user in known.values():
        if user.email == email:
            return user
    raise Unidentified(
        "no user has this chat account's e-mail address. If you are a user, give it on the console's "
        "account page. If not, ask an admin to add you."
    )


def _key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if key and not (len(key) >= SHORTEST_KEY and key.isascii() and key.isprintable()):
        raise BadInput(
            f"{variable} needs at least {SHORTEST_KEY} ASCII characters. `openssl rand -hex 32` makes a key."
        )
    return key
