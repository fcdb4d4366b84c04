"""`appliance runs`, but for `export`."""

from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from appliance.api import running
from appliance.api.backend import call, local_store, server_url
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
    as_json: AsJson = False,
) -> None:
    """Write the winning configuration as a spec or a Modelfile."""
    from appliance.governance.destination import delivering
    from appliance.runs.publish.winner import winner as winner_of

    found = winner_of(call, run_id, modelfile)
    for notice in found.notices:
        say(f"Note: {notice}")
    if out:
        with delivering(None if server_url() else local_store(), out) as file:
            file.write(found.text.encode())
        say(f"Wrote {out}.")
    if as_json:
        show_json(found)
    elif not out:
        show(found.text.rstrip("\n"))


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
