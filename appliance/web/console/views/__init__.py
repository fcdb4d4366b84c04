"""The console's table of pages. Each module here is one area."""

from appliance.web.console.views import (
    access,
    approvals,
    audit,
    followup,
    people,
    reports,
    runs,
    sets,
    starting,
    upload,
    workers,
)

PAGES = tuple(
    page
    for area in (access, approvals, audit, followup, people, reports, runs, sets, starting, upload, workers)
    for page in area.PAGES
)
