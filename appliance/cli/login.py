"""`appliance login`, `console` and `whoami`."""

import sys
from typing import Annotated

import typer

from appliance.api.backend import call, call_server, required_url
from appliance.cli.output import AsJson, say, show, show_json

app = typer.Typer()


@app.command()
def login(
    code: Annotated[str | None, typer.Argument(help="A one-time code. Default: read from the input.")] = None,
    renew: Annotated[bool, typer.Option("--renew", help="Swap the saved token for a fresh one.")] = False,
    as_json: AsJson = False,
) -> None:
    """Exchange a one-time code for a token, and save that for APPLIANCE_URL."""
    from appliance.accounts import tokens
    from appliance.schema.errors import BadInput
    from appliance.settings import settings
    from appliance.web import credentials

    url = required_url()
    if renew and code:
        raise BadInput("--renew uses the saved token, and takes no code. Give one or the other.")
    # The file is opened first, so that a folder that cannot be written does not cost the code.
    with credentials.saving(url) as save:
        new = call_server(tokens.renew) if renew else call_server(tokens.log_in, code=code or _asked())
        save(new.token)
    path = credentials.login_path(url)
    if as_json:
        show_json({"url": url, "path": path, **new.model_dump(exclude={"token"})})
    else:
        show(f"Logged in to {url} as {new.user}, until {new.expires_at:%Y-%m-%d}. The token is in {path}.")
        say(f"Commands go through the server while APPLIANCE_URL is set: export APPLIANCE_URL={url}")
    if settings().token:
        say("APPLIANCE_TOKEN is set, and is used in place of the saved token. Unset it.")


@app.command()
def console(as_json: AsJson = False) -> None:
    """Print a link that signs you in to the server's web console."""
    from appliance.accounts import tokens

    code = call_server(tokens.own_code)
    # A browser sends what follows the # to no server, so the code reaches no proxy's log.
    link = f"{required_url()}/console/sign-in#{code.token}"
    if as_json:
        show_json({"url": link, "expires_at": code.expires_at})
    else:
        show(link)
        say(f"The link works once, within {tokens.OWN_CODE_MINUTES} minutes.")


@app.command()
def whoami(as_json: AsJson = False) -> None:
    """Show who you are here or to the server, and your roles."""
    from appliance.accounts import tokens, users

    person = call(users.whoami)
    roles = tokens.in_order(person.roles)
    if as_json:
        show_json({"name": person.name, "roles": roles, "token_id": person.token})
    else:
        show(f"{person.name}: {', '.join(roles) or 'no role'}")


def _asked() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("One-time code", hide_input=True, err=True))
    return sys.stdin.readline(500)
