"""Approve Patch, and every other request for approval."""

from contextlib import suppress

from starlette.responses import JSONResponse, Response

from appliance.governance import approvals
from appliance.registry import datasets
from appliance.runs import records
from appliance.schema.errors import BadInput
from appliance.web.console import diff_view
from appliance.web.console.page import Page, Visit, onward


def listing(visit: Visit) -> Response:
    return visit.show("approvals", approvals=visit.call(approvals.listed))


def waiting(visit: Visit) -> Response:
    """For the badge on every page."""
    return JSONResponse(visit.pending())


def request(visit: Visit, approval_id: str) -> Response:
    asked = visit.call(approvals.shown, approval_id=approval_id)
    bundles: dict[str, datasets.Entry | None] = dict.fromkeys(asked.subject["bundles"])
    for ref in bundles:
        name, _, version = ref.partition("/")
        with suppress(BadInput):
            bundles[ref] = visit.call(datasets.show_bundle, name=name, version=version)
    return visit.show(
        "approval",
        asked=asked,
        run=visit.call(records.show, run_id=asked.run_id) if asked.for_run else None,
        bundles=bundles,
        gone=[ref for ref, entry in bundles.items() if not entry or entry.status != "ready"],
        may_approve=visit.call(approvals.may_approve, approval_id=asked.id),
        diff=list(diff_view.rows(asked.patch, asked.findings)) if asked.patch else [],
    )


def approve(visit: Visit, approval_id: str) -> Response:
    terms = {"days": visit.field("days") or None, "once": bool(visit.field("once"))}
    decided = visit.call(approvals.approve, approval_id=approval_id, reason=_reason(visit), **terms)
    return onward(f"/approvals/{decided.id}")


def reject(visit: Visit, approval_id: str) -> Response:
    terms = {"reason": _reason(visit), "only_pending": visit.field("seen") == "pending"}
    decided = visit.call(approvals.reject, approval_id=approval_id, **terms)
    return onward(f"/approvals/{decided.id}")


def _reason(visit: Visit) -> str:
    if not visit.field("reason"):
        raise BadInput("A decision needs a reason, which goes on the record. Write one.")
    return visit.field("reason")


PAGES = (
    Page("GET", "/approvals", listing),
    Page("GET", "/waiting", waiting),
    Page("GET", "/approvals/{approval_id}", request),
    Page("POST", "/approvals/{approval_id}/approve", approve, request),
    Page("POST", "/approvals/{approval_id}/reject", reject, request),
)
