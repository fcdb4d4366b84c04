"""An item's messages. The experiment template makes those of one text. Columns and turns go around them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from appliance.evalsets.chats import Turn, last_question
from appliance.evalsets.item import Item
from appliance.ollama.wire import Messages
from appliance.schema import placeholders
from appliance.schema.candidate import Prompt
from appliance.schema.manifest import Manifest
from appliance.tasks.base import Task
from appliance.worker.template import experiment

_BRACE = "\ufdd0"
"""Stands for a cell's opening brace while the template is filled. Unicode keeps it free for such uses."""


@dataclass(frozen=True, slots=True, repr=False)
class Asked:
    """All that one answer is asked for with, less the model's settings."""

    fields: dict[str, Any]
    """The experiment template's `request`."""
    schema: dict[str, Any] | None
    tools: list[dict[str, Any]]
    own_system: bool
    """Whether its system text takes the place of the model's own."""
    before: list[Turn]
    after: list[Turn]
    """With `before`, the turns around the user's last."""

    def messages(self, built: Messages | None = None) -> Messages:
        """`built` is what a patched template has made of `fields`."""
        made = experiment.build_messages(self.fields) if built is None else built
        *start, last = ({**one, "content": one["content"].replace(_BRACE, "{")} for one in made)
        return [*start, *self.before, last, *self.after]


def asked(
    prompt: Prompt, task: Task, item: Item, constrained: bool, fixed: Sequence[Item], similar: Sequence[Item]
) -> Asked:
    manifest, schema = task.manifest, task.schema(item) if constrained else None
    texts = prompt.texts(manifest)
    system, before, after = _turns(item)
    examples = [*fixed, *(row for row in reversed(similar) if row.target)]
    pairs = [(row, task.example(row.target, schema is not None)) for row in examples]
    # The template fills in one text, so an example with more is written out here.
    if any(row.chat for row in examples) or _names_columns(texts["template"], manifest):
        before, pairs = [*(turn for pair in pairs for turn in _example(texts, manifest, *pair)), *before], []
    values = _values(manifest, item, task.question(item), texts["template"])
    own = [system.replace("{", _BRACE)] * (prompt.system is None)
    fields = texts | {
        "system": "\n\n".join(filter(None, (*own, placeholders.filled(texts["system"], values)))),
        "template": placeholders.filled(texts["template"], values),
        "input": task.question(item),
        "columns": json.loads(item.columns or "{}"),
        "examples": [(row.input, answer) for row, answer in pairs],
        "passages": [row.input for row in similar if not row.target],
    }
    tools = json.loads(item.tools or manifest.attachments.get("tools", "[]"))
    return Asked(fields, schema, tools, bool(system) or prompt.system is not None, before, after)


def without_item(texts: dict[str, Any], manifest: Manifest) -> dict[str, Any]:
    """`Prompt.texts`, with all filled in that is the same for every item."""
    values = {"schema": manifest.attachments["schema"]} if "schema" in manifest.attachments else {}
    return texts | {part: placeholders.filled(texts[part], values) for part in ("system", "template")}


def _turns(item: Item) -> tuple[str, list[Turn], list[Turn]]:
    """A chat's own system text, and its turns before and after the user's last."""
    if not item.chat:
        return "", [], []
    turns = json.loads(item.chat)
    system, at = turns[0]["role"] == "system", last_question(turns)
    return turns[0]["content"] if system else "", turns[system:at], turns[at + 1 :]


def _names_columns(template: str, manifest: Manifest) -> bool:
    return bool(_named(template, _columns(manifest)))


def _columns(manifest: Manifest) -> tuple[str, ...]:
    """A set's only column does not take a name of ours from us."""
    return tuple(name for name in manifest.columns if manifest.columns[1:] or name not in placeholders.OURS)


def _named(template: str, columns: Sequence[str]) -> list[str]:
    by_name = {placeholders.folded(column): column for column in columns}
    return [
        by_name[name] for name in map(placeholders.folded, placeholders.named(template)) if name in by_name
    ]


def _values(manifest: Manifest, item: Item, question: str, template: str) -> dict[str, str]:
    cells = json.loads(item.columns) if item.columns else dict.fromkeys(_columns(manifest), item.input)
    # What a task adds to the input, such as the options, follows the last column.
    if (named := _named(template, list(cells))) and ("{input}" not in template or "input" in cells):
        cells[named[-1]] += question.removeprefix(item.input)
    values = {"schema": manifest.attachments["schema"]} if "schema" in manifest.attachments else {}
    return {name: value.replace("{", _BRACE) for name, value in (values | cells).items()}


def _example(texts: dict[str, Any], manifest: Manifest, row: Item, answer: str) -> list[Turn]:
    """Under the template if it has the template's columns, and else as it is."""
    _, before, after = _turns(row)
    template, own = (
        texts["template"],
        list(json.loads(row.columns)) if row.columns else _columns(manifest)[:1],
    )
    if len(_named(template, own)) < len(_named(template, _columns(manifest))):
        template = "{input}"
    template = placeholders.filled(template, _values(manifest, row, row.input, template))
    text = experiment.fill(
        template, {"input": row.input, "labels": ", ".join(texts["labels"]), "context": ""}
    )
    question = {"role": "user", "content": text.replace(_BRACE, "{")}
    return [*before, question, *after, {"role": "assistant", "content": answer}]
