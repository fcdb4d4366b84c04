"""A run's winner in forms that can be used: a spec, and an Ollama Modelfile."""

import json
from datetime import UTC, datetime
from typing import Any

from pydantic import Field

from appliance.evalsets import catalog, keys, names
from appliance.governance import audit, learnt
from appliance.governance.policy import check_reader, site_policy
from appliance.ollama.pinning import withheld
from appliance.ollama.settings import deployed, with_system
from appliance.runs.publish import kit
from appliance.runs.records import completed
from appliance.schema.base import Frozen
from appliance.schema.candidate import Candidate, Options
from appliance.schema.documents import to_yaml
from appliance.schema.errors import ApplianceError, BadInput, Refused
from appliance.schema.failure import Failed
from appliance.schema.job import Job, Pin
from appliance.schema.manifest import Manifest
from appliance.schema.person import Person
from appliance.schema.plan import Plan
from appliance.schema.results import Results
from appliance.search.changes import edited
from appliance.store.calls import Call, for_caller
from appliance.store.store import Store
from appliance.worker.prompting import without_item
from appliance.worker.template.experiment import build_messages


class Winner(Frozen):
    text: str
    notices: tuple[str, ...] = ()
    files: dict[str, str] = Field(default={}, exclude_if=lambda files: not files)
    """By name, where the whole folder was asked for."""


class Draft(Winner):
    """A winner less a Modelfile's messages, whose examples are read on the caller's host."""

    prompt: dict[str, Any] | None = None
    examples: Job | None = None
    model: Pin | None = None
    own_system: bool = False
    """Whether the prompt's system text replaces the model's."""


def winner(call: Call, run_id: str, modelfile: bool, whole: bool = False, newest: bool = False) -> Winner:
    """The finalist, or the baseline where there is none."""
    begun = call(draft, run_id=run_id, modelfile=modelfile or whole, whole=whole, newest=newest)
    text = begun.text
    if begun.prompt is not None and begun.model:
        examples = _examples(begun.examples) if begun.examples else []
        built = build_messages(begun.prompt | {"input": "", "passages": [], "examples": examples})
        messages = [
            (turn["role"], turn["content"]) for turn in with_system(built, begun.model, begun.own_system)[:-1]
        ]
        text += "".join(f"SYSTEM {_quoted(content)}\n" for role, content in messages if role == "system")
        if turns := [turn for turn in messages if turn[0] != "system"]:
            # One new MESSAGE drops all that the model came with.
            text += "".join(
                f"MESSAGE {role} {_quoted(content)}\n" for role, content in (*begun.model.messages, *turns)
            )
    return Winner(text=text, notices=begun.notices, files={"Modelfile": text} | begun.files if whole else {})


def draft(
    store: Store,
    person: Person,
    run_id: str,
    modelfile: bool = False,
    whole: bool = False,
    newest: bool = False,
) -> Draft:
    """A run's winner as a spec, or the start of a Modelfile with a job that may read its examples."""
    run, results = completed(store, person, run_id)
    candidate = winning(results)
    notices = unproven(results)
    prompt = job = None
    if modelfile:
        notices += _not_carried(run.plan, candidate)
        prompt = _prompt(store, run.plan.main_set, learnt.as_sent(store, candidate))
        job = _examples_job(store, person, run.plan, candidate, notices)
        text = _modelfile_head(run.plan, results, candidate, notices)
    else:
        notices += ["Run it with the same --patch."] if candidate.patch else []
        text = winner_spec(run.plan, candidate, newest)
    files = {}
    if whole:
        manifest = names.opened(main := run.plan.main_set, keys.of(store.bundles, main))
        files = kit.files(run.plan, manifest, learnt.as_sent(store, candidate)) | {
            "spec.yaml": winner_spec(run.plan, candidate, newest)
        }
    form = "modelfile" if modelfile else "spec"
    audit.record(store, person, "winner.export", sets=run.plan.refs, run=run_id, form=form)
    model = run.plan.pins[candidate.model.uri]
    return Draft(
        text=text,
        notices=tuple(notices),
        files=files,
        prompt=prompt,
        examples=job,
        model=model.model_copy(update={"system": "", "messages": ()}) if withheld(model) else model,
        own_system=candidate.prompt.system is not None,
    )


def unproven(results: Results) -> list[str]:
    if results.winner and results.verdict != "switch":
        return [f"The verdict is {results.verdict or 'open'}: this was not shown to beat the baseline."]
    return []


def winning(results: Results) -> Candidate:
    """The finalist or else the baseline, without a constraint that the server ignored."""
    candidate = (results.winner or results.baseline).candidate.merged()
    if as_sent(results).get("constrained") is False:
        return edited(candidate, "decoding.constrained", False)
    return candidate


def as_sent(results: Results) -> dict[str, object]:
    """Empty for a run of format 1, whose candidates spell every option out."""
    return {
        one.name: one.value for sent in results.settings[bool(results.winner) :][:1] for one in sent.settings
    }


def winner_spec(plan: Plan, candidate: Candidate, newest: bool = False) -> str:
    """A spec that evaluates the candidate on the run's bundles. Examples are cited by hash."""
    parts = candidate.model_dump(mode="json", exclude={"model", "patch"}, exclude_none=True)
    parts["prompt"] = candidate.prompt.model_dump(mode="json", exclude_defaults=True)
    benchmarks = [
        {"id": benchmark.id, "source": benchmark.source}
        | ({} if newest else {"dataset_version": plan.evalsets[benchmark.id].version})
        | benchmark.model_dump(
            exclude_defaults=True, exclude={"dataset_version", "data_files", "num_fewshot"}
        )
        for benchmark in plan.spec.benchmarks
    ]
    judge: dict[str, object] = {}
    if entry := plan.judge:
        judge["judge"] = (
            entry.model_dump(exclude_defaults=True) if entry.decoding or entry.system else entry.uri
        )
    rest = {"seeds": list(plan.exam.seeds), "benchmarks": benchmarks}
    return to_yaml({"mode": "eval", "model": candidate.model.uri, **parts, **judge, **rest})


