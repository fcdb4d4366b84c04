"""`appliance approvals`."""

import sys
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from appliance.api.backend import call
from appliance.cli.output import AsJson, say, show, show_json, show_table

if TYPE_CHECKING:
    from appliance.schema.approval import Approval

app = typer.Typer()

ApprovalId = Annotated[str, typer.Argument(metavar="ID", help="The approval's id, or its run's.")]
Reason = Annotated[str | None, typer.Option(help="Why. It goes into the report and the audit log.")]


@app.command("list")
def list_approvals(as_json: AsJson = False) -> None:
    """List approvals, the newest first."""
    from appliance.governance import approvals

    found = call(approvals.listed)
    if as_json:
        show_json(found)
        return
    rows = (
        (a.id, a.status, a.run_id, a.submitter, ", ".join(a.subject["bundles"]), a.decided_by) for a in found
    )
    show_table(("approval", "status", "run", "submitter", "data", "decided by"), rows, "No approvals yet.")


@app.command("show")
def show_approval(approval_id: ApprovalId, as_json: AsJson = False) -> None:
    """Show what a run asks for: data, endpoints, models, spec, patch and the scan's findings."""
    from appliance.governance import approvals

    found = call(approvals.shown, approval_id=approval_id)
    if as_json:
        show_json(found)
        return
    show(f"{_state(found)}\nAsked by {found.submitter} for {found.run_id}.")
    sections = {
        "Needed because": found.needed_because,
        "Data": found.subject["bundles"],
        "Endpoints": found.subject["endpoints"],
        "Models": [f"{uri}  {digest[:12]}" for uri, digest in found.subject["models"].items()],
        "Spec": found.spec.splitlines(),
        "Patch": (found.patch or "").splitlines(),
        **{f"Scorer of {ref}": source.splitlines() for ref, source in found.scorers.items()},
        "Scan": [str(finding) for finding in found.findings] or (["No findings."] if found.patch else []),
    }
    for title, lines in sections.items():
        if lines:
            show(f"\n{title}\n" + indent("\n".join(lines), "  "))


@app.command()
def approve(
    approval_id: ApprovalId,
    reason: Reason = None,
    days: Annotated[float | None, typer.Option(help="How long it lasts. Default: the site's limit.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Cover this run alone, and no repeat.")] = False,
    as_json: AsJson = False,
) -> None:
    """Approve a run, and repeats of the same spec until the approval expires."""
    from appliance.governance import approvals

    decided = call(
        approvals.approve, approval_id=approval_id, reason=given_reason(reason), days=days, once=once
    )
    step = f"`appliance runs resume {decided.run_id}`" if decided.for_run else "the same command"
    say(f"{_state(decided)}\nGo on with {step}.")
    if as_json:
        show_json(decided)


@app.command()
def reject(approval_id: ApprovalId, reason: Reason = None, as_json: AsJson = False) -> None:
    """Turn a request down, or take an approval back."""
    from appliance.governance import approvals

    decided = call(approvals.reject, approval_id=approval_id, reason=given_reason(reason))
    say(_state(decided))
    if as_json:
        show_json(decided)


def given_reason(given: str | None) -> str:
    if given is None and sys.stdin.isatty():
        given = typer.prompt("Reason", err=True)
    return (given or "").strip().encode(errors="replace").decode() or "No reason was given."


def _state(approval: "Approval") -> str:
    state = f"{approval.id} is {approval.status}."
    if approval.decided_by:
        when = f"{approval.decided_at:%Y-%m-%d %H:%M} UTC"
        state += f" Decided by {approval.decided_by} on {when}: {approval.reason}"
    if approval.status == "approved":
        covers = "this run" if approval.once else "this run and its repeats"
        state += f"\nIt covers {covers} until {approval.expires_at:%Y-%m-%d %H:%M} UTC."
    return state
