"""A corpus with no targets. It is retrieved from, and never graded."""

from appliance.evalsets.item import Item
from appliance.ollama.reply import Reply
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.tasks.base import AskJudge, Grade, Task


class Documents(Task):
    metrics = ()

    def __init__(self, manifest: Manifest, ask_judge: AskJudge | None = None) -> None:
        raise BadInput(f"{manifest.ref} holds documents with no targets. Use it under `retrieval`.")

    def grade(self, item: Item, reply: Reply) -> Grade:
        return self.zero(item)


TASK = Documents
