"""`appliance policy`."""

from pathlib import Path
from typing import Annotated

import typer

from appliance.api.backend import call, local_store, server_url
from appliance.cli.output import AsJson, say, show, show_json

app = typer.Typer()


@app.command("show")
def show_policy(as_json: AsJson = False) -> None:
    """Print the policy in force, as YAML that `policy set` takes."""
    from appliance.governance.administration import shown_policy
    from appliance.schema.documents import to_yaml

    policy = call(shown_policy)
    if as_json:
        show_json(policy)
    else:
        show(to_yaml(policy).rstrip())


@app.command("set")
def set_policy(
    file: Annotated[Path, typer.Argument(help="The whole policy. Keys left out take their defaults.")],
    as_json: AsJson = False,
) -> None:
    """Replace the site policy."""
    from appliance.accounts import users
    from appliance.governance import administration
    from appliance.governance.policy_file import policy_path, read_policy

    policy = call(administration.set_policy, policy=read_policy(file))
    if "admin" not in (person := call(users.whoami)).roles:
        say(f"The new policy does not make you, {person.name}, an admin.")
    if as_json:
        show_json(policy)
    else:
        where = f"on {server_url()}" if server_url() else f"in {policy_path(local_store())}"
        show(f"The policy is in force, and stored {where}.")
