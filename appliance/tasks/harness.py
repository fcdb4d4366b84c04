"""lm-eval's tasks: generated replies by lm-eval's own scoring, multiple choice by the likeliest letter."""

import json
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from appliance.evalsets.harness.letters import LETTERS, Question
from appliance.evalsets.item import Item
from appliance.ollama.reply import Reply
from appliance.schema.errors import ApplianceError, BadInput
from appliance.schema.manifest import Manifest
from appliance.tasks.base import (
    AskJudge,
    Grade,
    Span,
    Task,
    lines_of_prose,
)
from appliance.tasks.choice import chosen_letter
from appliance.tasks.replies.letter import likeliest_letter
from appliance.tasks.replies.options import options
from appliance.tasks.replies.text import without_thinking

if TYPE_CHECKING:
    from appliance.evalsets.harness.task import Scored
    from appliance.evalsets.harness.task import Task as Scorer

_MOST_ALTERNATIVES = 20
_LETTER_TOKENS = 8
"""Enough for "The correct answer is: **B"."""
_NOTHING_FOUND = ("", "[invalid]")

# lm-eval's tasks are slow to open and not written for threads, so a process keeps them behind one lock.
_lock = threading.Lock()
_scorers: dict[tuple[str, bool], "Scorer"] = {}


class HarnessTask(Task):
    metrics = ()

    @classmethod
    def constrainable(cls) -> bool:
        """Only some of these tasks have a schema."""
        return False

    def copied(self, item: Item) -> Iterable[str]:
        return [item.target.replace("\\n", " "), *self._stop]

    def prose_lines(self, text: str) -> Iterable[Span]:
        """The examples before the question stay as they are."""
        shots = self.manifest.harness and self.manifest.harness.num_fewshot
        return lines_of_prose(text, max(0, text.rfind("\n\n")) if shots else 0, len(text))

    def __init__(self, manifest: Manifest, ask_judge: AskJudge | None = None) -> None:
        super().__init__(manifest)
        if manifest.harness is None:
            raise BadInput(f"{manifest.ref} names no lm-eval task. Make it with `appliance evalset pull`.")
        self._stop = manifest.harness.stop
        self.by_letter = manifest.harness.method == "letter"
        if self.by_letter:
            self.alternatives, self.max_tokens = _MOST_ALTERNATIVES, _LETTER_TOKENS

    def question(self, item: Item) -> str:
        if not self.by_letter:
            return item.input
        return str(Question(item.input, item.choices, json.loads(item.extra)["cue"]))

    def schema(self, item: Item) -> dict[str, Any] | None:
        return {"type": "string", "enum": list(_letters(item))} if self.by_letter else None

    def grade(self, item: Item, reply: Reply) -> Grade:
        return self._grade_letter(item, reply) if self.by_letter else self._grade_text(item, reply.text)

    def _grade_letter(self, item: Item, reply: Reply) -> Grade:
        letters = _letters(item)
        texts = options(item) if len(options(item)) == len(letters) else tuple(letters)
        given = likeliest_letter(reply, letters, chosen_letter(reply.text, texts))
        return Grade(scores=(float(given == item.target),)) if given else self.zero(item)

    def _grade_text(self, item: Item, reply: str) -> Grade:
        from appliance.evalsets.harness.metrics import unit_score
        from appliance.evalsets.harness.task import metric_name

        text = without_thinking(reply)
        # The blank line after a trace would otherwise be the first stop string of many tasks.
        text = text if text == reply else text.lstrip()
        for stop in self._stop:
            text = text.partition(stop)[0]
        results = _scored(json.loads(item.extra), text)
        if not results:
            return self.zero(item)
        values = {
            metric_name(metric, scored.filter, len(results)): value
            for scored in results
            for metric, value in scored.metrics.items()
        }
        scores = []
        for metric in self.manifest.metrics:
            if (score := unit_score(values.get(metric))) is None:
                raise ApplianceError(f"lm-eval gives an item of {self.manifest.ref} no {metric} from 0 to 1.")
            scores.append(score)
        found = text.strip() and any(str(scored.answer) not in _NOTHING_FOUND for scored in results)
        return Grade(scores=tuple(scores), answered=bool(found or any(scores)))


def _letters(item: Item) -> str:
    return LETTERS[: json.loads(item.extra)["options"]]


def _scored(extra: dict[str, Any], text: str) -> list["Scored"]:
    """Empty where the task's code cannot make sense of the text."""
    from appliance.evalsets.harness import support
    from appliance.evalsets.harness.definitions import definition_at
    from appliance.evalsets.harness.task import open_scorer

    key = place, several_targets = extra["definition"], extra["several_targets"]
    with _lock:
        if key not in _scorers:
            definition = definition_at(place)
            support.check(definition)
            _scorers[key] = open_scorer(definition, extra["document"], several_targets)
        try:
            return next(_scorers[key].scored([extra["document"]], [text]))
        except (
            ValueError,
            IndexError,
            ArithmeticError,
            AssertionError,
            AttributeError,
            TypeError,
            RecursionError,
        ):
            # A missing package or file is the system's failure, so that is left to end the job.
            return []


TASK = HarnessTask
