"""What a candidate gets wrong, in sentences for a rewriter or a planner. It is all read from tallies."""

from collections.abc import Iterator

from appliance.evalsets import names
from appliance.governance import learnt
from appliance.schema.manifest import Manifest
from appliance.schema.plan import Plan
from appliance.schema.tally import Fault, Readings, Tally, total
from appliance.store.store import Store

_MOST = 5
_FAULTS = {
    Fault.NO_ANSWER: "held no answer in the form that is wanted",
    Fault.TOKEN_CAP: "ran on until they were cut off",
    Fault.REPETITION: "repeated themselves without end",
    Fault.CONTEXT_OVERFLOW: "could not be made, since the prompt was too long",
}


def mistakes(store: Store, plan: Plan, readings: Readings) -> tuple[str, ...]:
    """With the classes' and fields' own names. Held-out blocks have no part in it."""
    found: list[str] = []
    for part in plan.exam.parts:
        own = [
            tally
            for cell, tally in sorted(readings.items())
            if cell.benchmark == part.id and cell.block in part.open_blocks and not cell.perturbed
        ]
        manifest = plan.evalsets[part.id]
        found += _of_one_set(names.shown(store.bundles, [manifest], manifest), total(own))
    return tuple(found)


def secrets_of(store: Store, plan: Plan) -> list[str]:
    """The bundles under whose keys a model's wording must lie, once it has been told of mistakes."""
    assert plan.space
    shown = (plan.evalsets | plan.corpora).get(plan.space.learn_from or "")
    own = {one.ref for one in plan.evalsets.values() if one.sealed_names}
    own |= {shown.ref} if shown and not shown.public else set()
    return sorted(own | learnt.sources(store, (plan.baseline, *plan.space.starts.values())))


def _of_one_set(manifest: Manifest, tally: Tally) -> Iterator[str]:
    classes, kind = manifest.classes, "tool" if manifest.offers_tools else "field"
    for (true, given), count in sorted(tally.confusions, key=lambda row: -row[1])[:_MOST]:
        yield f'"{classes[true]}" was answered as "{classes[given]}" {count} of {tally.items} times.'
    for index, items, _, right in sorted(tally.classes, key=lambda row: row[3] - row[1])[:_MOST]:
        if right < items and not any(true == index for (true, _), _ in tally.confusions):
            yield f'"{classes[index]}" was missed in {items - right} of {items} cases.'
    for index, items, share in sorted(tally.fields, key=lambda row: row[2] - row[1])[:_MOST]:
        if share < items:
            yield f'The {kind} "{manifest.fields[index]}" was wrong in {items - share:.0f} of {items} cases.'
    for fault, count in tally.errors:
        if fault in _FAULTS:
            yield f"{count} of {tally.items} replies {_FAULTS[fault]}."
