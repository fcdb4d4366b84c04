"""`appliance run`, `compare` and `demo`."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from appliance.api import running
from appliance.api.backend import call, opened, own_store
from appliance.cli.output import AsJson, say, show, show_json
from appliance.cli.progress import conclude, watcher

if TYPE_CHECKING:
    from appliance.schema.run import Summary

app = typer.Typer()

Detach = Annotated[bool, typer.Option("--detach", help="Leave the run to itself, and return at once.")]


_Fresh = Annotated[bool, typer.Option("--fresh", help="Take nothing from the cache.")]
_Approve = Annotated[
    str | None, typer.Option(metavar="REASON", help="Approve your own run, where the policy allows that.")
]
_Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the result as JUnit XML.")]
_Markdown = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a summary for a pull request.")]


@app.command()
def run(
    spec: Annotated[Path, typer.Argument(help="A run_spec.yaml.")],
    patch: Annotated[Path | None, typer.Option(help="A git patch to the experiment template.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the spec and show the plan.")] = False,
    show_request: Annotated[
        bool, typer.Option("--show-request", help="A dry run that also shows one item's request. Audited.")
    ] = False,
    approve: _Approve = None,
    fresh: _Fresh = False,
    junit: _Junit = None,
    markdown: _Markdown = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Evaluate a configuration, test one change, or search for the best."""
    if not (dry_run or show_request):
        _conclude(_carried_out(spec, patch, approve, fresh, detach, as_json), as_json, junit, markdown)
    from appliance.results.first_request import first_request
    from appliance.runs import submission

    asked = running.submission_of(spec, patch, fresh)
    seen, request = (
        call(submission.dry_run, submission=asked),
        first_request(call, asked) if show_request else None,
    )
    if as_json:
        show_json(seen.model_dump() | ({"request": request} if request else {}))
    else:
        show(seen.text() + (f"\n\n{json.dumps(request, indent=2, ensure_ascii=False)}" if request else ""))


@app.command()
def compare(
    evalset: Annotated[str, typer.Argument(metavar="SET", help="NAME, or NAME/VERSION.")],
    models: Annotated[list[str], typer.Argument(metavar="MODEL MODEL...", help="The first is the baseline.")],
    judge: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The model that grades free text.")
    ] = None,
    approve: _Approve = None,
    fresh: _Fresh = False,
    junit: _Junit = None,
    markdown: _Markdown = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Run several models on the same items, and show them in one table."""
    from appliance.schema.documents import to_yaml

    spec = to_yaml(running.comparison(evalset, models, judge))
    _conclude(_carried_out(spec, None, approve, fresh, detach, as_json), as_json, junit, markdown)


def _carried_out(
    spec: Path | str, patch: Path | None, approve: str | None, fresh: bool, detach: bool, as_json: bool
) -> "Summary":
    with watcher() as watch:
        summary = running.run_spec(spec, watch, patch, fresh, detach, approve)
        if summary.status != "awaiting_approval" or approve is not None or as_json:
            return summary
        if not (reason := _offer(summary.run_id)):
            return summary
        from appliance.runs.submission import approve_own

        return running.see_through(
            partial(call, approve_own, run_id=summary.run_id, reason=reason), watch, detach
        )


def _offer(run_id: str) -> str:
    """The reason with which someone at a terminal approves their own run. Empty if they do not."""
    from appliance.governance import approvals

    if not (sys.stdin.isatty() and sys.stderr.isatty() and call(approvals.may_approve, approval_id=run_id)):
        return ""
    asked = call(approvals.shown, approval_id=run_id)
    say(f"This run needs approval: {'; '.join(asked.needed_because).rstrip('.')}.")
    if asked.patch or asked.scorers:
        say(f"It runs code. Read that first, with `appliance approvals show {asked.id}`.")
    return str(typer.prompt("To approve it now, give a reason", "", show_default=False, err=True)).strip()


def _conclude(summary: "Summary", as_json: bool, junit: Path | None, markdown: Path | None) -> NoReturn:
    if junit or markdown:
        from appliance.governance.destination import delivering
        from appliance.report import for_ci

        for path, text in ((junit, for_ci.junit), (markdown, for_ci.markdown)):
            if path:
                with delivering(own_store(), path) as file:
                    file.write(text(summary).encode())
    conclude(summary, as_json)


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
