"""`label`: the target is one of a few classes."""

from collections import Counter

from appliance.evalsets import cells, vocabulary
from appliance.evalsets.item import normalise
from appliance.evalsets.tasks.draft import Draft, Drafts, Shaped
from appliance.schema.errors import BadInput


def shape(drafts: Drafts) -> Shaped:
    typed = drafts.each(_label)
    spelling = vocabulary.spellings(typed)
    declared = {normalise(name): cells.text(name) for name in drafts.settings.classes if name.strip()}
    if declared:
        for row, label in zip(drafts.rows, typed, strict=True):
            if normalise(label) not in declared:
                raise drafts.fault(row.number, "the label is not among the given classes. Add or mend it.")
        spelling = {label: declared[normalise(label)] for label in spelling}
    counts = Counter(spelling[label] for label in typed)
    classes = tuple(sorted(declared.values() or counts))
    trusted = bool(declared) or drafts.settings.public
    if objection := vocabulary.objection({name: counts[name] for name in classes}, rare_is_fine=trusted):
        raise BadInput(
            f"The targets in {drafts.file} cannot be classes, which prompts and reports list: they hold "
            f"{objection}. Check --target, or pass --task exact or qa. If they are rare classes, "
            "list them under classes in a --manifest file."
        )
    if merged := len(spelling) - len(counts):
        drafts.notices.append(f"Merged {merged} label spelling(s) that differ only in case or spacing.")
    if len(classes) == 1:
        drafts.notices.append(
            "Every row has the same label, so any model that repeats it scores 1."
            + ("" if declared else " The prompt lists no other: import it with --classes-of SET to add them.")
        )
    elif lone := [
        row.number for row, label in zip(drafts.rows, typed, strict=True) if counts[spelling[label]] == 1
    ]:
        drafts.notices.append(
            f"{len(lone)} class(es) have a single row, the first at {drafts.unit} {lone[0]}."
        )
    return Shaped(drafts.each(lambda row: row.item(spelling[_label(row)])), classes=classes)


def _label(row: Draft) -> str:
    if isinstance(row.target, list | dict):
        raise cells.CellError(
            "a label is one value, and this is a list or an object. Pass --task qa or json."
        )
    return cells.text(row.target)
