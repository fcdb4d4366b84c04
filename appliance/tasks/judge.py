"""Open answers, graded against a reference by another model."""

from appliance.evalsets.item import Item
from appliance.ollama.reply import Reply
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.tasks import judging
from appliance.tasks.base import AskJudge, Grade, Task


class JudgeTask(Task):
    target = "A reference answer for a judge model"
    metrics: tuple[str, ...] = ("judged_correct",)
    system = "Answer accurately and concisely."
    reply_tokens = 512
    instructions = ("Be accurate and complete, and state nothing that you are unsure of.",)
    needs_judge = True

    def __init__(self, manifest: Manifest, ask_judge: AskJudge | None = None) -> None:
        super().__init__(manifest)
        self._ask = ask_judge

    @property
    def ask(self) -> AskJudge:
        if self._ask is None:
            raise BadInput(
                f"{self.manifest.ref} is graded by a model, and none is named. Set `judge` in the spec."
            )
        return self._ask

    def grade(self, item: Item, reply: Reply) -> Grade:
        """Raises `JudgeFailed` where the judge's own reply is faulted or unusable."""
        response = judging.response(reply.said)
        return Grade(scores=self.rulings(item, response)) if response else self.zero(item)

    def rulings(self, item: Item, response: str) -> tuple[float, ...]:
        """One per metric."""
        return (float(judging.is_correct(self.ask, item, response)),)


TASK = JudgeTask
