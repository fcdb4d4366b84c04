"""`appliance replicate` and `appliance report`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from appliance.api import running
from appliance.api.backend import call, local_store, server_url
from appliance.cli.output import AsJson, show, show_json
from appliance.cli.progress import conclude, watcher
from appliance.cli.run import Detach
from appliance.cli.runs import RunId

app = typer.Typer()


@app.command()
def replicate(
    run_id: RunId,
    repeats: Annotated[int, typer.Option(metavar="N", help="How many times, up to 20.")] = 3,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="Run all models there instead.")] = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Run a completed run's baseline and winner again, with its seeds and without the cache."""
    from appliance.runs import replication

    begin = partial(call, replication.replicate, run_id=run_id, repeats=repeats, endpoint=endpoint)
    with watcher() as tell:
        ended = running.see_through(begin, tell, detach)
    conclude(ended, as_json)


@app.command()
def report(
    run_id: RunId,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: report-ID.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a completed run's report, with its replications: HTML, Markdown and plots."""
    from appliance.results import reporting

    made = call(reporting.report, run_id=run_id)
    folder = (out or Path(f"report-{run_id}")).absolute()
    files = reporting.save(made, None if server_url() else local_store(), folder)
    if as_json:
        show_json(
            made.model_dump(include={"run_id", "headline", "replications"}) | {"path": folder, "files": files}
        )
    else:
        show(f"{made.headline}\n\nWrote report.html, report.md and {len(made.plots)} plot(s) into {folder}.")
