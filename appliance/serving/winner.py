"""`runs serve`: a run's winner, answering through the code that measured it."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from appliance.evalsets import cells, chats
from appliance.evalsets.item import Item, joined_input
from appliance.governance import audit
from appliance.governance.grants import grant
from appliance.governance.policy import require_role
from appliance.ollama.gateway.rules import Refusal
from appliance.ollama.pinning import confirm, loaded
from appliance.ollama.reply import Reply
from appliance.runs.execute.jobs import Series
from appliance.runs.plan.planning import with_pins
from appliance.runs.publish.winner import as_sent, unproven, winning
from appliance.runs.records import completed
from appliance.schema.base import digest
from appliance.schema.errors import ApplianceError, BadInput
from appliance.schema.failure import Failed
from appliance.schema.job import Job
from appliance.schema.person import Person
from appliance.schema.placeholders import folded
from appliance.schema.plan import Plan
from appliance.schema.results import Results
from appliance.schema.tally import Fault
from appliance.serving.front import MOST_OPEN
from appliance.serving.listening import Place, listen
from appliance.serving.model import Asking, Listener, Said, malformed
from appliance.serving.permit import check_standing, cleared_to_serve
from appliance.store.store import Store
from appliance.tasks import task_for
from appliance.tasks.replies.json_text import parsed
from appliance.worker.answering import Bench, Examiner, examining
from appliance.worker.retrieval import embed
from appliance.worker.worker import Worker


def serve(
    store: Store, person: Person, run_id: str, name: str | None, place: Place, say: Callable[[str], None]
) -> None:
    with audit.refusals(store, person):
        require_role(person, "operator", "serve a winner")
    run, results = completed(store, person, run_id)
    plan = _alone(store, run.plan, results)
    approval_id = cleared_to_serve(store, person, plan, "runs", name or run.id)
    for notice in unproven(results):
        say(f"Note: {notice}")
    series = Series(plan, run.id, plan.baseline, plan.main_set.name, plan.exam.seeds[0], False)
    job = series.job(store, (0,), series.endpoints[0], None).model_copy(update={"judge": None})

    def until_stopped(job: Job, bench: Bench) -> None:
        winner = _Winner(store, name or run.id, results, job, bench)
        with examining(job, winner.task, winner.send, bench.rooms) as winner.examiner:
            winner.make_room()
            allowed = partial(check_standing, store, person, plan, "evaluation", approval_id)
            asyncio.run(listen(store, winner, place, allowed))

    try:
        Worker().with_bench(job, until_stopped)
    except Failed as error:
        raise ApplianceError(f"The winner cannot be served: {error.failure.advice}.") from None


def _alone(store: Store, plan: Plan, results: Results) -> Plan:
    """The plan of the winner by itself, with its models as they are now. A digest may not have changed."""
    candidate = winning(results)
    used = {use.corpus for use in (candidate.retrieval, candidate.examples) if use}
    parts = tuple(part.model_copy(update={"judged": False}) for part in plan.exam.parts)
    alone = plan.model_copy(
        update={
            **dict.fromkeys(("change", "space", "judge", "original")),
            "baseline": candidate,
            "rivals": (),
            "seats": {},
            "spec_text": f"# The winner of {results.run_id}\n{plan.spec_text}",
            "corpora": {name: corpus for name, corpus in plan.corpora.items() if name in used},
            "patch": plan.patch if candidate.patch else None,
            "exam": plan.exam.model_copy(update={"parts": parts}),
            "fresh": False,
        }
    )
    now = with_pins(store, alone)
    for pin in now.pins.values():
        if pin.digest not in (one.digest for one in plan.pins.values() if one.name == pin.name):
            raise BadInput(f'"{pin.name}" has changed since it was measured. Run the spec again.')
    return now


class _Winner:
    routes: Mapping[str, Callable[[], object]] = {}

    def __init__(self, store: Store, name: str, results: Results, job: Job, bench: Bench) -> None:
        self.name, self.tag, self.task = name, "latest", task_for(job.bundle.manifest)
        self._store, self._results, self._job, self._bench = store, results, job, bench
        self._client, self._manifest = bench.client_for(job.model), job.bundle.manifest
        self._fixed = bench.corpora.examples(job)
        self._index = job.embedder and bench.corpora.index(job, bench.client_for(job.embedder))
        self._threads, self._own = ThreadPoolExecutor(MOST_OPEN), threading.local()
        self.examiner: Examiner
        self.shown: dict[str, Any] = {
            "modified_at": results.finished_at.isoformat(),
            "digest": digest([job.candidate, job.model.digest]),
            "details": {"format": "winner", "family": "winner", "families": ["winner"]},
            "model_info": {"general.architecture": "winner", "winner.run": results.run_id},
            "capabilities": ["completion", *["tools"] * self._manifest.offers_tools],
        }

    def make_room(self) -> None:
        """As much as the run came to need."""
        measured = as_sent(self._results).get("num_ctx")
        context = max(
            loaded(self._client, self._job.model).num_ctx, measured if isinstance(measured, int) else 0
        )
        self.examiner.make_room([], self._fixed, {}, 0, context)

    def send(self, body: Mapping[str, Any], stop: tuple[str, ...]) -> Reply:
        return self._client.send(body, stop, self._own.heard)

    async def check(self) -> None:
        pins = [pin for pin in (self._job.model, self._job.embedder) if pin]
        for pin in pins:
            client = self._bench.client_for(pin)
            client.renew(grant(self._store, [one.name for one in pins]))
            await asyncio.to_thread(confirm, client, pin)

    async def answer(self, asking: Asking, listener: Listener | None) -> Said:
        item, loop = self._item(asking), asyncio.get_running_loop()
        relay = _Relay(listener, loop) if listener and self._streams(item) else None
        reply = await loop.run_in_executor(self._threads, self._reply, item, relay)
        if reply.fault in (Fault.PATCH_ERROR, Fault.NO_ANSWER):
            raise Refusal(502, "model", f"The model gave no usable reply ({reply.fault}).")
        if relay and relay.sent and relay.sent != reply.text:
            return Said(replace(reply, fault=reply.fault or Fault.TOKEN_CAP))
        return Said(reply)

    def _reply(self, item: Item, relay: "_Relay | None") -> Reply:
        self._own.heard, similar = relay, []
        if (index := self._index) and index.entries and (embedder := self._job.embedder):
            similar = index.nearest(
                embed(self._bench.client_for(embedder), embedder, [item], index.query_prefix)[0]
            )
        answer = self.examiner.answer(item, self._fixed, similar)
        text = (answer.read or answer.reply).text
        if self._is_quoted(item) and isinstance(inner := parsed(text), str):
            text = inner
        return replace(answer.reply, text=text, fault=answer.fault)

    def _is_quoted(self, item: Item) -> bool:
        """Whether our schema has the model write a plain answer as a JSON string."""
        schema = self.task.schema(item) if self._job.candidate.decoding.constrained else None
        return bool(schema and schema.get("type") == "string")

    def _streams(self, item: Item) -> bool:
        """Whether the model's text is the answer, just as it comes."""
        candidate = self._job.candidate
        cut_here = candidate.decoding.stop and self._job.model.can_think
        return not (candidate.reasoning or candidate.patch or cut_here or self._is_quoted(item))

    def _item(self, asking: Asking) -> Item:
        # Chat front ends offer their own tools unasked, so only a demand for one is refused.
        tools = asking.tools if self._manifest.offers_tools else []
        if asking.tools and not tools and asking.body.get("tool_choice") not in (None, "auto", "none"):
            raise malformed("This winner was measured without tools, and calls none. Leave out tool_choice.")
        # Where the set had no chats, the measured prompt takes the place of the caller's.
        turns = [turn for turn in asking.chat.turns if self._manifest.holds_chats or turn["role"] != "system"]
        text, columns = asking.chat.question, {}
        if self._manifest.columns[1:]:
            columns = self._columns(text, asking.body.get("columns"))
            text = joined_input(columns, len(columns) - self._manifest.template_columns)
        named, chat, offered = map(chats.written, (columns, turns, tools))
        return Item(text, columns=named, chat=chat, tools=offered, key=digest(turns))

    def _columns(self, text: str, stated: object) -> dict[str, str]:
        """From the request's `columns`, or else from a message that is a JSON object."""
        wanted, held = self._manifest.columns, stated or cells.structured(text)
        given = {folded(name): value for name, value in held.items()} if isinstance(held, dict) else {}
        missing = [name for name in wanted if folded(name) not in given]
        if len(missing) == 1 and (stated or self._manifest.holds_chats):
            given[folded(missing.pop())] = text
        if missing:
            raise malformed(f"Send the user's message as a JSON object with the keys {', '.join(wanted)}.")
        return {name: cells.text(cells.plain(given[folded(name)])) for name in wanted}


class _Relay:
    """Passes pieces from a thread to the caller. A request that is sent again says its start again."""

    def __init__(self, listener: Listener, loop: asyncio.AbstractEventLoop) -> None:
        self._listener, self._loop, self.sent, self._differs = listener, loop, "", False

    def __call__(self, offset: int, piece: str) -> None:
        again = self.sent[offset : offset + len(piece)]
        self._differs |= not piece.startswith(again)
        if not self._differs and (new := piece[len(again) :]):
            self.sent += new
            asyncio.run_coroutine_threadsafe(self._passed(new), self._loop).result()

    async def _passed(self, piece: str) -> None:
        await self._listener(piece)
