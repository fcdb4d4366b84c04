"""`appliance run` and `appliance demo`."""

import signal
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from appliance.cli import remote_run
from appliance.cli.backend import call, opened, server_url
from appliance.cli.output import AsJson, say, show, show_json
from appliance.cli.progress import conclude, watcher

if TYPE_CHECKING:
    from appliance.schema.person import Person
    from appliance.schema.run import Run, Summary
    from appliance.store.store import Store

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
        conclude((_sent if server_url() else _run_here)(spec, patch, fresh, detach), as_json)
    if server_url():
        from appliance.runs import submission

        seen = call(submission.dry_run, submission=remote_run.submission_of(spec, patch, fresh))
    else:
        from appliance.runs.plan.planning import plan_file
        from appliance.runs.plan.preview import preview

        store, person = opened()
        seen = preview(store, plan_file(store, person, spec, patch, fresh))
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
    from appliance.runs.demo import demo_plan
    from appliance.runs.lifecycle import submit

    store, person = opened()
    with demo_plan(store, person, model, say) as plan:
        conclude(see_through(lambda store, person: submit(store, person, plan), False), as_json)


def see_through(begin: "Callable[[Store, Person], Run]", detach: bool) -> "Summary":
    """Begin a run on this machine, and carry it out."""
    from appliance.runs import standalone

    # The worker starts first, so that it loads while the spec is checked.
    with standalone.local_dispatcher() as dispatcher:
        from appliance.runs import lifecycle, records

        store, person = opened()
        begun = begin(store, person)
        if detach and begun.status == "running":
            standalone.detach(store, begun.id)
            return records.show(store, person, begun.id)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with watcher() as watch:
            summary = lifecycle.carry_out(store, dispatcher, person, begun.id, watch)
    if store.tracking_uri and summary.status == "completed":
        from appliance.runs.publish.tracking import track_pending

        # The run is complete, and what is not tracked now is tracked after the next one.
        try:
            track_pending(store)
        except (Exception, KeyboardInterrupt) as error:
            say(f"Tracking in MLflow is delayed until the next run ({type(error).__name__}).")
    return summary


def _run_here(spec: Path, patch: Path | None, fresh: bool, detach: bool) -> "Summary":
    def submitted(store: "Store", person: "Person") -> "Run":
        from appliance.runs.lifecycle import submit
        from appliance.runs.plan.planning import plan_file

        return submit(store, person, plan_file(store, person, spec, patch, fresh))

    return see_through(submitted, detach)


def _sent(spec: Path, patch: Path | None, fresh: bool, detach: bool) -> "Summary":
    from appliance.runs.submission import submit

    submission = remote_run.submission_of(spec, patch, fresh)
    return remote_run.see_through(lambda: call(submit, submission=submission), detach)
