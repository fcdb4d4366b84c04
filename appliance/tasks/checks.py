"""Each target is a check on the whole reply, as in the `__expected` column of promptfoo's CSV files."""

import re

import regex

from appliance.evalsets import cells
from appliance.evalsets.draft import Draft, Drafts, Shaped
from appliance.evalsets.item import Item
from appliance.languages.phrasebook import caseless
from appliance.ollama.reply import Reply
from appliance.tasks.base import Grade, Task
from appliance.tasks.replies.text import without_thinking

_KNOWN = ("equals", "contains", "icontains", "regex")
# Any other text before a colon is part of a plain answer, and may be confidential.
_CHECK = re.compile(
    r"((?:not-)?(?:equals|i?contains(?:-[a-z]+)?|regex|starts-with|is-[a-z-]+|similar|javascript|python|fn|eval"
    r"|file|grade|webhook|(?:llm|model|context|answer|search|trace)-[a-z-]+|factuality|g-eval|select-best"
    r"|classifier|moderation|levenshtein|rouge-n|bleu|gleu|meteor|perplexity(?:-score)?|latency|cost|word-count"
    r"|finish-reason))(?:\([\d.]+\))?(?::(.*)|(?<=\))|(?<=json)|(?<=-xml)|(?<=-sql)|(?<=html)|(?<=refusal))",
    re.DOTALL,
)
_PATTERN_SECONDS = 2


class ChecksTask(Task):
    target = "A check: equals, contains, icontains or regex"

    @classmethod
    def shape(cls, drafts: Drafts) -> Shaped:
        return Shaped(drafts.each(_item))

    def grade(self, item: Item, reply: Reply) -> Grade:
        if not (text := without_thinking(reply.said).strip()):
            return self.zero(item)
        kind, _, value = item.target.partition(":")
        if kind == "regex":
            try:
                return Grade(scores=(float(bool(regex.search(value, text, timeout=_PATTERN_SECONDS))),))
            except TimeoutError:
                return self.zero(item)
        if kind == "icontains":
            text, value = caseless(text), caseless(value)
        return Grade(scores=(float(text == value if kind == "equals" else value in text),))


def is_check(target: str) -> bool:
    return _CHECK.fullmatch(target) is not None


def _item(row: Draft) -> Item:
    target = cells.text(row.target)
    found = _CHECK.fullmatch(target)
    kind, value = (found[1], (found[2] or "").strip()) if found else ("equals", target)
    if kind not in _KNOWN:
        raise cells.CellError(f"the check {kind} is not known. Use {', '.join(_KNOWN)}, or pass --scorer.")
    if not value:
        raise cells.CellError(f"the check {kind} has no text. Write it as {kind}:TEXT.")
    try:
        regex.compile(value if kind == "regex" else "")
    except (regex.error, RecursionError):
        raise cells.CellError("the regex check is no valid pattern. Mend it.") from None
    return row.item(f"{kind}:{value}")


TASK = ChecksTask
