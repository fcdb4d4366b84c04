"""`json`: the target is an object, scored field by field."""

import json
from collections import Counter

from appliance.evalsets import cells, vocabulary
from appliance.evalsets.item import Item
from appliance.evalsets.tasks.draft import Draft, Drafts, Shaped
from appliance.schema.errors import BadInput


def shape(drafts: Drafts) -> Shaped:
    fields: Counter[str] = Counter()

    def item(row: Draft) -> Item:
        target = cells.structured(row.target)
        if not isinstance(target, dict):
            raise cells.CellError('the target is not a JSON object. Write it as {"field": "value"}.')
        fields.update(cells.flattened(target).keys())
        return row.item(json.dumps(target, ensure_ascii=False, sort_keys=True) if target else "")

    items = drafts.each(item)
    if objection := vocabulary.objection(fields, rare_is_fine=drafts.settings.public or len(items) == 1):
        raise BadInput(
            f"The targets' keys in {drafts.file} cannot be fields, which prompts and reports list: they "
            f"hold {objection}. Move the data from the keys into values, or pass --task exact."
        )
    return Shaped(items, fields=tuple(sorted(fields)))
