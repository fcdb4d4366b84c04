"""The search's way to the world, for a real run."""

from appliance.runs.execute.asking import Asker
from appliance.runs.execute.journal import Journal
from appliance.runs.execute.measuring import Measurer
from appliance.runs.execute.rewriter import request, rewritten
from appliance.schema.candidate import Candidate, Prompt
from appliance.schema.run import Run
from appliance.schema.tree import Stage
from appliance.store.store import Store

_GENERIC = "Answer the user's message correctly, and end with the final answer."


class RunLab:
    def __init__(self, store: Store, run: Run, measurer: Measurer, journal: Journal) -> None:
        self._run, self._journal, self._asker = run, journal, Asker(store, run, journal)
        self.measure = measurer.measure
        self.seconds_left = journal.seconds_left

    def enter(self, stage: Stage, nodes: int) -> None:
        self._journal.enter(stage)

    def rewrite(self, candidate: Candidate, attempt: int) -> Prompt | None:
        plan, prompt = self._run.plan, candidate.prompt
        assert plan.space
        if plan.space.rewriter is None:
            return None
        if candidate.model.system is not None:
            part, text = "instruction", prompt.instruction
        elif prompt.system is not None:
            part, text = "system", prompt.system
        elif (
            len(tasks := {prompt.task or manifest.prompt.system for manifest in plan.evalsets.values()}) == 1
        ):
            part, text = "task", min(tasks)
        else:
            # Bundles with different instructions have no one text to rewrite, so they share an addition.
            part, text = "instruction", prompt.instruction
        text = text or _GENERIC
        failed = "A rewrite failed ({}), so a rule edits the prompt instead."
        new = rewritten(text, self._asker.answer(plan.space.rewriter, request(text, attempt), failed))
        return prompt.model_copy(update={part: new}) if new else None
