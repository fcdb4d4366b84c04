"""Questions to a model that helps a run. Each request is counted, and each reply stored."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from appliance.governance.grants import grant
from appliance.ollama.client import Allowance, Client
from appliance.ollama.pinning import at_any, confirm, loaded, with_texts
from appliance.ollama.room import Room, prompt_tokens
from appliance.ollama.settings import AGENTS, for_helper
from appliance.runs.execute.journal import Journal
from appliance.schema.base import digest
from appliance.schema.candidate import ModelRef
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import Pin
from appliance.schema.run import Run
from appliance.store import memo_rows, tally_rows
from appliance.store.store import Store


@dataclass(frozen=True)
class Question:
    messages: Sequence[Mapping[str, Any]]
    schema: Mapping[str, Any]
    max_tokens: int
    """For the reply. A model that thinks is given more."""
    turn: int
    """Counts the asker's questions from 0, so that the same one asked again can get another answer."""


class Asker:
    def __init__(self, store: Store, run: Run, journal: Journal, timed: bool = True) -> None:
        """Only `timed` questions are held to the run's time budget."""
        self._store, self._run, self._journal, self._timed = store, run, journal, timed

    def answer(self, entry: ModelRef, question: Question, failed: str) -> str:
        """What one request gave, or "". A seed does not make a model repeat itself, so it is stored.

        `failed` is the warning where the system fails, with {} for the cause. Another run then asks again.
        """
        plan = self._run.plan
        model, seed = plan.pins[entry.uri], (plan.spec.search.seed * 1000 + question.turn) % 2**31
        ask = partial(ask_once, entry=entry, model=model, question=question, seed=seed)
        asked = [question.messages, question.schema, question.max_tokens, seed]
        key = "agent-" + digest(
            [model.digest, entry.decoding, entry.system, *asked, plan.fresh and self._run.id]
        )
        failed_here = f"{key}-{self._run.id}"
        for known in (failed_here, key):
            if (value := memo_rows.recall(self._store, known)) is not None:
                return value
        try:
            value = at_any(model.endpoints, partial(self._asked, model, ask)) or ""
        except Failed as error:
            self._journal.warn(failed.format(error.failure))
            key, value = failed_here, ""
        memo_rows.remember(self._store, key, value)
        # Another run may have stored its own first, and that is what a replay would find.
        return memo_rows.recall(self._store, key) or ""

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
        tally_rows.save_job(self._store, self._run.id, secrets.token_hex(12), int(requests), None, "", {})
        self._journal.requests += requests


def ask_once(client: Client, entry: ModelRef, model: Pin, question: Question, seed: int) -> str | None:
    """One request. A reply that outruns its room is unusable, and rules do the work."""
    decoding, messages = for_helper(entry, with_texts(client, model), question.messages, AGENTS)
    room = Room(model, decoding).expect(question.max_tokens)
    # Another size would make Ollama load the model under test again.
    room.widen(num_ctx=loaded(client, model).num_ctx)
    room.fit(prompt_tokens(messages, model))
    reply = client.chat(model, messages, room.sized(decoding), seed=seed, schema=question.schema)
    return None if reply.fault else reply.text
