"""The form that writes a spec: for a comparison of models, or for a search."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from starlette.datastructures import FormData
from starlette.responses import Response

from appliance.governance import approvals
from appliance.ollama.library import HeldModel
from appliance.registry import datasets
from appliance.results import estimating
from appliance.runs import records, submission
from appliance.runs.plan import allowlist
from appliance.runs.plan.allowlist import EndpointStatus
from appliance.runs.submission import Submission
from appliance.schema.documents import to_yaml, validate
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.schema.spec import Spec
from appliance.server import headcount
from appliance.web.console.page import Page, Visit, onward

GOALS: dict[str, tuple[str, dict[str, float]]] = {
    "quality": ("Quality alone", {"quality": 1}),
    "cost": ("Quality, then fewer tokens", {"quality": 1, "cost": -0.3}),
    "latency": ("Quality, then speed", {"quality": 1, "latency": -0.3}),
    "robustness": ("Quality, also on perturbed inputs", {"quality": 1, "robustness": 0.6}),
}


_RESOURCES = {"max_requests": "requests", "time_budget_minutes": "minutes", "max_parallel_workers": "workers"}
_WORDS = {
    "resources.max_requests": "“Most requests”",
    "resources.time_budget_minutes": "“Most minutes”",
    "resources.max_parallel_workers": "“Workers”",
    "run_id": "“Run name”",
    "embedding_model": "“Embedding model”",
    "Name it in the spec, as judge: MODEL.": "Choose one under “Judge”.",
    "Name other models, or add variants.": "Tick a rival.",
    "The spec": "The form",
}


def form(visit: Visit, estimate: estimating.Estimate | None = None) -> Response:
    endpoints = visit.call(allowlist.endpoints)
    evalsets, corpora = (
        [entry.manifest for entry in visit.call(datasets.list_bundles, kind=kind) if entry.status == "ready"]
        for kind in ("evalset", "corpus")
    )
    held = _models(endpoints)
    if visit.request.method == "GET":
        visit.form = _like(visit, visit.query("like")) if visit.query("like") else _usual(visit, evalsets)
    return visit.show(
        "new",
        models={uri: model for uri, model in held.items() if not _embeds(model)},
        embedders=sorted({model.name for model in held.values() if _embeds(model)}),
        endpoints=endpoints,
        evalsets=evalsets,
        corpora=corpora,
        goals={name: title for name, (title, _) in GOALS.items()},
        headcount=visit.call(headcount.headcount),
        alone="approver" in visit.me.roles and approvals.may_approve_own(visit.store, visit.me),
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


def _usual(visit: Visit, evalsets: Sequence[Manifest | None]) -> FormData:
    newest = max(filter(None, evalsets), key=lambda manifest: manifest.created_at, default=None)
    ticked = visit.query("set") or (newest.ref if newest else "")
    return FormData([("mode", "v2" if visit.query("mode") == "v2" else "compare"), ("benchmarks", ticked)])


def _like(visit: Visit, run_id: str) -> FormData:
    """An earlier run's choices. A spec that the form could not have written is offered as text."""
    text, run = visit.call(records.spec_text, run_id=run_id), records.current(visit.store, run_id)
    if approvals.hides_patch(visit.me, run):
        raise BadInput(f"The patch of {run_id} holds a secret. Ask {run.submitter} to start it again.")
    spec, patch = run.plan.spec, [("patch", run.plan.patch.text)] if run.plan.patch else []
    resources, retrieval = spec.resources.model_dump(exclude_unset=True), spec.search.retrieval
    weights = spec.search.scorer.weights.model_dump(exclude_defaults=True)
    fields: list[tuple[str, Any]] = [
        ("mode", "v2" if spec.mode == "v2" else "compare"),
        ("model", spec.model.uri),
        *(("rivals", rival.uri) for rival in spec.models),
        *(("benchmarks", f"{b.id}/{b.dataset_version}") for b in spec.benchmarks if b.weight or not b.gated),
        *(("gates", f"{b.id}/{b.dataset_version}") for b in spec.benchmarks if b.gated),
        *(("goal", name) for name, (_, wanted) in GOALS.items() if wanted == weights),
        *([("judge", spec.judge.uri)] if spec.judge else []),
        *([("corpus", f"{retrieval.corpus}/{retrieval.version}")] if retrieval else []),
        *([("embedder", retrieval.embedding_model)] if retrieval else []),
        *((name, f"{resources[key]:.0f}") for key, name in _RESOURCES.items() if resources.get(key)),
    ]
    with suppress(BadInput):
        written = validate(Spec, _spec(replace(visit, form=FormData(fields))), "The form")
        if written.model_dump(exclude={"run_id"}) == spec.model_dump(exclude={"run_id"}):
            return FormData([*fields, *patch])
    return FormData([fields[0], ("spec", text), *patch])


def _in_the_forms_words(visit: Visit, message: str) -> str:
    if visit.field("spec"):
        return message
    for key, title in _WORDS.items():
        message = message.replace(key, title)
    return message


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
        approve=visit.field("reason") or None,
    )


def _spec(visit: Visit) -> dict[str, Any]:
    model, gated = visit.field("model"), visit.fields("gates")
    chosen = dict.fromkeys([*visit.fields("benchmarks"), *gated])
    if not model or not chosen:
        raise BadInput(f"Choose {'at least one benchmark' if model else 'a baseline model'}.")
    rivals, searching = [one for one in visit.fields("rivals") if one != model], visit.field("mode") == "v2"
    search: dict[str, Any] = {"scorer": {"weights": GOALS.get(visit.field("goal"), GOALS["quality"])[1]}}
    if corpus := visit.field("corpus"):
        name, _, version = corpus.partition("/")
        search["retrieval"] = _given(corpus=name, version=version, embedding_model=visit.field("embedder"))
    return _given(
        run_id=visit.field("name"),
        mode="v2" if searching else "compare" if rivals else "eval",
        model=model,
        models=rivals,
        judge=visit.field("judge"),
        benchmarks=[
            _given(
                id=ref.partition("/")[0],
                dataset_version=ref.partition("/")[2],
                must_not_fail=ref in gated,
                weight=ref in gated and ref in visit.fields("benchmarks") and 1,
            )
            for ref in chosen
        ],
        search=searching and search,
        resources={key: _number(visit, name) for key, name in _RESOURCES.items() if visit.field(name)},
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
    Page("POST", "/new", start, form, words=_in_the_forms_words),
    Page("POST", "/new/estimate", estimate, form, words=_in_the_forms_words),
)
