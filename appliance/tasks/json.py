"""Extraction: the reply is a JSON object, compared with the target field by field."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from appliance.evalsets import cells, vocabulary
from appliance.evalsets.cells import flattened
from appliance.evalsets.draft import Draft, Drafts, Shaped
from appliance.evalsets.item import Item
from appliance.ollama.reply import Reply
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.tasks.base import AskJudge, Grade, Task, with_room
from appliance.tasks.replies import cues
from appliance.tasks.replies.json_text import Numeral, objects, parsed
from appliance.tasks.replies.text import composed, without_thinking

_ANY_VALUE = {"type": ["string", "number", "boolean", "null", "array"]}
_NUMBER = re.compile(r"[$€£¥]?(-?(?:\d{1,3}(?:,\d{3}){1,20}|\d{1,100})(?:\.\d{1,100})?(?:e[-+]?\d{1,3})?)")
_GAP = r"(?>(?:\W|json)*)"
_ALTERNATIVE = re.compile(rf"\s*+,\s*+|{_GAP}(?>(?:{cues.DOUBT}{_GAP})+)", re.IGNORECASE)


class JsonTask(Task):
    target = "An object with fields"
    metrics = ("field_accuracy", "exact_match")
    system = (
        "Extract these fields from the text: {labels}. A dot in a name marks a nested object. "
        "Reply with one JSON object and nothing else, and use null where the text has no value."
    )
    reply_tokens = 256
    instructions = (
        "Reply with one JSON object and nothing else.",
        "Copy each value exactly as it is written.",
    )
    closed = True

    @classmethod
    def shape(cls, drafts: Drafts) -> Shaped:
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

    @classmethod
    def usual_reply(cls, shaped: Shaped) -> int:
        return with_room(cls.reply_tokens, shaped)

    def copied(self, item: Item) -> Iterable[str]:
        return [item.target.replace("\\n", " ")]

    def __init__(self, manifest: Manifest, ask_judge: AskJudge | None = None) -> None:
        super().__init__(manifest)
        self._indexes = {name: index for index, name in enumerate(manifest.fields)}

    def schema(self, item: Item) -> dict[str, Any]:
        """Every field of the set, of any type: which ones this item has is part of its answer."""
        return _object_schema(self.manifest.fields)

    def grade(self, item: Item, reply: Reply) -> Grade:
        given = self._given(reply.text)
        if given is None:
            return self.zero(item)
        target = flattened(parsed(item.target) or {})
        right = {name: _same(given.get(name), value) for name, value in target.items()}
        invented = any(value is not None and name not in target for name, value in given.items())
        accuracy = sum(right.values()) / len(right) if right else float(not invented)
        return Grade(
            scores=(accuracy, float(all(right.values()) and not invented)),
            fields=tuple((self._indexes[name], ok) for name, ok in right.items() if name in self._indexes),
        )

    def zero(self, item: Item) -> Grade:
        names = flattened(parsed(item.target) or {})
        fields = tuple((self._indexes[name], False) for name in names if name in self._indexes)
        return Grade(scores=(0.0, 0.0), answered=False, fields=fields)

    def _given(self, reply: str) -> dict[str, Any] | None:
        # A whole document comes first, since its strings may hold what looks like a thinking tag.
        if isinstance(whole := parsed(reply), dict):
            return flattened(whole)
        text = without_thinking(reply)
        found = [(start, end, flattened(value)) for start, end, value in objects(text)]
        found = [entry for entry in found if not self._indexes.keys().isdisjoint(entry[2])] or found
        if len(found) > 1:
            (_, end, earlier), (start, _, last) = found[-2:]
            if earlier != last and _ALTERNATIVE.fullmatch(text, end, start):
                return None
        return found[-1][2] if found else None


def _same(given: Any, target: Any) -> bool:
    if isinstance(target, list):
        return isinstance(given, list) and len(given) == len(target) and all(map(_same, given, target))
    if isinstance(target, dict):
        return (
            isinstance(given, dict)
            and given.keys() == target.keys()
            and all(_same(given[key], target[key]) for key in target)
        )
    if target is None or given is None or isinstance(given, list | dict):
        return given is target
    one, other = (" ".join(composed(str(value)).casefold().split()) for value in (given, target))
    if isinstance(target, Numeral) and (a := _NUMBER.fullmatch(one)) and (b := _NUMBER.fullmatch(other)):
        return Decimal(a[1].replace(",", "")) == Decimal(b[1])
    return one == other


def _object_schema(names: Iterable[str]) -> dict[str, Any]:
    children: dict[str, list[str]] = {}
    for name in names:
        head, dot, rest = name.partition(".")
        children.setdefault(head, []).append(dot + rest)
    properties: dict[str, Any] = {}
    for head, rests in children.items():
        nested = [rest[1:] for rest in rests if rest]
        kinds = [_object_schema(nested)] * bool(nested) + [_ANY_VALUE] * ("" in rests)
        properties[head] = kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


TASK = JsonTask
