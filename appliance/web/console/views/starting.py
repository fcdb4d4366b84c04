"""New Eval Tree: a form that writes a spec."""

from collections.abc import Sequence
from typing import Any

from starlette.responses import Response

from appliance.ollama.library import HeldModel
from appliance.registry import datasets
from appliance.results import estimating
from appliance.runs import submission
from appliance.runs.plan import allowlist
from appliance.runs.plan.allowlist import EndpointStatus
from appliance.runs.submission import Submission
from appliance.schema.documents import to_yaml
from appliance.schema.errors import BadInput
from appliance.server import headcount
from appliance.web.console.page import Page, Visit, onward

GOALS: dict[str, tuple[str, dict[str, float]]] = {
    "quality": ("Quality alone", {"quality": 1}),
    "cost": ("Quality, then fewer tokens", {"quality": 1, "cost": -0.3}),
    "latency": ("Quality, then speed", {"quality": 1, "latency": -0.3}),
    "robustness": ("Quality, also on perturbed inputs", {"quality": 1, "robustness": 0.6}),
}


def form(visit: Visit, estimate: estimating.Estimate | None = None) -> Response:
    endpoints = visit.call(allowlist.endpoints)
    evalsets, corpora = (
        [entry.manifest for entry in visit.call(datasets.list_bundles, kind=kind) if entry.status == "ready"]
        for kind in ("evalset", "corpus")
    )
    held = _models(endpoints)
    return visit.show(
        "new",
        models={uri: model for uri, model in held.items() if not _embeds(model)},
        embedders=sorted({model.name for model in held.values() if _embeds(model)}),
        endpoints=endpoints,
        evalsets=evalsets,
        corpora=corpora,
        goals={name: title for name, (title, _) in GOALS.items()},
        headcount=visit.call(headcount.headcount),
        estimate=estimate,
    )


def estimate(visit: Visit) -> Response:
    found = visit.call(estimating.estimate, submission=_submission(visit))
    return visit.show("estimate", estimate=found) if visit.polling else form(visit, found)


def start(visit: Visit) -> Response:
    asked = _submission(visit)
    if visit.field("scale"):
        # Both are checked before either is done.
        visit.call(submission.dry_run, submission=asked)
        visit.call(headcount.set_headcount, count=visit.field("workers"))
    return onward(f"/runs/{visit.call(submission.submit, submission=asked).run_id}")


def _models(endpoints: Sequence[EndpointStatus]) -> dict[str, HeldModel]:
    held = ((one.named, model) for one in endpoints for model in one.models if not model.remote)
    return dict(sorted({f"ollama://{model.name}@{named}": model for named, model in held}.items()))


def _embeds(model: HeldModel) -> bool:
    """A guess, since the list of models gives no abilities. Planning has the last word."""
    return "bert" in model.family or "embed" in model.name


def _submission(visit: Visit) -> Submission:
    return Submission(
        spec=visit.text("spec") if visit.field("spec") else to_yaml(_spec(visit)),
        patch=visit.text("patch").removesuffix("\n") + "\n" if visit.field("patch") else None,
    )


def _spec(visit: Visit) -> dict[str, Any]:
    model, gated = visit.field("model"), visit.fields("gates")
    chosen = dict.fromkeys([*visit.fields("benchmarks"), *gated])
    if not model or not chosen:
        raise BadInput(f"Choose {'at least one benchmark' if model else 'a baseline model'}.")
    search: dict[str, Any] = {"scorer": {"weights": GOALS.get(visit.field("goal"), GOALS["quality"])[1]}}
    if corpus := visit.field("corpus"):
        name, _, version = corpus.partition("/")
        search["retrieval"] = _given(corpus=name, version=version, embedding_model=visit.field("embedder"))
    return _given(
        run_id=visit.field("name"),
        mode="v2",
        model=model,
        models=[rival for rival in visit.fields("rivals") if rival != model],
        benchmarks=[
            _given(
                id=ref.partition("/")[0],
                dataset_version=ref.partition("/")[2],
                must_not_fail=ref in gated,
                weight=ref in gated and ref in visit.fields("benchmarks") and 1,
            )
            for ref in chosen
        ],
        search=search,
        resources={
            key: _number(visit, name)
            for key, name in (
                ("max_requests", "requests"),
                ("time_budget_minutes", "minutes"),
                ("max_parallel_workers", "workers"),
            )
            if visit.field(name)
        },
    )


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _number(visit: Visit, name: str) -> int:
    text = visit.field(name)
    if not text.isdecimal() or len(text) > 12:
        raise BadInput(f"Give the {name} as a whole number.")
    return int(text)


PAGES = (
    Page("GET", "/new", form),
    Page("POST", "/new", start, form),
    Page("POST", "/new/estimate", estimate, form),
)
