"""Items that a prompt quotes. A model proves nothing on them, and a spec is stored in clear."""

from collections.abc import Iterable, Iterator, Mapping

from appliance.evalsets import catalog, quotations
from appliance.ollama.pinning import without_texts
from appliance.registry import indexes
from appliance.runs.plan.exams import without_blocks
from appliance.schema.candidate import Candidate
from appliance.schema.errors import BadInput, Refused
from appliance.schema.job import Pin
from appliance.schema.manifest import Manifest
from appliance.schema.plan import Plan
from appliance.store.store import Store


def refuse_quotations(store: Store, plan: Plan) -> None:
    """Refuse a plan whose own texts quote a set that is not public, be it one of the plan's or not."""
    written = {
        "the spec": [plan.spec_text, *_strings(plan.spec.model_dump(mode="json", exclude_defaults=True))],
        "the patch": [plan.patch.text] if plan.patch else [],
        **{
            f"the prompt that was imported with {one.ref}": list(_strings(one.prompt.model_dump()))
            for one in plan.evalsets.values()
        },
        **{
            f"the winner of {run_id}, in search.start_from,": list(_strings(start.prompt.model_dump()))
            for run_id, start in (plan.space.starts if plan.space else {}).items()
        },
    }
    for what, manifest, rows in _given_away(store, written):
        raise Refused(
            "data_classification",
            f"{what} quotes {rows:,} item(s) of {manifest.ref}, which is {manifest.data_classification}, "
            "and it would be stored and exported in clear. Take the quotations out. To show a model solved "
            "cases, import some that the set does not hold with `appliance corpus import`, and name that "
            "corpus under `examples` in the spec.",
        )


def without_quotations(store: Store, plan: Plan) -> Plan:
    """The freshly pinned plan, less the items that a candidate is shown and the Modelfiles that show them."""
    # A replication measures its original's cells.
    for name, manifest in {} if plan.original else plan.evalsets.items():
        candidates = (*plan.entrants, *(plan.space.starts.values() if plan.space else ()))
        prompts = dict.fromkeys(tuple(_prompt(plan, one, manifest)) for one in candidates)
        if rows := sorted({row for found in _quoted(store, manifest, prompts) for row in found.rows}):
            blocks = set(indexes.blocks_by_row(manifest)[rows].tolist())
            mates = sum(map(manifest.blocks.rows, blocks)) - len(rows)
            notice = f"{len(rows):,} item(s) of {name} stand in a prompt or Modelfile, and are left out."
            notice += f" So are the {mates:,} that share their blocks." * bool(mates)
            plan = without_blocks(plan, name, blocks, notice, "Take the quotations out.")
    own = {uri: [pin.system, *_turns(pin)] for uri, pin in plan.pins.items()}
    withheld = {uri: without_texts(plan.pins[uri]) for uri, _, _ in _given_away(store, own)}
    return plan.model_copy(update={"pins": plan.pins | withheld})


def _prompt(plan: Plan, entrant: Candidate, manifest: Manifest) -> Iterator[str]:
    """All that a candidate is sent with every item. A worker keeps the items out of examples."""
    pin, prompt = plan.pins[entrant.model.uri], entrant.merged().prompt
    yield from _strings(prompt.texts(manifest) | {"labels": []})
    yield from (pin.system if prompt.system is None else "", *_turns(pin))
    if entrant.patch and plan.patch:
        yield plan.patch.text


def _turns(pin: Pin) -> list[str]:
    return [content for _, content in pin.messages]


def _given_away(store: Store, texts: Mapping[str, list[str]]) -> Iterator[tuple[str, Manifest, int]]:
    """Each entry that quotes a bundle that is not public, with the bundle and the number of its rows."""
    texts = {what: own for what, own in texts.items() if any(own)}
    for manifest in catalog.manifests(store.bundles) if texts else ():
        if manifest.public or manifest.documents or catalog.tombstone(store.bundles, manifest):
            continue
        try:
            found = _quoted(store, manifest, texts.values())
        except BadInput:
            # The plan's own bundles have been verified, and damage to another should not stop it.
            continue
        yield from (
            (what, manifest, len(one.rows)) for what, one in zip(texts, found, strict=True) if one.telling
        )


def _quoted(store: Store, manifest: Manifest, each: Iterable[Iterable[str]]) -> list[quotations.Quoted]:
    marks, key = indexes.marks(store, manifest), catalog.site_key(store.bundles)
    blocks = indexes.blocks_by_row(manifest)
    return [quotations.quoted(texts, marks, key, blocks) for texts in each]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
