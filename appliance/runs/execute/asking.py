"""Questions to a model that helps a run. Each request is counted, and each reply stored."""

from collections.abc import Callable, Sequence
from functools import partial
from secrets import token_hex

from appliance.governance import learnt
from appliance.governance.grants import grant
from appliance.ollama.client import Allowance, Client
from appliance.ollama.pinning import at_any, confirm
from appliance.ollama.questions import Question, ask_once
from appliance.runs.execute.journal import Journal
from appliance.schema.base import digest
from appliance.schema.candidate import ModelRef
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import Pin
from appliance.schema.run import Run
from appliance.store import memo_rows, tally_rows
from appliance.store.store import Store


class Asker:
    def __init__(self, store: Store, run: Run, journal: Journal, timed: bool = True) -> None:
        """Only `timed` questions are held to the run's time budget."""
        self._store, self._run, self._journal, self._timed = store, run, journal, timed

    def answer(self, entry: ModelRef, question: Question, failed: str, secrets: Sequence[str] = ()) -> str:
        """What one request gave, or "". See `kept`."""
        model, seed = self._run.plan.pins[entry.uri], self.seed(question.turn)
        ask = partial(ask_once, entry=entry, model=model, question=question, seed=seed)
        asked = [question.messages, question.schema, question.max_tokens, seed]
        return self.kept(
            entry, asked, lambda: at_any(model.endpoints, partial(self._asked, model, ask)), failed, secrets
        )

    def seed(self, turn: int) -> int:
        return (self._run.plan.spec.search.seed * 1000 + turn) % 2**31

    def kept(
        self,
        entry: ModelRef,
        asked: Sequence[object],
        reply: Callable[[], str | None],
        failed: str,
        secrets: Sequence[str],
    ) -> str:
        """A seed does not make a model repeat itself, so its reply is stored, under the keys of `secrets`.

        `failed` is the warning where the system fails, with {} for the cause. Another run then asks again.
        """
        store, plan = self._store, self._run.plan
        who = [plan.pins[entry.uri].digest, entry.decoding, entry.system]
        key = "agent-" + learnt.keyed(store, secrets, digest([*who, *asked, plan.fresh and self._run.id]))
        failed_here = f"{key}-{self._run.id}"
        for known in (failed_here, key):
            if (value := memo_rows.recall(store, known)) is not None:
                return learnt.opened(store, value)
        try:
            value = learnt.sealed(store, secrets, reply() or "")
        except Failed as error:
            self._journal.warn(failed.format(error.failure))
            key, value = failed_here, ""
        memo_rows.remember(store, key, value)
        # Another run may have stored its own first, and that is what a replay would find.
        return learnt.opened(store, memo_rows.recall(store, key) or "")

    def _asked(self, model: Pin, ask: Callable[[Client], str | None], endpoint: str) -> str | None:
        resources, allowance = self._run.plan.spec.resources, Allowance(1)
        if not self.affords():
            raise Failed(Failure.OVER_BUDGET)
        left = self._journal.seconds_left() if self._timed else None
        timeout = max(0.1, min(resources.request_timeout_seconds, (left or 1e9) / 10))
        try:
            with Client(endpoint, timeout, allowance, grant(self._store, [model.name])) as client:
                confirm(client, model)
                return ask(client)
        finally:
            self.count(allowance.spent)
            self._journal.refund(allowance.unserved)

    def affords(self) -> bool:
        return (left := self._journal.requests_left()) is None or left > 0

    def count(self, requests: int) -> None:
        tally_rows.save_job(self._store, self._run.id, token_hex(12), int(requests), None, "", {})
        self._journal.requests += requests