def _prompt(store: Store, manifest: Manifest, candidate: Candidate) -> dict[str, Any]:
    texts = candidate.prompt.texts(manifest)
    sealed = {"{labels}": manifest.sealed_names, "{schema}": manifest.sealed_attachments}
    if any(held and name in texts["system"] + texts["template"] for name, held in sealed.items()):
        manifest = names.opened(manifest, keys.of(store.bundles, manifest))
    return without_item(candidate.prompt.texts(manifest), manifest)


def _not_carried(plan: Plan, candidate: Candidate) -> list[str]:
    main, decoding, model = plan.main_set, candidate.decoding, plan.pins[candidate.model.uri]
    template = candidate.prompt.template or main.prompt.template
    lost = {
        "retrieval: your application must add similar rows to the prompt": candidate.retrieval,
        "constrained output: pass the JSON schema as `format` with each request": decoding.constrained,
        "the tools: pass them with each request": main.offers_tools,
        f"the user template: send each input as {template!r}": template != "{input}",
        f"think: pass `think: {json.dumps(decoding.think)}` with each request": (
            model.can_think and decoding.think is not None
        ),
        "the removal of the model's SYSTEM: send an empty system message with each request": (
            model.system and candidate.prompt.system == "" and not candidate.prompt.instruction
        ),
        "the model's own SYSTEM and MESSAGE lines, which quote items: copy them from `ollama show`": (
            withheld(model)
        ),
        f"the reasoning ({candidate.reasoning}): your application must send its turns": candidate.reasoning,
        "the patch: your application must build prompts and read answers as it does": candidate.patch,
    }
    notices = [f"A Modelfile cannot carry {what}." for what, applies in lost.items() if applies]
    if len(plan.evalsets) > 1:
        notices.append(f"The prompt is the one used for {main.name}.")
    return notices


def _modelfile_head(plan: Plan, results: Results, candidate: Candidate, notices: list[str]) -> str:
    """Our cap on a reply is left out, since it only stopped runaways. The context that it needed is kept."""
    decoding, model = candidate.decoding, plan.pins[candidate.model.uri]
    sent = {"num_ctx": as_sent(results).get("num_ctx")} | deployed(decoding, model).given()
    options = {
        "num_predict" if name == "max_tokens" else name: sent[name]
        for name in Options.model_fields
        if name != "think" and sent.get(name) is not None
    }
    lines = [f"# {notice}" for notice in notices]
    lines += [f"# Evaluated with the digest {model.digest}.", f"FROM {model.name}"]
    lines += [f"PARAMETER {name} {value}" for name, value in options.items()]
    lines += [f"PARAMETER stop {_quoted(stop)}" for stop in (*model.stop, *decoding.stop) if decoding.stop]
    return "\n".join(lines) + "\n"


def _examples_job(
    store: Store, person: Person, plan: Plan, candidate: Candidate, notices: list[str]
) -> Job | None:
    """A job with no grant but for the corpus, and for those eval sets that this person may read."""
    if candidate.examples is None:
        return None
    from appliance.runs.execute.jobs import Series

    corpus = plan.corpora[candidate.examples.corpus]
    with audit.refusals(store, person, [corpus.ref]):
        _check_readable(store, person, corpus)
    job = for_caller(
        store, Series(plan, "", candidate, plan.main_set.name, 0, False).job(store, (), "", None)
    )
    unseen = []
    for bundle in job.unseen:
        try:
            _check_readable(store, person, bundle.manifest)
            unseen.append(bundle)
        except Refused:
            notices.append(
                f"You cannot read {bundle.manifest.ref}, so an example that the run left out for matching "
                "one of its items is not left out here."
            )
    sets = [corpus.ref, *(bundle.manifest.ref for bundle in unseen)]
    audit.record(store, person, "items.read", sets=sets, examples=candidate.examples.ids)
    own = job.corpora[corpus.name]
    return job.model_copy(
        update={
            "bundle": own,
            "corpora": {corpus.name: own},
            "unseen": tuple(unseen),
            "vectors": {},
            "grant": "",
            "patch": None,
        }
    )


def _check_readable(store: Store, person: Person, manifest: Manifest) -> None:
    catalog.find(store.bundles, manifest.name, manifest.version)
    check_reader(site_policy(store), person, manifest, "export its examples", datetime.now(UTC))


def _examples(job: Job) -> list[tuple[str, str]]:
    from appliance.worker.retrieval import Corpora
    from appliance.worker.transfer import BundleCache

    try:
        return [(row.input, row.target) for row in Corpora(BundleCache()).examples(job)]
    except Failed as error:
        raise ApplianceError(f"The examples could not be read: {error.failure.advice}.") from None


def _quoted(text: str) -> str:
    # A Modelfile has no escapes, so such text would end the string and be read as commands.
    if '"""' in text:
        raise BadInput(
            "The prompt holds three quotation marks in a row, which a Modelfile cannot. Use the spec."
        )
    return f'"""{text}\n"""' if text.endswith('"') else f'"""{text}"""'
