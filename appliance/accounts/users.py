"""A server's users. They are disabled and never deleted, so a name in the audit log is one person's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import get_args

from filelock import FileLock

from appliance.accounts import tokens
from appliance.governance import audit
from appliance.governance.policy import require_role
from appliance.governance.policy_file import account_name
from appliance.schema.documents import near_miss
from appliance.schema.errors import BadInput, Refused
from appliance.schema.identity import Invitation, User
from appliance.schema.person import Person
from appliance.schema.policy import HumanRole
from appliance.store import identity_rows
from appliance.store.store import Store

FIRST_ADMIN = "admin"

# Lower case only, so that no two names look alike in an approval.
_NAME = re.compile(r"[a-z0-9][a-z0-9._@-]{0,99}")
_EMAIL = re.compile(r"[^\s@]{1,64}@[^\s@]{1,255}")


def whoami(person: Person) -> Person:
    """The caller, with the roles that their token holds now."""
    return person


def listed(store: Store, person: Person) -> list[User]:
    """Every user, by name."""
    with _as_admin(store, person, "list users") as known:
        return list(known.values())


def add(
    store: Store, person: Person, name: str, roles: tuple[HumanRole, ...] = ("viewer",), email: str = ""
) -> Invitation:
    """Add a user, with a one-time code. Until they have logged in, adding them again gives a new code."""
    with _as_admin(store, person, "add a user") as known:
        if not _NAME.fullmatch(name):
            raise BadInput(
                "A user's name has up to 100 lower-case letters, digits and the marks . _ @ -, "
                "and starts with no mark. Choose another."
            )
        if name in known and _has_a_login(store, known[name]):
            raise Refused(
                "users",
                f"{name} has logged in before or has a chat account, and a new code would let its holder "
                f"act as {name}. For a lost login, run `appliance users recover {name}` on the server's "
                "machine.",
            )
        user = User(name=name, roles=_some(roles), created_at=datetime.now(UTC), created_by=person.name)
        user = user.model_copy(update={"email": _free_address(known, name, email)})
        _keep_an_admin(known, user)
        return _invited(store, person, user, "user.add")


def own(store: Store, person: Person) -> User:
    return _named(identity_rows.users(store), person.name)


def set_email(store: Store, person: Person, name: str, email: str) -> User:
    """Say which chat account acts as a user. An empty address says that none does.

    It is as good as a login. So users set their own, and an admin only that of someone who has no login yet.
    """
    with audit.refusals(store, person), FileLock(store.root / "users.lock"):
        known = identity_rows.users(store)
        if person.remote and person.name == name:
            tokens.login_of(store, person, "set an e-mail address")
        else:
            require_role(person, "admin", "set another user's e-mail address")
            if person.remote and _has_a_login(store, _named(known, name)):
                raise Refused(
                    "users",
                    f"{name} has a login, and the address would let its holder act as {name}. Have {name} "
                    "give it on the console's account page, or run this on the server's machine.",
                )
        before = _named(known, name)
        user = before.model_copy(update={"email": _free_address(known, name, email)})
        audit.record(store, person, "user.email", of=name, before=before.email, after=user.email)
        identity_rows.save_user(store, user)
    return user


def set_roles(store: Store, person: Person, name: str, roles: tuple[HumanRole, ...]) -> User:
    """Replace a user's roles. Their tokens lose at once any role that is taken away."""
    with _as_admin(store, person, "change roles") as known:
        before = _named(known, name)
        user = before.model_copy(update={"roles": _some(roles)})
        _keep_an_admin(known, user)
        audit.record(
            store, person, "role.change", how="users", of=name, before=before.roles, after=user.roles
        )
        identity_rows.save_user(store, user)
    return user


def disable(store: Store, person: Person, name: str) -> User:
    """Shut a user out, and revoke their tokens. Their runs go on."""
    with _as_admin(store, person, "disable a user") as known:
        user = _named(known, name).model_copy(update={"disabled": True})
        _keep_an_admin(known, user)
        audit.record(store, person, "user.disable", of=name)
        identity_rows.save_user(store, user)
        _revoke_all(store, user)
    return user


def recover(store: Store, person: Person, name: str) -> Invitation:
    """Enable a user, with a new one-time code in place of their tokens and address. It has no route."""
    with _as_admin(store, person, "recover a login") as known:
        user = _named(known, name).model_copy(update={"disabled": False, "email": None})
        return _invited(store, person, user, "user.recover")


def first_admin(store: Store, again: bool = True) -> Invitation | None:
    """A user with every role, where there is no admin. `again` replaces their code until they sign in."""
    known = identity_rows.users(store)
    first = known.pop(FIRST_ADMIN, None)
    if first and (not again or _has_a_login(store, first)):
        return None
    if any("admin" in user.roles for user in known.values()):
        return None
    starter = Person(name=account_name(), roles=frozenset({"admin"}))
    return add(store, starter, FIRST_ADMIN, get_args(HumanRole))


@contextmanager
def _as_admin(store: Store, person: Person, doing: str) -> Iterator[dict[str, User]]:
    with audit.refusals(store, person):
        require_role(person, "admin", doing)
        with FileLock(store.root / "users.lock"):
            yield identity_rows.users(store)


def _invited(store: Store, person: Person, user: User, action: str) -> Invitation:
    audit.record(store, person, action, of=user.name, roles=user.roles, email=user.email)
    _revoke_all(store, user)
    identity_rows.save_user(store, user)
    code = tokens.issue(store, user.name, "code", tokens.CODE_DAYS)
    return Invitation(user=user, code=code.token, expires_at=code.expires_at)


def _has_a_login(store: Store, user: User) -> bool:
    return bool(user.email) or any(token.kind != "code" for token in identity_rows.tokens(store, user.name))


def _free_address(known: dict[str, User], name: str, given: str) -> str | None:
    if not (email := given.strip().lower()):
        return None
    if not (_EMAIL.fullmatch(email) and email.isprintable()):
        raise BadInput("That is no e-mail address. Give the chat account's, such as ann@example.org.")
    for other in known.values():
        if other.email == email and other.name != name:
            raise BadInput(f"{other.name} has that address, and a chat account is one user's. Give another.")
    return email


def _revoke_all(store: Store, user: User) -> None:
    for token in identity_rows.tokens(store, user.name):
        identity_rows.revoke(store, token.id, datetime.now(UTC))


def _named(known: dict[str, User], name: str) -> User:
    if name not in known:
        raise BadInput(
            f'There is no user "{name}".{near_miss(name, known)} `appliance users list` shows them.'
        )
    return known[name]


def _some(roles: tuple[HumanRole, ...]) -> tuple[HumanRole, ...]:
    if not roles:
        raise BadInput("A user needs a role. Give viewer, or shut them out with `appliance users disable`.")
    return tokens.in_order(roles)


def _keep_an_admin(known: dict[str, User], changed: User) -> None:
    def any_admin(users: dict[str, User]) -> bool:
        return any("admin" in user.roles and not user.disabled for user in users.values())

    if any_admin(known) and not any_admin(known | {changed.name: changed}):
        raise Refused("users", f"{changed.name} is the last admin. Make someone else an admin first.")
