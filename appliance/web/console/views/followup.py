"""What follows a verdict: the winner's files, the wrong answers, a set's history and the public key."""

from itertools import islice

from starlette.responses import Response

from appliance.governance import administration
from appliance.results import history, wrong_answers
from appliance.runs import records
from appliance.runs.publish.winner import winner
from appliance.web.console.page import Page, Visit, archive, attachment

_SNIPPETS, _OUTPUTS = 50, 10


def winner_folder(visit: Visit, run_id: str) -> Response:
    files = winner(visit.call, run_id, modelfile=True, whole=True).files
    return archive(f"winner-{run_id}.zip", {name: text.encode() for name, text in files.items()})


def wrong(visit: Visit, run_id: str, **found: object) -> Response:
    run = visit.call(records.show, run_id=run_id)
    return visit.show("wrong", run=run, **{"snippets": None, "outputs": None} | found)


def look(visit: Visit, run_id: str) -> Response:
    """The outputs are made in this process, and go nowhere but into the page."""
    chosen = (visit.call, run_id, visit.field("benchmark") or None, visit.field("side") == "baseline")
    if visit.field("live"):
        return wrong(
            visit, run_id, outputs=list(islice(wrong_answers.live(*chosen, False, _OUTPUTS), _OUTPUTS))
        )
    return wrong(visit, run_id, snippets=wrong_answers.snippets(*chosen, _SNIPPETS))


def over_time(visit: Visit, evalset: str) -> Response:
    from appliance.report.timeline import timeline

    points = visit.call(history.history, evalset=evalset)
    return visit.show("history", evalset=evalset, points=points, plot=timeline(points) if points else None)


def public_key(visit: Visit) -> Response:
    return attachment(
        "public.pem", visit.call(administration.shown_key).pem.encode(), "application/x-pem-file"
    )


PAGES = (
    Page("POST", "/runs/{run_id}/winner.zip", winner_folder),
    Page("GET", "/runs/{run_id}/wrong", wrong),
    Page("POST", "/runs/{run_id}/wrong", look, wrong),
    Page("GET", "/history/{evalset}", over_time),
    Page("GET", "/public.pem", public_key),
)
