"""`appliance run` and `appliance demo`."""

from pathlib import Path
from typing import Annotated

import typer

from appliance.api import running
from appliance.api.backend import call, opened
from appliance.cli.output import AsJson, say, show, show_json
from appliance.cli.progress import conclude, watcher

app = typer.Typer()

Detach = Annotated[bool, typer.Option("--detach", help="Leave the run to itself, and return at once.")]


@app.command()
def run(
    spec: Annotated[Path, typer.Argument(help="A run_spec.yaml.")],
    patch: Annotated[Path | None, typer.Option(help="A git patch to the experiment template.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the spec and show the plan.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Take nothing from the cache.")] = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Evaluate a configuration, test one change, or search for the best."""
    if not dry_run:
        with watcher() as watch:
            summary = running.run_spec(spec, watch, patch, fresh, detach)
        conclude(summary, as_json)
    from appliance.runs import submission

    seen = call(submission.dry_run, submission=running.submission_of(spec, patch, fresh))
    if as_json:
        show_json(seen)
    else:
        show(seen.text())


@app.command()
def demo(
    model: Annotated[
        str | None, typer.Option(help="ollama://NAME@URL. Default: a small one is loaded.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Search for a better way to sort support tickets, on a real model."""
    from appliance.runs.demo import demo_spec

    with demo_spec(*opened(), model, say) as spec, watcher() as watch:
        summary = running.run_spec(spec, watch)
    conclude(summary, as_json)
