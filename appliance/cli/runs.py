"""`appliance runs`, but for `export`."""

from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from appliance.api import running
from appliance.api.backend import call, opened, own_store
from appliance.cli import serving, tls
from appliance.cli.output import AsJson, say, show, show_json, show_table
from appliance.cli.progress import conclude, present, watcher
from appliance.cli.run import Detach

app = typer.Typer()

RunId = Annotated[str, typer.Argument(metavar="ID", help="The run's id.")]
Benchmark = Annotated[str | None, typer.Option(help="Which benchmark, where the run has several.")]
Baseline = Annotated[bool, typer.Option("--baseline", help="The baseline's failures, not the winner's.")]
Limit = Annotated[int, typer.Option(min=1, help="How many at most.")]


@app.command("list")
def list_runs(limit: Annotated[int | None, typer.Option(min=1)] = None, as_json: AsJson = False) -> None:
    """List runs, the newest first."""
    from appliance.runs import records

    found = call(records.listed, limit=limit)
    if as_json:
        show_json(found)
        return
    rows = (
        (
            s.run_id,
            s.mode,
            ", ".join(s.sets),
            s.status,
            s.verdict,
            s.best and f"{s.best.quality:.1%}",
            s.requests,
            s.submitter,
        )
        for s in found
    )
    header = ("run", "mode", "sets", "status", "verdict", "quality", "requests", "submitter")
    show_table(header, rows, "No runs yet. Start one with `appliance run SPEC` or `appliance demo`.")


@app.command("show")
def show_run(run_id: RunId, as_json: AsJson = False) -> None:
    """Show a run's state or result."""
    from appliance.runs import records

    present(call(records.show, run_id=run_id), as_json)


@app.command()
def watch(run_id: RunId, as_json: AsJson = False) -> None:
    """Follow a run to its end, and exit as `run` would."""
    with watcher() as tell:
        summary = running.follow(run_id, tell)
    conclude(summary, as_json)


@app.command()
def resume(run_id: RunId, detach: Detach = False, as_json: AsJson = False) -> None:
    """Go on with a run that was approved, cancelled, killed or failed."""
    from appliance.runs import submission

    with watcher() as tell:
        summary = running.see_through(lambda: call(submission.resume, run_id=run_id), tell, detach)
    conclude(summary, as_json)


@app.command()
def cancel(run_id: RunId, as_json: AsJson = False) -> None:
    """Stop a run. Its tallies are kept."""
    from appliance.runs import records

    present(call(records.cancel, run_id=run_id), as_json)


@app.command()
def winner(
    run_id: RunId,
    modelfile: Annotated[bool, typer.Option("--modelfile", help="An Ollama Modelfile, not a spec.")] = False,
    out: Annotated[Path | None, typer.Option(help="The file to write. Default: standard output.")] = None,
    folder: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write all that an application needs into a new folder."),
    ] = None,
    newest: Annotated[
        bool, typer.Option("--newest", help="The spec follows each set's newest version.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write the winning configuration as a spec or a Modelfile."""
    from appliance.governance.destination import delivering, require_empty
    from appliance.runs.publish.winner import winner as winner_of

    if folder:
        require_empty(folder, "--folder")
    found = winner_of(call, run_id, modelfile, whole=folder is not None, newest=newest)
    for notice in found.notices:
        say(f"Note: {notice}")
    if folder:
        for name, text in found.files.items():
            with delivering(own_store(), folder / Path(name).name) as file:
                file.write(text.encode())
        say(f"Wrote {', '.join(found.files)} into {folder}.")
    if out:
        with delivering(own_store(), out) as file:
            file.write(found.text.encode())
        say(f"Wrote {out}.")
    if as_json:
        show_json(found)
    elif not (out or folder):
        show(found.text.rstrip("\n"))


@app.command()
def serve(
    run_id: RunId,
    port: serving.Port = 11435,
    host: serving.Host = "127.0.0.1",
    name: Annotated[str | None, typer.Option(help="The model's name. Default: the run's id.")] = None,
    tls_cert: tls.Certificate = None,
    tls_key: tls.Key = None,
    no_token: serving.NoToken = False,
    as_json: AsJson = False,
) -> None:
    """Offer the winner as a chat model, just as it was measured."""
    from pydantic import TypeAdapter, ValidationError

    from appliance.schema.base import Name
    from appliance.serving.winner import serve as serve_winner

    try:
        TypeAdapter(Name).validate_python(name or "winner")
    except ValidationError:
        raise typer.BadParameter(
            "use letters, digits, dots, dashes and underscores", param_hint="--name"
        ) from None
    with serving.handling_text(as_json):
        serve_winner(
            *opened(), run_id, name, serving.place(host, port, tls_cert, tls_key, no_token, as_json), say
        )


@app.command()
def history(
    evalset: Annotated[str, typer.Argument(metavar="SET", help="An eval set's name.")],
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw it, as a PNG.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show each configuration's quality on a set over time, and mark real drops."""
    from appliance.governance.destination import delivering
    from appliance.results.history import history as history_of

    points = call(history_of, evalset=evalset)
    if plot and points:
        from appliance.report.timeline import timeline

        with delivering(own_store(), plot) as file:
            file.write(timeline(points))
    if as_json:
        show_json(points)
        return
    rows = (
        (
            *(
                one.configuration,
                f"{one.at:%Y-%m-%d}",
                one.run_id,
                one.version,
                one.digest[:12],
                one.ollama_version,
            ),
            f"{one.quality:.1%} ({one.low:.1%} to {one.high:.1%})",
            one.change and f"{100 * one.change.estimate:+.1f}{' DROP' * one.dropped}",
        )
        for one in points
    )
    header = ("configuration", "date", "run", "version", "digest", "ollama", "quality", "change")
    show_table(header, rows, f"No completed run has scored a model on {evalset}.")


@app.command()
def snippets(
    run_id: RunId,
    benchmark: Benchmark = None,
    baseline: Baseline = False,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """Show redacted snippets of wrong answers. Audited."""
    from appliance.results import wrong_answers

    rows = wrong_answers.snippets(call, run_id, benchmark, baseline, limit)
    if as_json:
        show_json(rows)
    else:
        cells = ((row["id"], row["error"] or "wrong", row["snippet"]) for row in rows)
        show_table(("item", "error", "snippet"), cells, "No answer was wrong.")


@app.command()
def inspect(
    run_id: RunId,
    benchmark: Benchmark = None,
    baseline: Baseline = False,
    limit: Limit = 10,
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Show the items that are kept unseen for later verdicts.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run failing items again, and show the outputs. Audited, and nothing is stored."""
    from appliance.results import wrong_answers

    count, failed = 0, islice(wrong_answers.live(call, run_id, benchmark, baseline, held_out, limit), limit)
    if as_json:
        show_json([asdict(seen) | {"held_out": held_out} for seen in failed])
        return
    for seen in failed:
        count += 1
        show(f"Item {seen.id} ({seen.error or 'wrong'}{', held out' * held_out})")
        found = (("Found", f"{one['id']}: {one['text']}".removeprefix(": ")) for one in seen.retrieved)
        for title, text in (("Input", seen.input), *found, ("Target", seen.target), ("Output", seen.output)):
            show(f"  {title:<7}" + text.replace("\n", "\n" + " " * 9))
    if count:
        say("A later comparison with new wording leaves out the items up to the last of these.")
    else:
        say(f"No {'held-out ' * held_out}item failed.")
    if not held_out:
        say("Items that are held out for later verdicts are shown only with --held-out.")
