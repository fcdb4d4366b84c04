"""Earlier runs that are like a given one. Only plans and manifests are compared, so no model is needed."""

import re
from collections.abc import Iterable, Iterator, Set
from datetime import datetime
from functools import cache
from typing import Annotated, NamedTuple

from pydantic import AwareDatetime, Field

from appliance.evalsets import catalog, names
from appliance.governance.live_bundles import LiveBundles
from appliance.governance.policy import require_role
from appliance.report.words import joined
from appliance.schema.base import Frozen
from appliance.schema.candidate import Candidate
from appliance.schema.grant import full_name
from appliance.schema.manifest import Manifest
from appliance.schema.person import Person
from appliance.schema.plan import Plan
from appliance.schema.run import Run
from appliance.schema.spec import Mode
from appliance.schema.verdict import Interval, Verdict
from appliance.store import memo_rows, run_rows
from appliance.store.store import Store

_KEPT = "similar-2-"
"""Starts the key of a completed run's `_Kept`. A change to that needs a new number."""


class SimilarRun(Frozen):
    run_id: str
    created_at: AwareDatetime
    similarity: float = 0.0
    """From 0 to 1, where 1 is the same configuration on the same data."""
    reasons: tuple[str, ...] = ()
    mode: Mode
    verdict: Verdict | None
    delta: Interval | None
    changes: tuple[str, ...]
    """How `winner` differs from `baseline`."""
    baseline: Candidate
    winner: Candidate | None
    """v2's finalist or v1's change, whatever the verdict. None where there was none."""
    usable: bool = True
    """False where the winner needs a corpus that has been withdrawn or has expired."""


class _Traits(Frozen):
    sets: dict[str, str]
    """Content digests, by `name/version`."""
    tasks: frozenset[str]
    classes: frozenset[str] = frozenset()
    """Filled in for a comparison, and never kept: they may be confidential."""
    model: str
    prompt: frozenset[str]
    corpora: frozenset[str]
    decoding: frozenset[str]
    scoring: str


class _Kept(Frozen):
    run: SimilarRun
    traits: _Traits
    replication: bool


class _Likeness(NamedTuple):
    weight: float
    share: float
    reason: str


def similar(
    store: Store, person: Person, now: datetime, run_id: str, count: Annotated[int, Field(ge=1, le=100)] = 5
) -> list[SimilarRun]:
    """The other completed runs that are most like this one, each with why, its verdict and its winner."""
    require_role(person, "viewer", "see runs")
    run = run_rows.find(store, run_id)
    return [found for found in similar_to_plan(store, run.plan, now, count + 1) if found.run_id != run.id][
        :count
    ]


def similar_to_plan(store: Store, plan: Plan, now: datetime, count: int | None = 5) -> list[SimilarRun]:
    """The most similar first, and of equals the newest. Runs on sets that are gone are left out."""

    @cache
    def classes(ref: str) -> set[str]:
        manifest = catalog.describe(store.bundles, *ref.split("/"))
        listed = names.shown(store.bundles, [manifest], manifest.classes or manifest.fields)
        return {name.casefold() for name in listed}

    def with_classes(kept: _Traits) -> _Traits:
        return kept.model_copy(update={"classes": frozenset[str]().union(*map(classes, kept.sets))})

    traits, usable, found = with_classes(_traits(plan)), LiveBundles(store, now), []
    for kept in _completed(store):
        if kept.replication or not usable.holds(*kept.traits.sets):
            continue
        likenesses = list(_likenesses(traits, with_classes(kept.traits)))
        # The same model on unrelated work is no precedent.
        if any(likeness.share for likeness in likenesses[:3]):
            winner = kept.run.winner
            sources = (winner.retrieval, winner.examples) if winner else ()
            needed = [f"{source.corpus}/{source.version}" for source in sources if source]
            measured = {
                "similarity": round(sum(weight * share for weight, share, _ in likenesses), 3),
                "reasons": tuple(reason for _, share, reason in likenesses if share and reason),
                "usable": usable.holds(*needed),
            }
            found.append(kept.run.model_copy(update=measured))
    return sorted(found, key=lambda run: -run.similarity)[:count]


