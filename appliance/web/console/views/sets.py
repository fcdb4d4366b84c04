"""Eval sets and corpora, and their manifests. No page shows an item."""

from starlette.responses import Response

from appliance.registry import datasets
from appliance.web.console.page import Page, Visit


def listing(visit: Visit) -> Response:
    corpora = visit.call(datasets.list_bundles, kind="corpus")
    return visit.show(
        "sets",
        evalsets=visit.call(datasets.list_bundles, kind="evalset"),
        corpora=[entry for entry in corpora if entry.manifest],
    )


def manifest(visit: Visit, name: str, version: str) -> Response:
    return visit.show("set", entry=visit.call(datasets.show_bundle, name=name, version=version))


PAGES = (Page("GET", "/sets", listing), Page("GET", "/sets/{name}/{version}", manifest))
