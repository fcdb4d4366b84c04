"""`appliance doctor`."""

from typing import Annotated

import typer

from appliance.cli.cluster import File
from appliance.cli.output import AsJson, say, show, show_json, show_table

app = typer.Typer()


@app.command()
def doctor(
    file: File = None,
    as_json: AsJson = False,
    scheduled: Annotated[
        bool,
        typer.Option(
            "--scheduled", help="For a timer: unload no model, and tell the webhook of new failures."
        ),
    ] = False,
) -> None:
    """Check a cluster's services and its workers' isolation, or else this machine."""

    from appliance.cluster.doctor import alerts, examination, standalone
    from appliance.cluster.site import Site
    from appliance.cluster.topology import description
    from appliance.schema.errors import BadInput
    from appliance.settings import settings

    site = None
    try:
        path = description.locate(file)
    except BadInput:
        if settings().url:
            raise
        say("There is no cluster.yaml here or above, so this machine alone is checked.")
        findings = standalone.examine()
    else:
        findings = examination.examine(site := Site(path), scheduled=scheduled)

    failed = [one for one in findings if one.result == "failed"]
    if as_json:
        show_json({"ok": not failed, "checks": findings})
    else:
        rows = ((one.host, one.check, one.result.replace("failed", "FAILED"), one.detail) for one in findings)
        show_table(("host", "check", "result", "detail"), rows, "")
        show(f"\n{len(failed)} of {len(findings)} checks failed." + (" To mend them:" if failed else ""))
        for one in failed:
            show(f"  {one.host}, {one.check}: {one.fix}")
    if site and scheduled:
        alerts.announce(site, findings)
    raise typer.Exit(bool(failed))
