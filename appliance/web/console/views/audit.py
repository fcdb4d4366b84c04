"""The audit log, the newest entry first."""

from starlette.responses import Response

from appliance.governance import auditing
from appliance.web.console.page import Page, Visit

_PER_PAGE = 50


def log(visit: Visit, check: auditing.LogCheck | None = None) -> Response:
    filters = {name: visit.query(name) for name in ("action", "set", "person")}
    found = visit.call(auditing.entries, of_set=filters["set"] or None)
    before = visit.query("before")[:18]
    matching = [
        entry
        for entry in reversed(found.entries)
        if filters["person"].casefold() in entry.person.casefold()
        and filters["action"].casefold() in entry.action
        and not (before.isdecimal() and entry.seq >= int(before))
    ]
    return visit.show(
        "audit",
        entries=matching[:_PER_PAGE],
        more=len(matching) > _PER_PAGE,
        unreadable=found.unreadable,
        filters=filters,
        check=check,
    )


def verify(visit: Visit) -> Response:
    return log(visit, visit.call(auditing.verify))


PAGES = (Page("GET", "/audit", log), Page("POST", "/audit", verify))
