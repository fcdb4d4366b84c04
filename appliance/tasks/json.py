"""Extraction: the reply is a JSON object, compared with the target field by field."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from appliance.evalsets import cells, vocabulary
from appliance.evalsets.cells import flattened
from appliance.evalsets.draft import Draft, Drafts, Shaped
from appliance.evalsets.item import Item
from appliance.evalsets.schemas import shape_of
from appliance.languages import phrasebook
from appliance.languages.dates import moment
from appliance.languages.numbers import in_english
from appliance.languages.phrasebook import caseless
from appliance.ollama.reply import Reply
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.tasks.base import AskJudge, Grade, Task, with_room
from appliance.tasks.matching import best_pairs
from appliance.tasks.replies import cues
from appliance.tasks.replies.json_text import Numeral, objects, parsed
from appliance.tasks.replies.text import composed, without_thinking

_ANY_VALUE = {"type": ["string", "number", "boolean", "null", "array"]}
_NUMBER = re.compile(r"[$€£¥]?(-?(?:\d{1,3}(?:,\d{3}){1,20}|\d{1,100})(?:\.\d{1,100})?(?:e[-+]?\d{1,3})?)")
_GAP = r"(?>(?:\W|json)*)"
_ALTERNATIVE = re.compile(rf"\s*+,\s*+|{_GAP}(?>(?:{cues.DOUBT}{_GAP})+)", re.IGNORECASE)


WITH_SCHEMA = (
    "Extract the data from the text. Reply with JSON that follows this schema and nothing else, "
    "and use null where the text has no value: {schema}"
)


class JsonTask(Task):
    target = "An object with fields, or a list of them"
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
    options = ("ordered",)
    takes_lists = True

    @classmethod
    def shape(cls, drafts: Drafts) -> Shaped:
        targets = drafts.each(_target)
        fields = Counter(name for target in targets for name in flattened(_as_object(target)))
        inner = Counter(key for target in targets for key in _keys_in_lists(target))
        for names in (fields, inner):
            if objection := vocabulary.objection(
                names, rare_is_fine=drafts.settings.public or len(targets) == 1
            ):
                raise BadInput(
                    f"The targets' keys in {drafts.file} cannot be fields, which prompts and reports list: "
                    f"they hold {objection}. Move the data from the keys into values, or pass --task exact."
                )
        texts = (json.dumps(one, ensure_ascii=False, sort_keys=True) if one != {} else "" for one in targets)
        # Names alone cannot tell a model that a field is a list, or what its members hold.
        nested = any(
            isinstance(leaf, list) for one in targets for leaf in flattened(_as_object(one)).values()
        )
        schema = drafts.settings.attachments.get("schema") or (
            json.dumps(shape_of(targets), ensure_ascii=False) if nested else ""
        )
        return Shaped(
            drafts.each(lambda row: row.item(next(texts))), fields=tuple(sorted(fields)), schema=schema
        )

    @classmethod
    def unlabelled(cls, drafts: Drafts) -> Shaped:
        return super().unlabelled(drafts)._replace(schema=drafts.settings.attachments.get("schema", ""))

    @classmethod
    def instruction(cls, name: str, shaped: Shaped, language: str) -> str:
        if shaped.schema:
            return phrasebook.prompt(language, "schema", WITH_SCHEMA)
        return super().instruction(name, shaped, language) if shaped.fields else ""

    @classmethod
    def usual_reply(cls, shaped: Shaped) -> int:
        return with_room(cls.reply_tokens, shaped)

    def copied(self, item: Item) -> Iterable[str]:
        return [item.target.replace("\\n", " ")]

    def __init__(self, manifest: Manifest, ask_judge: AskJudge | None = None) -> None:
        super().__init__(manifest)
        self._indexes = {name: index for index, name in enumerate(manifest.fields)}

    def schema(self, item: Item) -> dict[str, Any]:
        """Every field of the set: which ones this item has is part of its answer."""
        if stated := self.manifest.attachments.get("schema"):
            return dict(json.loads(stated))
        return _object_schema(self.manifest.fields) if self.manifest.fields else {"type": "object"}

    def grade(self, item: Item, reply: Reply) -> Grade:
        if (answer := self._given(reply.text, as_list=item.target.startswith("["))) is None:
            return self.zero(item)
        target, given = flattened(_as_object(parsed(item.target))), flattened(_as_object(answer))
        right = {name: self._credit(given.get(name), value) for name, value in target.items()}
        invented = any(value not in (None, []) and name not in target for name, value in given.items())
        accuracy = sum(right.values()) / len(right) if right else float(not invented)
        return Grade(
            scores=(accuracy, float(accuracy == 1 and not invented)),
            fields=tuple((self._indexes[name], ok) for name, ok in right.items() if name in self._indexes),
        )

    def answer(self, item: Item, reply: Reply) -> str | None:
        given = self._given(reply.text, as_list=self.schema(item).get("type") == "array")
        return None if given is None else json.dumps(given, ensure_ascii=False)

    def zero(self, item: Item) -> Grade:
        names = flattened(_as_object(json.loads(item.target or "{}")))
        fields = tuple((self._indexes[name], False) for name in names if name in self._indexes)
        return Grade(scores=(0.0, 0.0), answered=False, fields=fields)

    def _given(self, reply: str, as_list: bool) -> dict[str, Any] | list[Any] | None:
        # A whole document comes first, since its strings may hold what looks like a thinking tag.
        whole = parsed(reply)
        text = without_thinking(reply)
        if as_list:
            inner = list(whole.values()) if isinstance(whole, dict) else [whole]
            found = [*inner[: len(inner) == 1], parsed(text[text.find("[") : text.rfind("]") + 1])]
            return next((one for one in found if isinstance(one, list)), None)
        if isinstance(whole, dict):
            return whole
        spans = list(objects(text))
        spans = [span for span in spans if not self._indexes.keys().isdisjoint(flattened(span[2]))] or spans
        if len(spans) > 1:
            (_, end, earlier), (start, _, last) = spans[-2:]
            if earlier != last and _ALTERNATIVE.fullmatch(text, end, start):
                return None
        return spans[-1][2] if spans else None

    def _credit(self, given: Any, target: Any) -> float:
        """A list earns the share of its members that are right, and an object in it that of its fields."""
        if isinstance(target, list):
            members = [] if given is None else given
            if not isinstance(members, list) or not (members and target):
                return members == target
            if self.manifest.ordered_lists:
                earned = list(map(self._credit, members, target))
            else:
                earned = best_pairs(target, members[: 2 * len(target) + 10], lambda a, b: self._credit(b, a))
            return sum(earned) / max(len(members), len(target))
        if isinstance(target, dict):
            if not isinstance(given, dict):
                return False
            names = [name for name in target | given if name in target or given[name] is not None]
            return (
                sum(self._credit(given.get(n), target.get(n)) for n in names) / len(names) if names else True
            )
        if target is None or given is None or isinstance(given, list | dict):
            return target is None and given in (None, [])
        return self._same(given, target)

    def _same(self, given: Any, target: Any) -> bool:
        one, other = (" ".join(caseless(composed(str(value))).split()) for value in (given, target))
        language = self.manifest.language
        if one == other:
            return True
        if isinstance(target, Numeral):
            figures = one if isinstance(given, Numeral) else in_english(one.strip("€ "), language)
            a, b = _NUMBER.fullmatch(figures), _NUMBER.fullmatch(other)
            return bool(a and b and Decimal(a[1].replace(",", "")) == Decimal(b[1]))
        day = moment(other, language)
        return day is not None and moment(one, language) == day


def _target(row: Draft) -> dict[str, Any] | list[Any]:
    target = cells.structured(row.target)
    if not isinstance(target, dict | list):
        raise cells.CellError('the target is not a JSON object. Write it as {"field": "value"}.')
    return target


def _as_object(value: Any) -> dict[str, Any]:
    """A target that is a list has the one field `items`."""
    return {"items": value} if isinstance(value, list) else value


def _keys_in_lists(value: Any, listed: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value if listed else ()
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _keys_in_lists(inner, listed or isinstance(value, list))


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
