"""A spec with every name resolved: all that a run needs, fixed before its first request."""

from typing import Any, Literal

from appliance.schema.base import Frozen, digest
from appliance.schema.candidate import Candidate, Examples, ModelRef, Options, Retrieval
from appliance.schema.exam import Exam
from appliance.schema.job import Pin
from appliance.schema.manifest import Manifest
from appliance.schema.patch import Patch
from appliance.schema.replication import Original
from appliance.schema.spec import Spec
from appliance.schema.tree import AgentName

ROWS_PER_REWRITE = 16
"""The rows that are tried in order to find failures for one rewrite."""

MOST_RETRIEVALS = 3
"""The planner's, in a run. The first is made for it, and it may ask for the others."""


class Space(Frozen):
    """What v2's search may try."""

    rivals: tuple[ModelRef, ...] = ()
    starts: dict[str, Candidate] = {}
    """Earlier winners, by their runs' ids."""
    expanders: tuple[str, ...] = ()
    retrieval: Retrieval | None = None
    chunk_sizes: tuple[int, ...] = ()
    embedders: tuple[str, ...] = ()
    example_pool: Examples | None = None
    priors: dict[str, float] = {}
    """Fixed here, since the pairs that they come from grow while a run waits or is stopped."""
    deployed: dict[str, Options] = {}
    """By model URI, what applies where a candidate sets nothing."""
    thinking: dict[str, tuple[bool | str, ...]] = {}
    """By model URI, the values that `think` takes."""
    rewriter: ModelRef | None = None
    learn_from: str | None = None
    """The corpus, or the set for training, whose failing rows the rewriter is shown."""
    max_rewrites: int = 0
    requests: int = 0
    """The search's own budget: the cap, less embedding, rewriting, agents and a margin for retries."""


class AgentSettings(Frozen):
    model: ModelRef
    calls: int = 0
    """The most requests that it may make."""


class Plan(Frozen):
    format: Literal[1, 2] = 2
    spec: Spec
    spec_text: str
    patch: Patch | None = None

    baseline: Candidate
    change: Candidate | None = None
    """v1's other arm, or the winner that a replication repeats."""
    rivals: tuple[tuple[Candidate, str], ...] = ()
    """A comparison's entries beside the baseline, with their names."""
    space: Space | None = None
    original: Original | None = None
    """Set for a replication."""
    exam: Exam

    evalsets: dict[str, Manifest]
    corpora: dict[str, Manifest] = {}
    judge: ModelRef | None = None
    seats: dict[AgentName, AgentSettings] = {}
    """Stored under this name. Read it as `agents`."""
    pins: dict[str, Pin]
    """By model URI."""
    slots: dict[str, int] = {}
    """The endpoints that take more than one job at a time."""

    fresh: bool = False
    """Whether nothing that another run has stored may be used."""
    requests: int
    """What the run sends if nothing is cached or retried. For v2, the most that it sends."""
    notices: tuple[str, ...] = ()

    @property
    def bundles(self) -> tuple[Manifest, ...]:
        return (*self.evalsets.values(), *self.corpora.values())

    @property
    def main_set(self) -> Manifest:
        return self.evalsets[max(self.exam.parts, key=lambda part: part.weight).id]

    @property
    def refs(self) -> tuple[str, ...]:
        return tuple(manifest.ref for manifest in self.bundles)

    @property
    def endpoints(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(endpoint for pin in self.pins.values() for endpoint in pin.endpoints))

    @property
    def agents(self) -> dict[AgentName, AgentSettings]:
        """The agents that take part. A replication only measures, so it has none."""
        return {} if self.original else self.seats

    @property
    def timed(self) -> bool:
        """Whether timings count, in which case no other run's tallies will do."""
        scorer = self.exam.scorer
        return bool(scorer.weights.latency or scorer.limits.max_seconds_per_item)

    @property
    def weighs_length(self) -> bool:
        scorer = self.exam.scorer
        return self.timed or bool(scorer.weights.cost or scorer.limits.max_tokens_per_item)

    @property
    def entrants(self) -> tuple[Candidate, ...]:
        """The configurations that the spec names: the baseline, and its change or its rivals."""
        rivals = self.space.rivals if self.space else ()
        others = (self.baseline.model_copy(update={"model": rival}) for rival in rivals)
        return (self.baseline, *self.challengers, *others)

    @property
    def challengers(self) -> tuple[Candidate, ...]:
        """Those that meet every item that the baseline meets."""
        return (self.change,) if self.change else tuple(dict(self.rivals))

    @property
    def labelled(self) -> bool:
        return all(manifest.labelled for manifest in self.evalsets.values())

    @property
    def together(self) -> bool:
        """Whether a job holds the challengers too, since nothing that is stored could pair their answers."""
        rows = all(manifest.allowed_outputs.per_sample for manifest in self.evalsets.values())
        return not self.labelled or (self.spec.mode == "compare" and not rows)

    @property
    def retrievals(self) -> tuple[Retrieval, ...]:
        """With each embedding model that the run may use."""
        found = [one.retrieval for one in self.entrants]
        if self.space and (offered := self.space.retrieval):
            names = (offered.embedding_model, *self.space.embedders)
            found += [offered.model_copy(update={"embedding_model": name}) for name in names]
        return tuple(dict.fromkeys(filter(None, found)))

    def embedder(self, retrieval: Retrieval) -> ModelRef:
        return ModelRef(name=retrieval.embedding_model, endpoint=self.baseline.model.endpoint)

    def subject(self) -> dict[str, Any]:
        """What an approval is bound to. A replication's equals its original's while the models do."""
        pins = (self.original.pins if self.original else {}) | self.pins
        return {
            "spec": digest(self.spec_text),
            "patch": self.patch.digest if self.patch else None,
            "bundles": {manifest.ref: manifest.identity for manifest in self.bundles},
            "endpoints": sorted({endpoint for pin in pins.values() for endpoint in pin.endpoints}),
            "models": {uri: pin.digest for uri, pin in pins.items()},
        }
