"""`appliance users`."""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from appliance.api.backend import call, opened, server_url
from appliance.cli.output import AsJson, say, show, show_json, show_table

if TYPE_CHECKING:
    from appliance.schema.identity import Invitation
    from appliance.schema.policy import HumanRole

app = typer.Typer()

UserName = Annotated[str, typer.Argument(metavar="NAME")]
Roles = Annotated[
    list[str] | None,
    typer.Option(
        "--role", "--roles", metavar="R,...", help="Of viewer, operator, approver, data_steward and admin."
    ),
]


@app.command()
def add(
    name: UserName,
    roles: Roles = None,
    email: Annotated[str, typer.Option(metavar="ADDRESS", help="That of their Open WebUI account.")] = "",
    as_json: AsJson = False,
) -> None:
    """Add a user, by default a viewer, and print their one-time login."""
    from appliance.accounts import users

    _invite(call(users.add, name=name, roles=parsed_roles(roles) or ("viewer",), email=email), as_json)


@app.command("list")
def list_users(as_json: AsJson = False) -> None:
    """List the server's users."""
    from appliance.accounts import users

    found = call(users.listed)
    if as_json:
        show_json(found)
        return
    rows = (
        (u.name, ",".join(u.roles), "disabled" if u.disabled else "active", u.email, u.created_by)
        for u in found
    )
    show_table(
        ("user", "roles", "status", "e-mail", "added by"),
        rows,
        "No users yet. `appliance serve` adds the first.",
    )


@app.command("roles")
def set_roles(
    name: UserName,
    roles: Annotated[list[str], typer.Argument(metavar="ROLE...", help="All that the user is to have.")],
    as_json: AsJson = False,
) -> None:
    """Replace a user's roles."""
    from appliance.accounts import users

    user = call(users.set_roles, name=name, roles=parsed_roles(roles))
    if as_json:
        show_json(user)
    else:
        show(f"{user.name} now has: {', '.join(user.roles)}.")


@app.command("email")
def set_email(
    name: UserName,
    email: Annotated[str, typer.Argument(metavar="ADDRESS", help='With "", no account does.')],
    as_json: AsJson = False,
) -> None:
    """Say which Open WebUI account acts as a user."""
    from appliance.accounts import users

    user = call(users.set_email, name=name, email=email)
    if as_json:
        show_json(user)
    else:
        show(f"{f'The chat account {user.email}' if user.email else 'No chat account'} acts as {user.name}.")


@app.command()
def disable(name: UserName, as_json: AsJson = False) -> None:
    """Shut a user out, and revoke their tokens."""
    from appliance.accounts import users

    user = call(users.disable, name=name)
    if as_json:
        show_json(user)
    else:
        show(f"{user.name} is disabled, and their tokens are revoked.")


@app.command()
def recover(name: UserName, as_json: AsJson = False) -> None:
    """On the server's machine: enable a user, revoke their tokens, and print a new one-time login."""
    from appliance.accounts import users

    _invite(users.recover(*opened(), name), as_json)


def parsed_roles(given: list[str] | None) -> "tuple[HumanRole, ...]":
    from typing import get_args

    from appliance.schema.documents import near_miss
    from appliance.schema.errors import BadInput
    from appliance.schema.policy import HumanRole

    known = get_args(HumanRole)
    words = [word.strip().replace("-", "_") for text in given or () for word in text.split(",")]
    for word in words:
        if word not in known:
            raise BadInput(f'"{word}" is no role.{near_miss(word, known)} The roles are {", ".join(known)}.')
    return tuple(role for role in known if role in words)


def login_command(url: str | None, invitation: "Invitation") -> str:
    return f"{f'APPLIANCE_URL={shlex.quote(url)} ' if url else ''}appliance login {invitation.code}"


def _invite(invitation: "Invitation", as_json: bool) -> None:
    if as_json:
        show_json(invitation)
        return
    user, until = invitation.user, f"{invitation.expires_at:%Y-%m-%d %H:%M} UTC"
    say(f"This logs {user.name} in, as {', '.join(user.roles)}. It works once, until {until}:")
    show(login_command(server_url(), invitation))
