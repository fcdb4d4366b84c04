"""`appliance key`."""

import typer

from appliance.api.backend import call
from appliance.api.transfers import at_hand
from appliance.cli.output import AsJson, say, show, show_json

app = typer.Typer()


@app.command("show")
def show_key(as_json: AsJson = False) -> None:
    """Name the public key file that checks this site's evidence."""
    from appliance.governance.administration import shown_key

    key = at_hand(call(shown_key))
    if as_json:
        show_json(key)
    else:
        show(f"id       {key.id}\npath     {key.path}\nearlier  {', '.join(key.earlier) or '-'}")


@app.command()
def rotate(as_json: AsJson = False) -> None:
    """Sign with a new key from now on. Earlier evidence still verifies."""
    from appliance.governance.administration import rotate_key

    key = at_hand(call(rotate_key))
    if as_json:
        show_json(key)
    else:
        show(f"The signing key is now {key.id}.")
        say(f"Give whoever checks your evidence a new copy of {key.path}.")
