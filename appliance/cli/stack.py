"""`appliance stack`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from appliance.cli.output import AsJson, say, show, show_json

if TYPE_CHECKING:
    from appliance.cluster.stack.foreground import Addresses

app = typer.Typer()


@app.command()
def stack(
    workers: Annotated[int, typer.Option(min=1, max=64, help="How many workers.")] = 3,
    ollama: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="One for each GPU. Default: the Ollama running here, or our own."),
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(help="For its data and logs. Default: stack, in APPLIANCE_HOME.")
    ] = None,
    new_login: Annotated[
        bool, typer.Option("--new-login", help="End the admin's tokens, and print a new one-time login.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a whole cluster on this machine's loopback, until Ctrl-C."""
    from contextlib import suppress

    from appliance.cluster.stack import foreground
    from appliance.system.home import home

    def announce(addresses: "Addresses") -> None:
        if as_json:
            show_json(addresses)
        else:
            show(_described(addresses))
        sys.stdout.flush()
        say("Ctrl-C stops everything, and keeps the data.")

    with suppress(KeyboardInterrupt):
        place = (folder or home() / "stack").absolute()
        foreground.run(place, ollama or (), workers, new_login, announce, say)


def _described(stack: "Addresses") -> str:
    login = f"appliance login {stack.login_code}    # as admin; it works once"
    earlier = "# Your earlier login holds. For a new one, start the stack with --new-login."
    none = "none yet. Load one with `appliance models import`, with APPLIANCE_URL unset"
    return "\n".join(
        [
            f"Orchestrator  {stack.url}",
            f"MLflow        {stack.mlflow_url}",
            f"Pool          {stack.pool}, through {', '.join(stack.gateways)}",
            f"Models        {', '.join(stack.models) or none}",
            f"Data, logs    {stack.folder}",
            f"Processes     {', '.join(f'{name} {pid}' for name, pid in stack.pids.items())}",
            "",
            "In another terminal:",
            f"  export APPLIANCE_URL={stack.url}",
            f"  {login if stack.login_code else earlier}",
        ]
    )
