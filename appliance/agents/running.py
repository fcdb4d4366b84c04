"""A run's agents and their way to their models. Each request is counted, and each reply stored."""

import secrets
from collections.abc import Callable
from functools import partial

from appliance.agents.agent import Agent, Question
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
from appliance.schema.paper import Found, Passage
from appliance.schema.run import Run
from appliance.schema.tree import AgentName
from appliance.store import memo_rows, tally_rows
from appliance.store.store import Store

_PASSAGES = 3


class Agents:
    def __init__(self, store: Store, run: Run, journal: Journal, timed: bool = True) -> None:
        """Only `timed` agents are held to the run's time budget."""
        self._store, self._run, self._journal, self._timed = store, run, journal, timed

    def agent(self, name: AgentName) -> Agent | None:
        """None unless the plan has a seat for it. Ask once in a run: each agent counts its own calls."""
        plan = self._run.plan
        if (seat := plan.crew.get(name)) is None:
            return None
        failed = f"The {name} gave no reply ({{}}), so rules do its work."
        return Agent(name, seat.model.name, partial(self.answer, seat.model, failed=failed), seat.calls)

    def answer(self, entry: ModelRef, question: Question, failed: str) -> str:
        """What one request gave, or "". A seed does not make a model repeat itself, so it is stored.

        `failed` is the warning where the system fails, with {} for the cause. Another run then asks again.
        """
        plan = self._run.plan
        model, seed = plan.pins[entry.uri], (plan.spec.search.seed * 1000 + question.turn) % 2**31
        ask = partial(consulted, entry=entry, model=model, question=question, seed=seed)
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

    def passages(self, query: str) -> tuple[Passage, ...]:
        """What the papers say. It is stored, since papers may be added before the run is replayed."""
        from appliance.papers.collection import retrieve

        key = f"retrieved-{digest(query)}-{self._run.id}"
        if memo_rows.recall(self._store, key) is None:
            found = retrieve(self._store, query, _PASSAGES) if self._affords() else Found()
            self._count(found.by == "meaning")
            memo_rows.remember(self._store, key, found.model_dump_json())
        found = Found.model_validate_json(memo_rows.recall(self._store, key) or "")
        if found.notice:
            self._journal.notice(found.notice)
        return found.passages

    def _asked(self, model: Pin, ask: Callable[[Client], str | None], endpoint: str) -> str | None:
        resources, allowance = self._run.plan.spec.resources, Allowance(1)
        if not self._affords():
            raise Failed(Failure.OVER_BUDGET)
        left = self._journal.seconds_left() if self._timed else None
        timeout = max(0.1, min(resources.request_timeout_seconds, (left or 1e9) / 10))
        try:
            with Client(endpoint, timeout, allowance, grant(self._store, [model.name])) as client:
                confirm(client, model)
                return ask(client)
        finally:
            self._count(allowance.spent)
            self._journal.refund(allowance.unserved)

    def _affords(self) -> bool:
        return (left := self._journal.requests_left()) is None or left > 0

    def _count(self, requests: int) -> None:
        tally_rows.save_job(self._store, self._run.id, secrets.token_hex(12), int(requests), None, "", {})
        self._journal.requests += requests


def consulted(client: Client, entry: ModelRef, model: Pin, question: Question, seed: int) -> str | None:
    """One request. A reply that outruns its room is unusable, and rules do the agent's work."""
    decoding, messages = for_helper(entry, with_texts(client, model), question.messages, AGENTS)
    room = Room(model, decoding).expect(question.max_tokens)
    # Another size would make Ollama load the model under test again.
    room.widen(num_ctx=loaded(client, model).num_ctx)
    room.fit(prompt_tokens(messages, model))
    reply = client.chat(model, messages, room.sized(decoding), seed=seed, schema=question.schema)
    return None if reply.fault else reply.text
