"""Generate Report."""

from starlette.responses import Response

from appliance.results import reporting
from appliance.web.console.page import Page, Visit, archive, attachment


def report(visit: Visit, run_id: str) -> Response:
    visit.admit(reporting.report)
    return visit.show("run_report", run_id=run_id, document=reporting.document(visit.store, visit.me, run_id))


def as_html(visit: Visit, run_id: str) -> Response:
    made = visit.call(reporting.report, run_id=run_id)
    return attachment(f"report-{run_id}.html", made.html.encode(), "text/html")


def as_markdown(visit: Visit, run_id: str) -> Response:
    files = visit.call(reporting.report, run_id=run_id).files()
    del files["report.html"]
    return archive(f"report-{run_id}.zip", files)


def evidence(visit: Visit, run_id: str) -> Response:
    pack = visit.call(reporting.evidence_pack, run_id=run_id)
    return attachment(f"evidence-{run_id}.zip", pack, "application/zip")


PAGES = (
    Page("GET", "/runs/{run_id}/report", report),
    Page("POST", "/runs/{run_id}/report.html", as_html),
    Page("POST", "/runs/{run_id}/report.zip", as_markdown),
    Page("POST", "/runs/{run_id}/evidence.zip", evidence),
)
