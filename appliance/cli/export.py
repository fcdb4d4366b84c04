"""`appliance runs export | download`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from appliance.api.backend import call
from appliance.api.transfers import export_evidence
from appliance.cli.output import AsJson, say, show, show_json

app = typer.Typer()


@app.command()
def export(
    run_id: Annotated[str, typer.Argument(metavar="ID")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The zip file to write.")],
    as_json: AsJson = False,
) -> None:
    """Write a completed run's signed evidence as one zip file."""
    pack = export_evidence(run_id, out)
    if pack.left_out:
        say(f"Left out, because they were added after the run was sealed: {', '.join(pack.left_out)}.")
    if as_json:
        show_json(pack)
        return
    show(f"Wrote {pack.path} ({len(pack.files)} files).")
    say(f"Check it with: {shlex.join(['appliance', 'verify', str(out), '--key', str(pack.public_key)])}")


@app.command()
def download(
    run_id: Annotated[str, typer.Argument(metavar="ID")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    as_json: AsJson = False,
) -> None:
    """Copy a run's files into a folder: report, metrics, per-sample rows and logs."""
    from appliance.results import artifacts
    from appliance.store.store import Store

    done = artifacts.download(call, Store(), run_id, out)
    if as_json:
        show_json(done)
    else:
        show(f"Wrote {len(done.files)} files into {done.path}.")
