"""The configurations that a spec names or implies: the baseline, v1's change and v2's space."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import product

from appliance.evalsets import catalog
from appliance.languages.phrasebook import covered
from appliance.ollama.server import local_endpoint
from appliance.schema import placeholders
from appliance.schema.candidate import Candidate, Examples, ModelRef, Retrieval
from appliance.schema.documents import validate
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.schema.patch import Patch
from appliance.schema.plan import Space
from appliance.schema.reasoning import TURNS, Reasoning, spelled_out
from appliance.schema.spec import Spec, Variant
from appliance.search.changes import label
from appliance.search.expanders import asked_for, usable
from appliance.store.store import Store
from appliance.tasks import task_named

_CHUNK_SIZES = (32, 64, 128, 256, 512)
_EXAMPLE_POOL = 64
_PLAIN_INSTRUCTION = "Read the input carefully. End your reply with the answer, and add nothing after it."


class Resolver:
    """Gives each name in a spec its endpoint or version, and collects the corpora that it meets."""

    def __init__(self, store: Store, spec: Spec, patch: Patch | None, notices: list[str]) -> None:
        self._store, self._spec, self._notices = store, spec, notices
        self._expanders = asked_for(spec.search.expanders)
        self._patch = patch.digest if patch else None
        self._endpoint = spec.model.endpoint or local_endpoint()
        self._plain = ModelRef(name=spec.model.name)
        """The baseline's model as a helper, without the settings that it has as a candidate."""
        self.corpora: dict[str, Manifest] = {}

    def model(self, model: ModelRef) -> ModelRef:
        return model.model_copy(update={"endpoint": model.endpoint or self._endpoint})

    def baseline(self, evalsets: Mapping[str, Manifest]) -> Candidate:
        spec = self._spec
        patch_is_the_change = spec.mode == "v1" and spec.change is None
        parts = {part: getattr(spec, part) for part in Candidate.model_fields.keys() - {"patch"}}
        for one in evalsets.values() if "constrained" not in spec.decoding.model_fields_set else ():
            if not covered(one.language) and task_named(one.task).constrainable():
                parts["decoding"] = spec.decoding.model_copy(update={"constrained": True})
                self._notices.append(
                    f"The graders know no phrases in the language of {one.name} ({one.language}), so output "
                    "is constrained. Set decoding.constrained: false to go without."
                )
        return self._resolved(Candidate(**parts, patch=None if patch_is_the_change else self._patch))

    def change(self, baseline: Candidate, evalsets: Mapping[str, Manifest]) -> Candidate:
        """The spec's change, else its patch, else a proposal. Each is fixed before any item is scored."""
        change = self._spec.change
        if change is None:
            update = {"patch": self._patch} if self._patch else self._proposal(baseline, evalsets)
            return self._resolved(baseline.model_copy(update=update))
        (part,) = change.model_fields_set
        if (changed := self._varied(baseline, change, "The spec's change")) == baseline:
            raise BadInput(f"The spec's change leaves {part} as the baseline has it. Give another value.")
        return changed

    def rivals(self, baseline: Candidate) -> dict[str, Candidate]:
        """A comparison's other models, and then its variants."""
        models = [m for m in dict.fromkeys(map(self.model, self._spec.models)) if m != baseline.model]
        taken = Counter(map(label, (baseline.model, *models)))
        found = {}
        for number, model in enumerate(models, 2):
            name = label(model) + f" (entry {number})" * (taken[label(model)] > 1)
            found[name] = baseline.model_copy(update={"model": model})
        for name, variant in self._spec.variants.items():
            varied = self._varied(baseline, variant, f"The variant {name}")
            if name in taken or varied in (baseline, *found.values()):
                raise BadInput(
                    f"The variant {name} has the name or the settings of another entry. Change it."
                )
            found[name] = varied
        if not found:
            raise BadInput("A comparison needs two entries or more. Name other models, or add variants.")
        return found

    def _varied(self, baseline: Candidate, variant: Variant, source: str) -> Candidate:
        parts = baseline.model_dump()
        for part, wanted in variant.model_dump().items():
            if part != "model" and wanted is not None:
                wanted = spelled_out(wanted)
                offered = self._spec.search.retrieval if part == "retrieval" else None
                kept = parts[part] or (offered.model_dump() if offered else {})
                if wanted.keys() & {"corpus", "count"}:
                    stale = {"ids", "version"} if "corpus" in wanted else {"ids"}
                    kept = {key: value for key, value in kept.items() if key not in stale}
                wanted = kept | wanted
            parts[part] = wanted
        return self._resolved(validate(Candidate, parts, source))

    def space(self, baseline: Candidate, evalsets: Mapping[str, Manifest]) -> Space:
        search = self._spec.search
        rivals = tuple(dict.fromkeys(m for m in map(self.model, self._spec.models) if m != baseline.model))
        retrieval = baseline.retrieval or self._retrieval(search.retrieval)
        documents = retrieval is not None and self.corpora[retrieval.corpus].documents
        labelled = baseline.examples or (None if documents else retrieval)
        sizes = {retrieval.chunk_size} if retrieval and documents else set()
        pool = None
        if labelled and "few_shot" in self._expanders:
            pool = self._examples(
                Examples(corpus=labelled.corpus, version=labelled.version, count=_EXAMPLE_POOL)
            )
        offered = Space(
            rivals=rivals,
            expanders=self._expanders,
            retrieval=retrieval,
            chunk_sizes=tuple(
                sorted(sizes.union(_CHUNK_SIZES) if sizes and "chunk_size" in self._expanders else sizes)
            ),
            embedders=tuple(dict.fromkeys((retrieval.embedding_model, *search.embedders)))
            if retrieval and search.embedders
            else (),
            example_pool=pool,
            rewriter=self.model(search.rewriter or self._plain)
            if "prompt_tweak" in self._expanders
            else None,
            learn_from=self._learn_from(labelled, evalsets) if "prompt_tweak" in self._expanders else None,
        )
        space, skipped = usable(offered, [manifest.task for manifest in evalsets.values()])
        self._notices += skipped if search.expanders else ()
        return space

    def _learn_from(
        self, labelled: Retrieval | Examples | None, evalsets: Mapping[str, Manifest]
    ) -> str | None:
        """Never a set that is for evaluation alone."""
        named = self._spec.search.learn_from
        training = [name for name, one in evalsets.items() if one.purpose == "training" and one.labelled]
        if named is None:
            return labelled.corpus if labelled else next(iter(training), None)
        if named in evalsets and named not in training:
            raise BadInput(
                f"search.learn_from names {named}, whose items may not be learnt from. Name a labelled "
                "corpus, or have a data steward import the set with --purpose training."
            )
        if named and named not in evalsets and named not in self.corpora:
            self._corpus(Examples(corpus=named))
        if named and (corpus := self.corpora.get(named)) and (corpus.documents or not corpus.labelled):
            raise BadInput(f"{corpus.ref} has no answers to learn from. Import it with --target.")
        return named or None

    def _proposal(self, baseline: Candidate, evalsets: Mapping[str, Manifest]) -> dict[str, object]:
        """The first change that applies, from the one that tends to gain most to the one that gains least."""
        prompt, decoding, search = baseline.prompt, baseline.decoding, self._spec.search
        instruction = f"{prompt.instruction} {_PLAIN_INSTRUCTION}".strip()
        proposals: list[tuple[str, object, dict[str, object]]] = [
            ("rag_toggle", search.retrieval and not baseline.retrieval, {"retrieval": search.retrieval}),
            (
                "constrained_output",
                any(task_named(one.task).closed for one in evalsets.values()) and not decoding.constrained,
                {"decoding": decoding.model_copy(update={"constrained": True})},
            ),
            (
                "temperature",
                decoding.temperature,
                {"decoding": decoding.model_copy(update={"temperature": 0.0})},
            ),
            ("strategy", search.expanders and not baseline.reasoning, {"reasoning": Reasoning()}),
            ("prompt_tweak", True, {"prompt": prompt.model_copy(update={"instruction": instruction})}),
        ]
        for expander, applies, update in proposals:
            if applies and (not search.expanders or expander in search.expanders):
                self._notices.append("The spec names no change, so this one was proposed.")
                return update
        raise BadInput("None of search.expanders gives v1 a change to propose. Name one under change.")

    def _resolved(self, candidate: Candidate) -> Candidate:
        return candidate.model_copy(
            update={
                "model": self.model(candidate.model),
                "retrieval": self._retrieval(candidate.retrieval),
                "examples": candidate.examples and self._examples(candidate.examples),
            }
        )

    def _retrieval(self, retrieval: Retrieval | None) -> Retrieval | None:
        return retrieval and retrieval.model_copy(update={"version": self._corpus(retrieval).version})

    def _examples(self, examples: Examples) -> Examples:
        corpus = self._corpus(examples)
        if corpus.documents:
            raise BadInput(f"{corpus.ref} has no answers to show as examples. Import it with --target.")
        if examples.ids and (unknown := set(examples.ids) - set(map(corpus.example_id, range(corpus.rows)))):
            raise BadInput(f"{corpus.ref} has no example {min(unknown)}. Give count in place of ids.")
        ids = examples.ids or tuple(map(corpus.example_id, range(min(examples.count, corpus.rows))))
        return Examples(corpus=corpus.name, version=corpus.version, ids=ids, count=len(ids))

    def _corpus(self, use: Retrieval | Examples) -> Manifest:
        found = catalog.find(self._store.bundles, use.corpus, use.version)
        if self.corpora.setdefault(found.name, found) != found:
            raise BadInput(f"The spec uses two versions of {found.name}. Import one under another name.")
        return found


def check_placeholders(candidates: Iterable[Candidate], evalsets: Iterable[Manifest]) -> None:
    for candidate, manifest in product(candidates, evalsets):
        prompt = candidate.merged().prompt
        texts = filter(None, (prompt.system, prompt.task, prompt.template, prompt.instruction))
        for name in (name for text in texts for name in placeholders.unknown(text, manifest.columns)):
            known = ", ".join(f"{{{one}}}" for one in dict.fromkeys((*placeholders.OURS, *manifest.columns)))
            raise BadInput(
                f"The prompt names {{{name}}}, and {manifest.ref} fills only {known}. Correct it, import "
                f"that column with --input, or write {{{{{name}}}}} to send the braces."
            )
        if prompt.template and not placeholders.shows_item(prompt.template, manifest.columns):
            raise BadInput(
                "The template must hold {input} or a column's name, or the model never sees the item."
            )


def most_turns(candidates: Iterable[Candidate], space: Space | None) -> int:
    if space and "topology" in space.expanders:
        return max(map(len, TURNS.values()))
    return max(candidate.turns for candidate in candidates)
