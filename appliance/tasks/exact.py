"""Short answers that must equal the target, apart from case, spacing, markup and end punctuation."""

import re
from collections.abc import Iterable
from typing import Any

from appliance.evalsets.draft import Shaped
from appliance.evalsets.item import Item
from appliance.languages.dates import moment
from appliance.languages.phrasebook import caseless
from appliance.ollama.reply import Reply
from appliance.tasks.base import STEP_BY_STEP, Grade, Task, with_room
from appliance.tasks.replies.short_answer import complement, declines, readings, shortest
from appliance.tasks.replies.text import prose, read, spoken


class ExactTask(Task):
    target = "Short text"
    metrics = ("exact_match",)
    system = "Reply with the answer alone, and no explanation."
    reply_tokens = 64
    instructions = (STEP_BY_STEP,)

    @classmethod
    def usual_reply(cls, shaped: Shaped) -> int:
        return with_room(cls.reply_tokens, shaped)

    def copied(self, item: Item) -> Iterable[str]:
        return [item.target.replace("\\n", " ")]

    def schema(self, item: Item) -> dict[str, Any]:
        return {"type": "string"}

    def grade(self, item: Item, reply: Reply) -> Grade:
        text = spoken(reply.text)
        if item.target.strip() in (text, reply.text.strip()) and text:
            return Grade(scores=(1.0,))
        plain = read(text, self.manifest.language, (item.target,))
        found = readings(plain)
        if not any(map(str.strip, found)) or declines(found, [item.target]):
            return self.zero(item)
        complements = list(map(complement, found)) if complement(found[-1]) else []
        forms = {_form(reading) for reading in (plain.text, *found, *complements)}
        right = _form(prose(item.target).text) in forms - {""}
        if not right and (day := moment(item.target, self.manifest.language)):
            right = any(moment(form, self.manifest.language) == day for form in (text, *found, *complements))
        return Grade(scores=(float(right),))

    def answer(self, item: Item, reply: Reply) -> str | None:
        return shortest(read(spoken(reply.text), self.manifest.language))


def _form(text: str) -> str:
    text = " ".join(caseless(text).split()).lstrip("\"'").rstrip(".\"'")
    text = re.sub(r"(?<=[^\W\d])!\Z", "", text)
    if re.fullmatch(r"-?[1-9]\d{0,2}(?>(?:,\d{3})+)(?:\.\d++)?", text):
        return text.replace(",", "")
    return re.sub(r" (?=\W)|(?<=\W) ", "", text)


TASK = ExactTask
