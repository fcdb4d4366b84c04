"""The list of runs, one run with its tree, Run Replication, and two runs side by side."""

from starlette.responses import Response

from appliance.governance import approvals
from appliance.report import entries
from appliance.report.document import Section
from appliance.report.replication import section
from appliance.results import comparing, trees
from appliance.runs import records, replication, submission
from appliance.schema.replication import MAX_REPEATS
from appliance.web.console import drawing
from appliance.web.console.page import Page, Visit, onward

_PER_PAGE = 50


def listing(visit: Visit) -> Response:
    words, status, page = visit.query("q").casefold().split(), visit.query("status"), visit.query("page")[:9]
    start = _PER_PAGE * max(int(page) - 1, 0) if page.isdecimal() else 0
    runs = visit.call(records.listed, limit=None if words or status else start + _PER_PAGE + 1)
    matching = [
        run
        for run in runs
        for told in [
            " ".join(
                (run.run_id, run.submitter, run.headline or "", *run.sets, *(row.model for row in run.models))
            )
        ]
        if status in ("", run.status) and all(word in told.casefold() for word in words)
    ]
    asked = visit.call(approvals.listed)
    return visit.show(
        "runs",
        runs=matching[start : start + _PER_PAGE],
        page=start // _PER_PAGE + 1,
        more=len(matching) > start + _PER_PAGE,
        approved={one.id for one in asked if one.status == "approved"},
        rejected={one.id for one in asked if one.status == "rejected"},
        shaken={run.replicates for run in runs if run.replication and run.replication.holds is False},
    )


def run(visit: Visit, run_id: str) -> Response:
    summary, tree = visit.call(records.show, run_id=run_id), visit.call(trees.tree, run_id=run_id)
    nodes = {str(node.id): node for node in tree.nodes} if tree else {}
    waiting, done = (
        summary.status in ("awaiting_approval", "cancelled") and summary.approval_id,
        summary.status == "completed",
    )
    return visit.show(
        "run",
        run=summary,
        spec=visit.call(records.spec_text, run_id=run_id),
        approval=visit.call(approvals.shown, approval_id=summary.approval_id) if waiting else None,
        own=summary.status == "awaiting_approval"
        and summary.submitter == visit.me.name
        and visit.call(approvals.may_approve, approval_id=summary.approval_id),
        tree=tree,
        node=tree and nodes.get(visit.query("node"), tree.nodes[tree.winner]),
        drawing=drawing,
        models=summary.models and Section("Models", entries.blocks(summary.models)),
        repeats=section(summary.replication),
        replications=visit.call(replication.replications, run_id=run_id) if done else [],
        most_repeats=MAX_REPEATS,
    )


def resume(visit: Visit, run_id: str) -> Response:
    return onward(f"/runs/{visit.call(submission.resume, run_id=run_id).run_id}")


def approve_own(visit: Visit, run_id: str) -> Response:
    visit.call(submission.approve_own, run_id=run_id, reason=visit.field("reason"))
    return onward(f"/runs/{run_id}")


def cancel(visit: Visit, run_id: str) -> Response:
    return onward(f"/runs/{visit.call(records.cancel, run_id=run_id).run_id}")


def replicate(visit: Visit, run_id: str) -> Response:
    begun = visit.call(replication.replicate, run_id=run_id, repeats=visit.field("repeats"))
    return onward(f"/runs/{begun.run_id}")


def compare(visit: Visit) -> Response:
    first, second = visit.query("first"), visit.query("second")
    return visit.show(
        "compare",
        runs=[one for one in visit.call(records.listed) if one.status == "completed" and one.best],
        contrast=visit.call(comparing.contrast, run_id=first, other_id=second) if first and second else None,
    )


PAGES = (
    Page("GET", "/runs", listing),
    Page("GET", "/runs/{run_id}", run),
    Page("POST", "/runs/{run_id}/resume", resume, run),
    Page("POST", "/runs/{run_id}/approve", approve_own, run),
    Page("POST", "/runs/{run_id}/cancel", cancel, run),
    Page("POST", "/runs/{run_id}/replicate", replicate, run),
    Page("GET", "/compare", compare),
)
