"""`appliance worker`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def worker(
    key: Annotated[Path, typer.Option(help="A copy of keys/jobs.pem from the orchestrator's home.")],
) -> None:
    """Run a cluster's jobs, as the account in APPLIANCE_BROKER_URL."""
    from appliance.dispatch.service import serve
    from appliance.governance.keys import read_public_keys
    from appliance.schema.errors import BadInput
    from appliance.settings import settings

    url = settings().broker_url
    if not url:
        raise BadInput("APPLIANCE_BROKER_URL is not set. Set it to amqp://NAME:PASSWORD@HOST:5672/.")
    try:
        keys = read_public_keys(key)
    except BadInput:
        raise BadInput(
            f"{key} cannot be read as a public key. Pass a copy of the orchestrator's keys/jobs.pem."
        ) from None
    raise typer.Exit(serve(url, keys))
