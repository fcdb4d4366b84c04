"""`appliance workers`."""

import time
from typing import Annotated

import typer

from appliance.api.backend import call_server
from appliance.cli.output import AsJson, say, show, show_json, show_table

app = typer.Typer()


@app.command("list")
def list_workers(as_json: AsJson = False) -> None:
    """Show each worker's state, job and record."""
    from appliance.server.staffing import workers

    listed = call_server(workers)
    if as_json:
        show_json(listed)
        return
    show_table(
        ("name", "state", "endpoint", "done", "failed", "last failure"),
        (
            (
                one.name,
                f"{one.state}, drained" if one.drained and not one.state.startswith("drain") else one.state,
                one.endpoint,
                one.jobs_done,
                one.jobs_failed,
                one.last_failure,
            )
            for one in listed
        ),
        "No worker has announced itself. Start one with `appliance worker`.",
    )


@app.command()
def drain(
    name: Annotated[str, typer.Argument(help="The worker's name on the broker.")],
    undo: Annotated[bool, typer.Option("--undo", help="Give it jobs again.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Return once its job has ended.")] = False,
    as_json: AsJson = False,
) -> None:
    """Give a worker no new job. The one that it has runs to its end."""
    from appliance.server import staffing

    status = call_server(staffing.drain, name=name, undo=undo)
    if wait and status.state == "draining":
        say(f"Waiting for the job of {name}.")
    while wait and status.state == "draining":
        time.sleep(0.5)
        status = next((one for one in call_server(staffing.workers) if one.name == name), None) or (
            status.model_copy(update={"state": "lost", "job_id": None, "endpoint": None})
        )
    if as_json:
        show_json(status)
    else:
        show(f"{name} is {status.state}.")
