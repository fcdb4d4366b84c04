"""`appliance tokens`."""

import re
from datetime import UTC, datetime
from typing import Annotated

import typer

from appliance.api.backend import call, call_server
from appliance.cli.output import AsJson, say, show, show_json, show_table
from appliance.cli.users import Roles, parsed_roles

app = typer.Typer()


@app.command()
def create(
    label: Annotated[str, typer.Option(help="What it is for.")] = "",
    roles: Roles = None,
    days: Annotated[float, typer.Option(help="How long it lasts.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Print a token of your own for a script, with your roles or fewer."""
    from appliance.accounts import tokens

    new = call_server(tokens.create, label=label, roles=parsed_roles(roles), days=days)
    if as_json:
        show_json(new)
        return
    say(
        f"Token {new.id} acts as {new.user} ({', '.join(new.roles or ())}) until "
        f"{new.expires_at:%Y-%m-%d %H:%M} UTC. It is not shown again. Put it in APPLIANCE_TOKEN."
    )
    show(new.token)


@app.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """List your tokens, or everyone's for an admin."""
    from appliance.accounts import tokens

    found, now = call(tokens.listed), datetime.now(UTC)
    if as_json:
        show_json([{**token.model_dump(), "status": token.status(now)} for token in found])
        return
    rows = (
        (
            t.id,
            t.user,
            t.kind,
            t.status(now),
            f"{t.expires_at:%Y-%m-%d}",
            t.roles and ",".join(t.roles),
            t.label,
        )
        for t in found
    )
    show_table(("token", "user", "kind", "status", "expires", "roles", "label"), rows, "No tokens yet.")


@app.command()
def revoke(
    token_id: Annotated[str, typer.Argument(metavar="ID", help="The token's id, or the token itself.")],
    as_json: AsJson = False,
) -> None:
    """End a token now."""
    from appliance.accounts import tokens

    # A secret must not travel in a path, where a proxy would log it.
    token = call(tokens.revoke, token_id=re.sub(r"^mas_(\w+?)_.*", r"\1", token_id.strip()))
    if as_json:
        show_json(token)
    else:
        show(f"Token {token.id} of {token.user} is revoked.")
