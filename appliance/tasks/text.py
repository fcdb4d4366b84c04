"""Free text, scored by how much of its wording it shares with a reference. It needs no judge."""

from collections import Counter

from appliance.evalsets.item import Item
from appliance.languages.phrasebook import caseless
from appliance.ollama.reply import Reply
from appliance.tasks.base import Grade, Task
from appliance.tasks.replies.text import READ_AT_EACH_END, composed, shortened, without_thinking

_LONGEST_RUN = 6


class TextTask(Task):
    target = "Free text"
    metrics = ("similarity",)
    reply_tokens = 512
    instructions = ("Be accurate and complete.", "Keep the reply short.")

    def grade(self, item: Item, reply: Reply) -> Grade:
        said = self.answer(item, reply)
        return Grade(scores=(similarity(said, item.target),)) if said else self.zero(item)

    def answer(self, item: Item, reply: Reply) -> str | None:
        return without_thinking(reply.said).strip() or None


def similarity(one: str, other: str) -> float:
    """chrF (Popović 2015) with precision and recall weighed alike. It works without words, in any script."""
    texts = ["".join(caseless(composed(shortened(text, READ_AT_EACH_END))).split()) for text in (one, other)]
    scores = []
    for length in range(1, min(_LONGEST_RUN, max(map(len, texts))) + 1):
        ours, theirs = (
            Counter(text[at : at + length] for at in range(len(text) - length + 1)) for text in texts
        )
        scores.append(2 * (ours & theirs).total() / (ours.total() + theirs.total()))
    return sum(scores) / len(scores) if scores else 1.0


TASK = TextTask
