"""Open answers, which a judge checks against each criterion of a rubric, with a reference or without."""

import json

from appliance.evalsets import cells
from appliance.evalsets.draft import Drafts, Shaped
from appliance.evalsets.item import Item
from appliance.tasks import judging
from appliance.tasks.judge import JudgeTask


class RubricTask(JudgeTask):
    metrics = ()
    system = ""
    empty_is_an_answer = True

    @classmethod
    def shape(cls, drafts: Drafts) -> Shaped:
        criteria = json.loads(drafts.settings.attachments["rubric"])
        return Shaped(
            drafts.each(lambda row: row.item(cells.text(row.target))), metrics=("rubric", *criteria)
        )

    def rulings(self, item: Item, response: str) -> tuple[float, ...]:
        """The share that are met, and then each. A criterion has its own request, so none sways another."""
        criteria = json.loads(self.manifest.attachments["rubric"]).items()
        met = [float(judging.meets(self.ask, item, response, f"{name}: {asks}")) for name, asks in criteria]
        return (sum(met) / len(met), *met)


TASK = RubricTask
