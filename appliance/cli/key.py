"""`appliance key`."""

from typing import TYPE_CHECKING

import typer

from appliance.cli.backend import call, server_url
from appliance.cli.output import AsJson, say, show, show_json

if TYPE_CHECKING:
    from appliance.governance.administration import PublicKeys
    from appliance.governance.keys import KeyInfo

app = typer.Typer()


@app.command("show")
def show_key(as_json: AsJson = False) -> None:
    """Name the public key file that checks this site's evidence."""
    key = site_key()
    if as_json:
        show_json(key)
    else:
        show(f"id       {key.id}\npath     {key.path}\nearlier  {', '.join(key.earlier) or '-'}")


@app.command()
def rotate(as_json: AsJson = False) -> None:
    """Sign with a new key from now on. Earlier evidence still verifies."""
    from appliance.governance.administration import rotate_key

    key = _at_hand(call(rotate_key))
    if as_json:
        show_json(key)
    else:
        show(f"The signing key is now {key.id}.")
        say(f"Give whoever checks your evidence a new copy of {key.path}.")


def site_key() -> "KeyInfo":
    """Its `path` is a file on this machine: through a server, a copy."""
    from appliance.governance.administration import shown_key

    return _at_hand(call(shown_key))


def _at_hand(key: "PublicKeys") -> "KeyInfo":
    from appliance.governance.keys import KeyInfo
    from appliance.system.files import write_whole
    from appliance.web.credentials import folder_for

    path = key.path
    if url := server_url():
        path = folder_for(url) / "public.pem"
        write_whole(path, key.pem, mode=0o644)
    return KeyInfo(id=key.id, path=path, earlier=key.earlier)
