"""Tagging: the reply names any number of the manifest's classes, in any order."""

import json
import re
from typing import Any

from appliance.evalsets import cells
from appliance.evalsets.draft import Draft, Drafts, Shaped
from appliance.evalsets.item import Item, normalise
from appliance.ollama.reply import Reply
from appliance.schema.manifest import Manifest
from appliance.tasks.base import AskJudge, Grade, Task, with_room
from appliance.tasks.label import classes_of
from appliance.tasks.replies import cues
from appliance.tasks.replies.final import claimed, outside_reasons
from appliance.tasks.replies.json_text import parsed
from appliance.tasks.replies.phrases import Phrases
from appliance.tasks.replies.text import read, spoken

_SEPARATORS = (";", "|", "\n", ",")
_MOST_GIVEN = 32
"""Under a schema. Without a bound, a small model repeats one label until it is cut."""
_LIST = re.compile(r"""\[\s*+(?:(?:"[^"\n]{0,200}"|'[^'\n]{0,200}')\s*+,?\s*+){0,200}\]""")
_NONE = re.compile(r"\b(?:none|no (?:\w+ )?(?:labels?|tags?|intents?|categor(?:y|ies))|n/a)\b", re.IGNORECASE)
_WORDS_IN_A_LABEL = 3


class LabelsTask(Task):
    target = "Any number of classes, as a list or in one cell"
    metrics = ("f1", "exact_match")
    system = (
        "Name every one of these labels that applies to the text: {labels}. "
        "Reply with a JSON list and nothing else, and with [] if none applies."
    )
    reply_tokens = 64
    instructions = ("Go through the labels one by one.", "Leave out a label that only nearly fits.")
    options = ("classes",)
    empty_is_an_answer = True
    takes_lists = True
    closed = True
    may_ask_about_spelling = False

    @classmethod
    def shape(cls, drafts: Drafts) -> Shaped:
        texts = [row.target for row in drafts.rows if isinstance(cells.structured(row.target), str)]
        mark = next((mark for mark in _SEPARATORS if any(mark in text for text in texts)), _SEPARATORS[0])
        typed = drafts.each(lambda row: _labels(row, mark))
        spelling, classes = classes_of(drafts, typed)
        targets = (_written({spelling[label] for label in labels}) for labels in typed)
        return Shaped(drafts.each(lambda row: row.item(next(targets))), classes=classes)

    @classmethod
    def unlabelled(cls, drafts: Drafts) -> Shaped:
        return super().unlabelled(drafts)._replace(classes=classes_of(drafts, [[]] * len(drafts.rows))[1])

    @classmethod
    def usual_reply(cls, shaped: Shaped) -> int:
        return with_room(cls.reply_tokens, shaped)

    def __init__(self, manifest: Manifest, ask_judge: AskJudge | None = None) -> None:
        super().__init__(manifest)
        self._indexes = {name: index for index, name in enumerate(manifest.classes)}
        self._phrases = Phrases(manifest.classes)

    def schema(self, item: Item) -> dict[str, Any]:
        one = {"type": "string", "enum": list(self.manifest.classes)}
        return {"type": "array", "items": one, "maxItems": min(len(self._indexes), _MOST_GIVEN)}

    def example(self, target: str, constrained: bool) -> str:
        listed = cells.structured(target)
        return _written(set(map(str, listed if isinstance(listed, list) else re.split(r" *[;|] *", target))))

    def grade(self, item: Item, reply: Reply) -> Grade:
        if (found := self._given(reply.text)) is None:
            return self.zero(item)
        true, (given, invented) = self._true(item), found
        named = len(true) + len(given) + invented
        f1 = 2 * len(given.intersection(true)) / named if named else 1.0
        return Grade(scores=(f1, float(f1 == 1)), true=true, given=tuple(sorted(given)))

    def answer(self, item: Item, reply: Reply) -> str | None:
        found = self._given(reply.text)
        return found and _written({self.manifest.classes[index] for index in found[0]})

    def zero(self, item: Item) -> Grade:
        return Grade(scores=(0.0, 0.0), answered=False, true=self._true(item))

    def _true(self, item: Item) -> tuple[int, ...]:
        return tuple(self._indexes[name] for name in json.loads(item.target))

    def _given(self, reply: str) -> tuple[set[int], int] | None:
        """The classes that it names, and how many labels it made up. None where it gives no answer."""
        text = spoken(reply)
        if lists := _LIST.findall(text):
            return self._listed(
                [one or other for one, other in re.findall(r'"([^"]*)"|\'([^\']*)\'', lists[-1])]
            )
        if isinstance(whole := parsed(text), list):
            return self._listed(list(map(str, whole)))
        plain = read(text, self.manifest.language, self.manifest.classes).text
        start = max(cues.announcements(plain), default=0)
        named = outside_reasons(plain, claimed(plain, list(self._phrases.mentions(plain))))
        named = [mention for mention in named if mention.start >= start] or named
        given = {mention.value for mention in named if isinstance(mention.value, int)}
        if not given:
            return (given, 0) if _NONE.search(plain) and not cues.REFUSAL.search(plain) else None
        parts = re.split(r"[;,|\n]", plain[start:].strip("[]. "))
        bare = all(
            len(part.split()) <= _WORDS_IN_A_LABEL and not cues.UNCOMMITTED.search(part) for part in parts
        )
        return given, self._listed(parts)[1] if bare else 0

    def _listed(self, labels: list[str]) -> tuple[set[int], int]:
        given, invented = set(), set()
        for label in filter(str.strip, labels):
            found = [self._indexes[label]] if label in self._indexes else self._classes_in(label)
            given.update(found)
            if not found and not _NONE.fullmatch(label.strip()):
                invented.add(normalise(label))
        return given, len(invented)

    def _classes_in(self, label: str) -> list[int]:
        """Those that make it up. `card_lost` is not `card`."""
        text = read(label, self.manifest.language, self.manifest.classes).text
        found = list(self._phrases.mentions(text))
        rest = "".join(
            letter for at, letter in enumerate(text) if not any(m.start <= at < m.end for m in found)
        )
        whole = not re.search(r"[^\W_]", re.sub(r"\band\b|^\w+:", "", rest))
        return [mention.value for mention in found if whole and isinstance(mention.value, int)]


def _labels(row: Draft, separator: str) -> list[str]:
    held = cells.structured(row.target)
    if isinstance(held, dict) or (
        isinstance(held, list) and any(isinstance(one, list | dict) for one in held)
    ):
        raise cells.CellError('the target is no list of labels. Write ["one", "two"], or one; two.')
    labels = held if isinstance(held, list) else cells.text(held).split(separator)
    return list(filter(None, map(cells.text, labels)))


def _written(labels: set[str]) -> str:
    return json.dumps(sorted(labels), ensure_ascii=False)


TASK = LabelsTask