def _likenesses(ours: _Traits, theirs: _Traits) -> Iterator[_Likeness]:
    """The first three are about the work, and the rest about the configuration. The weights add up to 1."""
    same = sorted(ref for ref, content in theirs.sets.items() if content in ours.sets.values())
    own = {ref.partition("/")[0] for ref in ours.sets}
    versions = sorted(ref for ref in theirs.sets if ref not in same and ref.partition("/")[0] in own)
    said = [f"same data ({joined(same)})"] * bool(same) + [f"another version ({joined(versions)})"] * bool(
        versions
    )
    yield _Likeness(
        0.35, (len(same) + 0.8 * len(versions)) / max(len(ours.sets), len(theirs.sets)), "; ".join(said)
    )
    tasks = joined(sorted(ours.tasks & theirs.tasks))
    yield _Likeness(0.15, _overlap(ours.tasks, theirs.tasks), f"same task ({tasks})")
    shared = len(ours.classes & theirs.classes)
    classes = _overlap(ours.classes, theirs.classes) if ours.classes else _overlap(ours.tasks, theirs.tasks)
    yield _Likeness(
        0.1, classes, f"{shared:,} of {len(ours.classes):,} labels" if shared and not same else ""
    )
    if ours.model == theirs.model:
        yield _Likeness(0.2, 1, f"same model ({theirs.model})")
    elif _family(ours.model) == _family(theirs.model):
        yield _Likeness(0.2, 0.5, f"related model ({theirs.model})")
    prompt = _overlap(ours.prompt, theirs.prompt)
    yield _Likeness(0.08, prompt, "same prompt" if prompt == 1 else "similar prompt" * (prompt > 0.5))
    corpora = joined(sorted(ours.corpora & theirs.corpora))
    yield _Likeness(0.05, _overlap(ours.corpora, theirs.corpora), corpora and f"same corpus ({corpora})")
    decoding = _overlap(ours.decoding, theirs.decoding)
    yield _Likeness(0.04, decoding, "same decoding" * (decoding == 1))
    yield _Likeness(0.03, ours.scoring == theirs.scoring, "")


def _overlap(ours: Set[str], theirs: Set[str]) -> float:
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1.0


def _family(model: str) -> str:
    return re.split(r"(?<=[a-z])[^a-z]", model.rpartition("/")[2])[0]


def _traits(plan: Plan) -> _Traits:
    sets: Iterable[Manifest] = plan.evalsets.values()
    texts = [plan.baseline.prompt.texts(manifest) for manifest in sets]
    return _Traits(
        sets={manifest.ref: manifest.content_digest for manifest in sets},
        tasks=frozenset(manifest.task for manifest in sets),
        model=full_name(plan.baseline.model.name).removesuffix(":latest"),
        prompt=frozenset(word for text in texts for word in f"{text['system']} {text['template']}".split()),
        corpora=frozenset(manifest.name for manifest in plan.corpora.values()),
        decoding=frozenset(f"{name}={value}" for name, value in plan.baseline.decoding),
        scoring=plan.spec.search.scorer.weights.model_dump_json(),
    )


def _completed(store: Store) -> Iterator[_Kept]:
    """The newest first. A completed run never changes, so its plan and results are parsed once."""
    for run_id in run_rows.completed_without(store, _KEPT):
        memo_rows.remember(store, _KEPT + run_id, _kept(run_rows.find(store, run_id)).model_dump_json())
    return (_Kept.model_validate_json(text) for _, text in run_rows.with_memos(store, _KEPT, None) if text)


def _kept(run: Run) -> _Kept:
    results = run.results
    assert results
    found = SimilarRun(
        run_id=run.id,
        created_at=run.created_at,
        mode=results.mode,
        verdict=results.verdict,
        delta=results.comparison.delta if results.comparison else None,
        changes=results.changes,
        baseline=run.plan.baseline,
        winner=results.winner.candidate if results.winner else None,
    )
    return _Kept(run=found, traits=_traits(run.plan), replication=run.plan.original is not None)
