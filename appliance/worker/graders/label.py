"""Classification: the reply names one of the manifest's classes."""

import re
from typing import Any

from appliance.evalsets.item import Item
from appliance.ollama.reply import Reply
from appliance.schema.manifest import Manifest
from appliance.worker.graders.answers import prose, spoken
from appliance.worker.graders.base import Grade, Grader
from appliance.worker.graders.final import final_mention, sole_claim
from appliance.worker.graders.phrases import Phrases

_FIRST_SENTENCE = re.compile(r"(.{1,300}?)(?:[.!]\s|\n)")


class LabelGrader(Grader):
    def __init__(self, manifest: Manifest) -> None:
        super().__init__(manifest)
        self._indexes = {name: index for index, name in enumerate(manifest.classes)}
        self._phrases = Phrases(manifest.classes)
        ratings = [name for name in manifest.classes if name.isdecimal() and len(name) < 4]
        self._scale = f"/{max(ratings, key=int)}" if len(ratings) == len(manifest.classes) > 2 else None

    def schema(self, item: Item) -> dict[str, Any]:
        return {"type": "string", "enum": list(self.manifest.classes)}

    def opens_with_answer(self, start: str) -> bool:
        """Its first sentence is a label and nothing else, and what follows so far does not take it back."""
        first = _FIRST_SENTENCE.match(start)
        opening = prose(first[1]).text.strip("\"'.") if first else ""
        found = next(self._phrases.mentions(opening), None)
        alone = found is not None and (found.start, found.end) == (0, len(opening))
        return bool(found and alone and found.value is not None and found.value == self._given(spoken(start)))

    def grade(self, item: Item, reply: Reply) -> Grade:
        true, given = self._indexes[item.target], self._given(spoken(reply.text))
        return Grade(scores=(float(given == true),), answered=given is not None, classes=(true, given))

    def zero(self, item: Item) -> Grade:
        return Grade(scores=(0.0,), answered=False, classes=(self._indexes[item.target], None))

    def _given(self, text: str) -> int | None:
        if text in self._indexes:
            return self._indexes[text]
        # "4/5" is a rating of 4, not two ratings.
        plain = prose(text.replace(self._scale, "") if self._scale else text)
        found = final_mention(plain, self._phrases.mentions(plain.text), sole_claim)
        return found.value if found and isinstance(found.value, int) else None
