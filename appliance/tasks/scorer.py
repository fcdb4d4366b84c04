"""A user's own scorer grades each reply, in the sandbox. Only numbers come out of it."""

import json
import re
from contextlib import closing
from typing import Any

from appliance.evalsets import cells
from appliance.evalsets.draft import Draft, Drafts, Shaped
from appliance.evalsets.item import Item
from appliance.languages import phrasebook
from appliance.ollama.reply import Reply
from appliance.sandbox.box import require_sandbox
from appliance.sandbox.scorer import Scorer
from appliance.schema.errors import BadInput
from appliance.schema.failure import Failed, Failure
from appliance.schema.manifest import Manifest
from appliance.tasks.base import AskJudge, Grade, Task
from appliance.tasks.json import WITH_SCHEMA
from appliance.tasks.replies.text import without_thinking

_ONE = "score"
_MOST_METRICS = 20
_TRIED = 3


class ScorerTask(Task):
    metrics = ()
    reply_tokens = 512
    takes_lists = True
    empty_is_an_answer = True
    needs_sandbox = True

    @classmethod
    def shape(cls, drafts: Drafts) -> Shaped:
        items = drafts.each(_item)
        schema = drafts.settings.attachments.get("schema", "")
        return Shaped(items, metrics=_metrics(drafts, items[:_TRIED]), schema=schema)

    @classmethod
    def instruction(cls, name: str, shaped: Shaped, language: str) -> str:
        return phrasebook.prompt(language, "schema", WITH_SCHEMA) if shaped.schema else ""

    @classmethod
    def constrainable(cls) -> bool:
        """Only with a schema of the user's."""
        return False

    def __init__(self, manifest: Manifest, ask_judge: AskJudge | None = None) -> None:
        super().__init__(manifest)
        self._scorer = Scorer(manifest.attachments["scorer"])

    def schema(self, item: Item) -> dict[str, Any] | None:
        stated = self.manifest.attachments.get("schema")
        return json.loads(stated) if stated else None

    def grade(self, item: Item, reply: Reply) -> Grade:
        """Raises `Failed` where the scorer does, since a zero would count its fault against the model."""
        scores = _named(self._scorer.score(without_thinking(reply.said).strip(), **json.loads(item.extra)))
        if scores.keys() != set(self.manifest.metrics):
            raise Failed(Failure.BAD_SCORE)
        return Grade(scores=tuple(scores[metric] for metric in self.manifest.metrics))

    def close(self) -> None:
        self._scorer.close()


def _item(row: Draft) -> Item:
    extra = json.dumps({"target": row.target, "row": row.whole}, ensure_ascii=False)
    return row.item(cells.text(row.target), extra=extra)


def _named(scores: float | dict[str, float]) -> dict[str, float]:
    return scores if isinstance(scores, dict) else {_ONE: scores}


def _metrics(drafts: Drafts, items: list[Item]) -> tuple[str, ...]:
    """The names of its scores, found by trying it. They are stored in clear, so no row may supply one."""
    source = drafts.settings.attachments["scorer"]
    require_sandbox()
    with closing(Scorer(source)) as scorer:
        try:
            scorer.load()
        except Failed as error:
            raise BadInput(f"The scorer does not load{_line(error)}: {error.failure.advice}.") from None
        for item, reply in [(one, reply) for one in items for reply in (one.target, "", "{}")]:
            try:
                names = tuple(_named(scorer.score(reply, **json.loads(item.extra))))
            except Failed as error:
                failed = error
                continue
            written = all(re.fullmatch(r"[\w -]{1,40}", name) and name in source for name in names)
            if not (written and 0 < len(names) <= _MOST_METRICS):
                raise BadInput(
                    f"A scorer returns 1 to {_MOST_METRICS} scores, whose short names stand in its source. "
                    "Write them out there."
                )
            return names
    drafts.notices.append(
        f"The scorer fails on the first rows{_line(failed)}, and a run will fail if it does."
    )
    return (_ONE,)


def _line(error: Failed) -> str:
    return f" (line {error.place.partition(':')[2]})" if error.place else ""


TASK = ScorerTask
