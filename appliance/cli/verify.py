"""`appliance verify`."""

from pathlib import Path
from typing import Annotated

import typer

from appliance.cli.output import AsJson, say, show, show_json

app = typer.Typer()


@app.command()
def verify(
    file: Annotated[Path, typer.Argument(help="A zip file from `appliance runs export`.")],
    key: Annotated[Path, typer.Option(metavar="PUBLIC_KEY", help="The PEM file that you trust.")],
    as_json: AsJson = False,
) -> None:
    """Check an evidence pack offline, and recompute its verdict."""
    from appliance.governance.verification import verify_pack

    check = verify_pack(file, key)
    if as_json:
        show_json(check)
    if not check.ok:
        say(f"{file} fails verification. Check --key, or ask for a new export.")
        for fault in check.faults:
            say(f"  {' '.join(fault.message.split())}")
        raise typer.Exit(1)
    if not as_json:
        show(f"Run {check.run_id} verifies: {check.files} files and {check.jobs} jobs, key {check.key_id}.")
        if not check.tallies_signed:
            say("Release 0.1.0 made this pack, so its tallies are signed by the site and not by the workers.")
        if delta := check.delta:
            interval = f"{delta.estimate:+.3f}, 95% interval {delta.low:+.3f} to {delta.high:+.3f}"
            show(f"Verdict, recomputed from the tallies: {check.verdict} ({interval}).")
        elif check.verdict:
            show(f"Verdict: {check.verdict}. The search had no finalist, so nothing was compared.")
        else:
            show("The run gives no verdict.")
