"""`appliance runs similar`."""

from typing import Annotated

import typer

from appliance.api.backend import call
from appliance.cli.output import AsJson, say, show, show_json
from appliance.cli.runs import RunId

app = typer.Typer()


@app.command()
def similar(
    run_id: RunId,
    count: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="How many, at most.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Find the completed runs that are most like this one, by configuration and metadata."""
    from appliance.papers import similar
    from appliance.report.words import points, points_range

    found = call(similar.similar, run_id=run_id, count=count)
    if as_json:
        show_json(found)
        return
    if not found:
        say("No other completed run shares its data, its task or its labels.")
    for run in found:
        delta = f", {points(run.delta.estimate)} points ({points_range(run.delta)})" if run.delta else ""
        lines = [f"{run.run_id}  {run.similarity:.0%} alike  {run.mode}  {run.created_at:%Y-%m-%d}"]
        lines += [f"Why:     {'; '.join(run.reasons)}", f"Verdict: {run.verdict or 'none'}{delta}"]
        changes = "; ".join(run.changes) + ("" if run.usable else " (its corpus is gone)")
        if run.winner and run.verdict in ("switch", None):
            lines.append(f"Winner:  {changes}")
        elif run.mode != "eval":
            lead = "none proven" if run.verdict == "inconclusive" else "the baseline"
            lines.append(f"Winner:  {lead}" + (f", against {changes}" if run.winner else ""))
        show("\n  ".join(lines))
