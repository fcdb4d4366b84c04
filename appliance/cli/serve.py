"""`appliance serve`."""

from pathlib import Path
from typing import Annotated

import typer

from appliance.cli import tls
from appliance.cli.output import AsJson, say, show, show_json

app = typer.Typer()

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8470,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = _LOOPBACK[0],
    tls_cert: tls.Certificate = None,
    tls_key: tls.Key = None,
) -> None:
    """Serve the API and the web console, and carry out the runs that it is sent."""
    from contextlib import suppress

    from appliance.accounts import users
    from appliance.cli.users import login_command
    from appliance.settings import settings
    from appliance.store.settings import configured_store
    from appliance.web import serving

    files = (tls_cert, tls_key) if tls.context(tls_cert, tls_key) and tls_cert and tls_key else None
    if not files and host not in _LOOPBACK:
        say("Tokens will cross the network in the clear. Give --tls-cert and --tls-key, or use a TLS proxy.")
    store = configured_store()

    def announce(url: str) -> None:
        # A cluster's code is handed out by whatever started this, and must stay good.
        if invitation := users.first_admin(store, again=not settings().broker_url):
            say(f"This logs you in as {invitation.user.name}. It works once, and is not shown again:")
            print(login_command(url, invitation), flush=True)
            say(f"To use a browser instead, open {url} and paste the code at the end of that line.")
        say(f"Serving on {url}")

    dispatcher = serving.dispatcher_for(store, settings().broker_url)
    with suppress(KeyboardInterrupt):
        serving.serve(store, dispatcher, host, port, files, announce)


@app.command("front-ends")
def front_ends(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where they go.")] = Path("front-ends"),
    as_json: AsJson = False,
) -> None:
    """Write the function for your own Open WebUI, and the flows for your own Flowise."""
    from appliance.cluster.packaging.front_end_files import export

    files = list(map(str, export(out)))
    if as_json:
        show_json({"files": files})
    else:
        show("\n".join(files))
