"""Workers and endpoints, and the desired worker count."""

from starlette.responses import Response

from appliance.runs.plan import allowlist
from appliance.server import headcount, staffing
from appliance.web.console.page import Page, Visit, onward


def overview(visit: Visit, name: str = "") -> Response:
    return visit.show(
        "workers",
        headcount=visit.call(headcount.headcount),
        workers=visit.call(staffing.workers),
        endpoints=visit.call(allowlist.endpoints),
    )


def desire(visit: Visit) -> Response:
    visit.call(headcount.set_headcount, count=visit.field("count"))
    return onward("/workers")


def drain(visit: Visit, name: str) -> Response:
    visit.call(staffing.drain, name=name, undo=bool(visit.field("undo")))
    return onward("/workers")


PAGES = (
    Page("GET", "/workers", overview),
    Page("POST", "/workers", desire, overview),
    Page("POST", "/workers/{name}/drain", drain, overview),
)
