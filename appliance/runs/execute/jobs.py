"""A series is one candidate on one benchmark under one seed and form. Its blocks are cut into jobs."""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from importlib import metadata, resources

from appliance import __version__
from appliance.evalsets import catalog, keys, names
from appliance.governance import learnt
from appliance.governance.grants import GRANT_SECONDS, grant
from appliance.ollama.room import THINKING_TOKENS
from appliance.ollama.settings import prefixes_for, thinks
from appliance.runs.plan.budget import control_requests, per_item
from appliance.schema.base import digest
from appliance.schema.candidate import Candidate, Decoding
from appliance.schema.exam import Part
from appliance.schema.job import Bundle, Job, Output, Pin, Rival, Vectors
from appliance.schema.manifest import Manifest
from appliance.schema.plan import Plan
from appliance.store.objects import dataset_key, rows_key, snippets_key, vectors_key
from appliance.store.store import Store
from appliance.tasks import VERSION as GRADERS
from appliance.worker.request import decoding_for, samples, usual_tokens

_JOB_TOKENS = 32_768
"""A job is at most about this many reply tokens, so that a kill or a slow endpoint costs little."""
_SEVERAL_MODELS, _MOST_ITEMS = 2, 200


@dataclass(frozen=True)
class Series:
    plan: Plan
    run_id: str
    candidate: Candidate
    benchmark: str
    seed: int
    perturbed: bool
    repeat: int = 0
    """In a replication, which one. Its tallies serve no other repeat and no other run."""
    controls: bool = False
    """Whether it only tries the judge."""

    @property
    def manifest(self) -> Manifest:
        return self.plan.evalsets[self.benchmark]

    @property
    def model(self) -> Pin:
        return self.plan.pins[self.candidate.model.uri]

    @cached_property
    def decoding(self) -> Decoding:
        """What the model is sent, less the limits that are ours."""
        return decoding_for(self.candidate, self.model, self.manifest)

    @cached_property
    def key(self) -> str:
        """The hash of all that determines a block's tally and the files that go with it."""
        if self.controls:
            return digest(
                [
                    "controls",
                    self._judge_key,
                    self.manifest.identity,
                    GRADERS,
                    self.plan.fresh and self.run_id,
                ]
            )
        return digest([one._own_key for one in (self, *self._rivals)]) if self._rivals else self._own_key

    @property
    def _judge_key(self) -> object:
        judge, pin = self.plan.judge, self._pins[2]
        return judge and pin and (judge.decoding, judge.system, pin.digest, pin.ollama_version)

    @property
    def _own_key(self) -> str:
        manifests = (self.manifest, *self._corpora, *self._unseen)
        # A digest answers alike on every endpoint, but not equally fast.
        immaterial = None if self.plan.timed else {"model": {"endpoint"}}
        sent = self.candidate.merged().model_copy(update={"decoding": self.decoding})
        return digest(
            {
                "candidate": sent.model_dump(mode="json", exclude=immaterial),
                "judge": self._judge_key,
                "to_the_end": self.plan.weighs_length,
                "models": [pin and (pin.digest, pin.ollama_version) for pin in self._pins[:2]],
                "bundles": [manifest.identity for manifest in manifests],
                "variant": (self.seed, self.perturbed),
                "raw": self._raw,
                "code": (__version__, GRADERS, _template(), self.manifest.harness and _lm_eval()),
                "run": (self.run_id, self.repeat)
                if self.repeat
                else self.run_id
                if self.plan.timed
                else None,
            }
        )

    @property
    def endpoints(self) -> tuple[str, ...]:
        return self.model.endpoints

    def cut(self, blocks: Sequence[int], sizes: Callable[[], int]) -> Iterator[tuple[int, ...]]:
        """Runs of blocks. `sizes` gives each one's items, which are fewer where replies may be long."""
        usual = (
            THINKING_TOKENS
            if thinks(self.decoding, self.model)
            else usual_tokens(self.candidate, self.manifest)
        )
        tokens, size = (self.decoding.max_tokens or usual) * self.candidate.turns, self.manifest.blocks.size
        least = max(2 * (self.plan.spec.resources.requests_in_flight or 2), 5)
        start = 0
        while start < len(blocks):
            items = min(sizes(), _JOB_TOKENS // tokens)
            if self._rivals or self._pins[2]:
                # Such a job loads several models in turn, which only many items are worth.
                even = -(-len(blocks) * size // len(self.endpoints))
                items = min(_SEVERAL_MODELS * _JOB_TOKENS // tokens, _MOST_ITEMS, even)
            step = len(blocks) if self.controls else max(1, max(items, least) // size)
            # A few blocks that are left over are not worth a job.
            step = len(blocks) - start if len(blocks) - start < 1.25 * step else step
            yield tuple(blocks[start : start + step])
            start += step

    def requests(self, blocks: Iterable[int]) -> int:
        if self.controls:
            return control_requests(self.plan, self._part) * bool(list(blocks))
        return sum(map(self._part.blocks.rows, blocks)) * per_item(self.plan, self._part, self.candidate)

    @property
    def answers_per_item(self) -> int:
        return 1 + len(self._rivals) + self._again

    def job(self, store: Store, blocks: tuple[int, ...], endpoint: str, allowance: int | None) -> Job:
        bundle = partial(granted, store)
        job_id, (model, embedder, judge) = secrets.token_hex(12), self._pins
        assert model
        resources, part = self.plan.spec.resources, self._part
        side = part.sealed_blocks if blocks and blocks[0] in part.sealed_blocks else part.open_blocks
        uploads: dict[Output, str] = {
            "rows": store.objects.write_grant(rows_key(self.manifest, job_id), GRANT_SECONDS),
            "snippets": store.objects.write_grant(snippets_key(self.manifest, job_id), GRANT_SECONDS),
        }
        return Job(
            id=job_id,
            candidate=learnt.as_sent(store, self.candidate),
            bundle=bundle(self.manifest),
            blocks=blocks,
            seed=self.seed,
            perturbed=self.perturbed,
            endpoint=endpoint,
            grant=grant(store, (pin.name for one in (self, *self._rivals) for pin in one._pins if pin)),
            model=model,
            embedder=embedder,
            judge=judge,
            judge_ref=self.plan.judge,
            rivals=tuple(
                Rival(candidate=learnt.as_sent(store, s.candidate), model=s.model, embedder=s._pins[1])
                for s in self._rivals
            ),
            again=self._again,
            controls=self.controls,
            corpora={corpus.name: bundle(corpus) for corpus in self._corpora},
            vectors={
                digest(one.candidate.retrieval): own
                for one in (self, *self._rivals)
                for own in one._vectors(store)
            },
            reach=(side.start, side.stop),
            unseen=tuple(map(bundle, self._unseen)),
            patch=self.plan.patch.files
            if self.plan.patch and any(one.patch for one in self._candidates)
            else None,
            uploads=uploads,
            raw_outputs=self._raw,
            to_the_end=self.plan.weighs_length,
            allowance=allowance,
            in_flight=resources.requests_in_flight,
            timeout=resources.request_timeout_seconds,
        )

    def _vectors(self, store: Store) -> Iterator[Vectors]:
        retrieval, embedder = self.candidate.retrieval, self._pins[1]
        if retrieval and embedder:
            corpus, prefix = self.plan.corpora[retrieval.corpus], prefixes_for(retrieval, embedder)[1]
            size = retrieval.chunk_size if corpus.documents else None
            made = [corpus.file_digest, embedder.digest, embedder.ollama_version, size, prefix, GRADERS]
            key = vectors_key(corpus, digest(made))
            yield Vectors(
                read=None if self.plan.fresh or self.repeat else store.objects.read_grant(key, GRANT_SECONDS),
                write=store.objects.write_grant(key, GRANT_SECONDS),
            )

    @property
    def _part(self) -> Part:
        return next(part for part in self.plan.exam.parts if part.id == self.benchmark)

    @property
    def _rivals(self) -> list["Series"]:
        together = self.plan.together and self.candidate == self.plan.baseline and not self.controls
        return [replace(self, candidate=rival) for rival in self.plan.challengers if together]

    @property
    def _candidates(self) -> list[Candidate]:
        return [one.candidate for one in (self, *self._rivals)]

    @property
    def _again(self) -> bool:
        return not self.manifest.labelled and samples(self.candidate, self.model)

    @property
    def _pins(self) -> list[Pin | None]:
        retrieval = self.candidate.retrieval
        judge = self.plan.judge if self._part.judged else None
        models = (self.candidate.model, self.plan.embedder(retrieval) if retrieval else None, judge)
        return [self.plan.pins[model.uri] if model else None for model in models]

    @property
    def _corpora(self) -> list[Manifest]:
        names = {use.corpus for one in self._candidates for use in (one.retrieval, one.examples) if use}
        return [self.plan.corpora[name] for name in sorted(names)]

    @property
    def _unseen(self) -> list[Manifest]:
        return [self.plan.evalsets[name] for name in sorted(self.plan.evalsets)] if self._corpora else []

    @property
    def _raw(self) -> bool:
        return any(b.store_raw_outputs for b in self.plan.spec.benchmarks if b.id == self.benchmark)


def granted(store: Store, manifest: Manifest) -> Bundle:
    """The bundle as a worker gets it: with its names, its place and its key."""
    location = store.objects.read_grant(dataset_key(manifest), GRANT_SECONDS)
    key = keys.to_hex(catalog.secret(store.bundles, manifest))
    named = names.opened(manifest, keys.get(store.bundles, manifest.ref))
    return Bundle(manifest=named, location=location, key=key)


@cache
def _template() -> str:
    source = resources.files("appliance.worker.template") / "experiment.py"
    return hashlib.sha256(source.read_bytes()).hexdigest()


@cache
def _lm_eval() -> str:
    return metadata.version("lm-eval")
