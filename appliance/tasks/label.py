"""Classification: the reply names one of the manifest's classes."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from appliance.evalsets import cells, vocabulary
from appliance.evalsets.draft import Draft, Drafts, Shaped
from appliance.evalsets.item import Item, normalise
from appliance.ollama.reply import Reply
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.tasks.base import AskJudge, Grade, Task, tokens_of
from appliance.tasks.replies.final import final_mention, sole_claim
from appliance.tasks.replies.phrases import Phrases
from appliance.tasks.replies.text import prose, read, spoken

_FIRST_SENTENCE = re.compile(r"(.{1,300}?)(?:[.!]\s|\n)")


class LabelTask(Task):
    target = "One of a few classes"
    system = "Classify the text. Reply with exactly one of these labels and nothing else: {labels}"
    reply_tokens = 8
    instructions = (
        "Reply with exactly one label, spelled as given.",
        "Choose the most specific label that fits.",
    )
    options = ("classes",)
    closed = True
    may_ask_about_spelling = False

    @classmethod
    def shape(cls, drafts: Drafts) -> Shaped:
        typed = drafts.each(_label)
        spelling, classes = classes_of(drafts, [[label] for label in typed])
        counts = Counter(spelling[label] for label in typed)
        if len(classes) == 1:
            drafts.notices.append(
                "Every row has the same label, so any model that repeats it scores 1."
                + (
                    ""
                    if drafts.settings.classes
                    else " The prompt lists no other: import it with --classes-of SET to add them."
                )
            )
        elif lone := [
            row.number for row, label in zip(drafts.rows, typed, strict=True) if counts[spelling[label]] == 1
        ]:
            drafts.notices.append(
                f"{len(lone)} class(es) have a single row, the first at {drafts.unit} {lone[0]}."
            )
        if any(
            part.strip() in counts
            for name in classes
            if ";" in name or "," in name
            for part in re.split("[;,]", name)
        ):
            drafts.notices.append("Some targets seem to list several labels. If they do, pass --task labels.")
        return Shaped(drafts.each(lambda row: row.item(spelling[_label(row)])), classes=classes)

    @classmethod
    def unlabelled(cls, drafts: Drafts) -> Shaped:
        return super().unlabelled(drafts)._replace(classes=classes_of(drafts, [[]] * len(drafts.rows))[1])

    @classmethod
    def usual_reply(cls, shaped: Shaped) -> int:
        return cls.reply_tokens + max(map(tokens_of, shaped.classes))

    def __init__(self, manifest: Manifest, ask_judge: AskJudge | None = None) -> None:
        super().__init__(manifest)
        self._indexes = {name: index for index, name in enumerate(manifest.classes)}
        self._phrases = Phrases(manifest.classes)
        ratings = [name for name in manifest.classes if name.isdecimal() and len(name) < 4]
        self._scale = f"/{max(ratings, key=int)}" if len(ratings) == len(manifest.classes) > 2 else None

    def schema(self, item: Item) -> dict[str, Any]:
        return {"type": "string", "enum": list(self.manifest.classes)}

    def example(self, target: str, constrained: bool) -> str:
        return json.dumps(target, ensure_ascii=False) if constrained else target

    def opens_with_answer(self, start: str) -> bool:
        """Its first sentence is a label and nothing else, and what follows so far does not take it back."""
        first = _FIRST_SENTENCE.match(start)
        opening = prose(first[1]).text.strip("\"'.") if first else ""
        found = next(self._phrases.mentions(opening), None)
        alone = found is not None and (found.start, found.end) == (0, len(opening))
        return bool(found and alone and found.value is not None and found.value == self._given(spoken(start)))

    def grade(self, item: Item, reply: Reply) -> Grade:
        true, given = self._indexes[item.target], self._given(spoken(reply.text))
        if given is None:
            return self.zero(item)
        return Grade(scores=(float(given == true),), true=(true,), given=(given,))

    def answer(self, item: Item, reply: Reply) -> str | None:
        given = self._given(spoken(reply.text))
        return None if given is None else self.manifest.classes[given]

    def zero(self, item: Item) -> Grade:
        return Grade(scores=(0.0,), answered=False, true=(self._indexes[item.target],))

    def _given(self, text: str) -> int | None:
        if text in self._indexes:
            return self._indexes[text]
        # "4/5" is a rating of 4, not two ratings.
        text = text.replace(self._scale, "") if self._scale else text
        plain = read(text, self.manifest.language, self.manifest.classes)
        found = final_mention(plain, self._phrases.mentions(plain.text), sole_claim)
        return found.value if found and isinstance(found.value, int) else None


def classes_of(drafts: Drafts, typed: Sequence[Sequence[str]]) -> tuple[dict[str, str], tuple[str, ...]]:
    """From each row's labels: every label's standard spelling, and the set's classes."""
    spelling = vocabulary.spellings(label for labels in typed for label in labels)
    declared = {normalise(name): cells.text(name) for name in drafts.settings.classes if name.strip()}
    if declared:
        for row, labels in zip(drafts.rows, typed, strict=True):
            if any(normalise(label) not in declared for label in labels):
                raise drafts.fault(row.number, "the label is not among the given classes. Add or mend it.")
        spelling = {label: declared[normalise(label)] for label in spelling}
    counts = Counter(spelling[label] for labels in typed for label in labels)
    if not (classes := tuple(sorted(declared.values() or counts))):
        raise BadInput(f"{drafts.file} names no class. List them with --classes, or pass --task exact.")
    trusted = bool(declared) or drafts.settings.public
    if objection := vocabulary.objection({name: counts[name] for name in classes}, rare_is_fine=trusted):
        raise BadInput(
            f"The targets in {drafts.file} cannot be classes, which prompts and reports list: they hold "
            f"{objection}. Check --target, or pass --task exact or qa. If they are rare classes, "
            "list them with --classes."
        )
    if merged := len(spelling) - len(counts):
        drafts.notices.append(f"Merged {merged} label spelling(s) that differ only in case or spacing.")
    return spelling, classes


def _label(row: Draft) -> str:
    if isinstance(row.target, list | dict):
        raise cells.CellError(
            "a label is one value, and this is a list or an object. Pass --task labels, qa or json."
        )
    return cells.text(row.target)


TASK = LabelTask
