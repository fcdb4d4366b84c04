"""Open WebUI's and Flowise's keys. Each acts for a user, with fewer roles and routes than that user has.

The keys come from the server's environment, so no user, not even an admin, can make one and act as another.
"""

import hmac
from dataclasses import dataclass, field

from appliance.accounts.tokens import Unidentified
from appliance.governance import audit
from appliance.schema.errors import Refused
from appliance.schema.identity import User
from appliance.schema.person import Person
from appliance.settings import settings
from appliance.store import identity_rows
from appliance.store.store import Store

_FLOWS = frozenset(
    {
        "GET /me",
        "POST /estimates",
        "POST /runs",
        "GET /runs/{run_id}",
        "GET /runs/{run_id}/brief",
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
    given = settings()
    both = (
        FrontEnd("chat", given.chat_key, frozenset({"operator", "approver"}), _CHAT),
        FrontEnd("flows", given.flows_key, frozenset({"operator"}), _FLOWS, given.flows_user),
    )
    return [front_end for front_end in both if front_end.key]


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
