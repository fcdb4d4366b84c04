"""Putting one job's items to the model, and grading what comes back."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from appliance.evalsets.item import Item
from appliance.ollama.client import Client
from appliance.ollama.pinning import loaded
from appliance.ollama.reply import Reply
from appliance.ollama.room import CEILING, Room, prompt_tokens, text_tokens
from appliance.ollama.settings import for_helper, thinks
from appliance.ollama.wire import Messages
from appliance.sandbox.patched import PatchedExperiment
from appliance.schema.candidate import Decoding, ModelRef
from appliance.schema.job import Job, Pin
from appliance.schema.tally import Fault, Incident
from appliance.tasks import task_for
from appliance.tasks.base import Grade, Task
from appliance.worker.constraint import follows
from appliance.worker.perturb import perturbed
from appliance.worker.reasoning import Schema, reasoned
from appliance.worker.request import RequestBuilder
from appliance.worker.retrieval import Corpora
from appliance.worker.rooms import Rooms
from appliance.worker.template import experiment
from appliance.worker.transfer import BundleCache

_JUDGE_TOKENS = 512
_ASKING_AGAIN = 4
"""The most requests that each one in flight costs until a model's room is found."""


@dataclass(frozen=True, slots=True, repr=False)
class Answer:
    item: Item
    shown: tuple[str, ...]
    """The text from a corpus that the prompt held."""
    reply: Reply
    grade: Grade
    fault: Fault | None
    incidents: set[Incident]
    limits: tuple[int, int]
    """The context and the cap that it had."""


def answers(
    job: Job,
    client_for: Callable[[Pin], Client],
    bundles: BundleCache,
    corpora: Corpora,
    rooms: Rooms,
    answered: Callable[[], None],
) -> list[Answer]:
    """An answer per item of the job, in stored order. A system failure raises, and yields none."""
    reader, task = bundles.open(job.bundle), job_task(job, client_for, rooms)

    def read(blocks: Sequence[int]) -> list[Item]:
        items = reader.blocks(blocks)
        return [perturbed(item, task, job.seed) for item in items] if job.perturbed else items

    items, fixed = read(job.blocks), corpora.examples(job)
    similar = corpora.similar(job, client_for(job.embedder), read) if job.embedder else {}
    with ExitStack() as stack:
        patched = stack.enter_context(PatchedExperiment(job.patch)) if job.patch else None
        examiner = _Examiner(job, task, client_for(job.model), patched, rooms)
        held = loaded(client_for(job.model), job.model)
        examiner.make_room(items, fixed, similar, rooms.longest(reader), held.num_ctx)
        # Neighbours that share their first examples share a prefix, which Ollama does not evaluate again.
        order = sorted(items, key=lambda item: [row.input for row in reversed(similar.get(item.key, []))])
        waves = _waves(order, paired=job.in_flight == 2 and held.on_cpu)
        with _pool(job.in_flight) as (pool, failed):

            def answer(item: Item) -> Answer | None:
                if failed.is_set():
                    return None
                try:
                    done = examiner.answer(item, fixed, similar.get(item.key, []))
                except BaseException:
                    failed.set()
                    raise
                answered()
                return done

            by_key = {done.item.key: done for wave in waves for done in pool.map(answer, wave) if done}
    return [by_key[item.key] for item in items]


def job_task(job: Job, client_for: Callable[[Pin], Client], rooms: Rooms) -> Task:
    def ask_judge(asked: Messages, schema: dict[str, Any]) -> Reply:
        assert job.judge
        judge, client = job.judge, client_for(job.judge)
        decoding, messages = for_helper(job.judge_ref or ModelRef(name=judge.name), judge, asked)
        room = rooms.of(job, judge, decoding).expect(_JUDGE_TOKENS)
        # Another size would make Ollama load it again, for each item where it is also the candidate.
        room.widen(num_ctx=loaded(client, judge).num_ctx)
        return room.reply(messages, decoding, partial(client.chat, judge, messages, seed=0, schema=schema))

    return task_for(job.bundle.manifest, ask_judge if job.judge else None)


def _waves(items: Sequence[Item], paired: bool) -> list[Sequence[Item]]:
    """Groups of items, each of which is answered before the next begins.

    Ollama prepares a request on one core, which stalls a model that runs on all of them. A pair that is
    sent together stalls it once. A GPU, or a server with several slots, is best never left waiting.
    """
    return [items[start : start + 2] for start in range(0, len(items), 2)] if paired else [items]


@contextmanager
def _pool(threads: int) -> Iterator[tuple[ThreadPoolExecutor, threading.Event]]:
    """Threads, and a flag that spares the remaining items once one has failed or the user has left."""
    stop = threading.Event()
    with ThreadPoolExecutor(threads) as pool:
        try:
            yield pool, stop
        finally:
            stop.set()


class _Examiner:
    def __init__(
        self, job: Job, task: Task, client: Client, patched: PatchedExperiment | None, rooms: Rooms
    ) -> None:
        self._job, self._client, self._patched = job, client, patched
        self._manifest = job.bundle.manifest
        self._task = task
        self._builder = builder = RequestBuilder(job, self._task)
        # Under a tight cap on requests there is none to ask again with, so a reply gets all its room at once.
        needed = sum(map(self._manifest.blocks.rows, job.blocks)) * (job.candidate.turns + bool(job.judge))
        tight = job.allowance is not None and job.allowance < needed + _ASKING_AGAIN * job.in_flight
        at_once = tight and not builder.first_tokens_only
        self._room: Room = rooms.of(job, job.model, builder.decoding, at_once).expect(builder.usual_tokens)
        self._room.widen(max_tokens=CEILING * at_once)

    def make_room(
        self,
        items: Sequence[Item],
        fixed: Sequence[Item],
        similar: Mapping[str, Sequence[Item]],
        longest: int,
        loaded_with: int,
    ) -> None:
        """Size the context for the set's longest item, so that no later job has to load the model again."""

        def around(item: Item) -> int:
            request, _ = self._builder.fields(item, fixed, similar.get(item.key, []))
            messages = self._builder.messages(experiment.build_messages(request))
            return prompt_tokens(messages, self._job.model) - text_tokens(request["input"])

        self._room.widen(num_ctx=loaded_with)
        frame = max(map(around, items if similar else items[:1]), default=0)
        self._room.fit(frame + longest, self._job.candidate.turns)

    def answer(self, item: Item, fixed: Sequence[Item], similar: Sequence[Item]) -> Answer:
        shown = tuple(text for row in (*fixed, *similar) for text in (row.input, row.target) if text)
        request, schema = self._builder.fields(item, fixed, similar)
        incidents: set[Incident] = set()
        reply = self._reply(item, request, schema, incidents)
        parsed = None if reply.fault else self._parsed(reply, request, incidents)
        if parsed is None:
            grade = self._task.zero(item)
            fault: Fault | None = reply.fault or Fault.PATCH_ERROR
        else:
            grade = self._task.grade(item, parsed)
            fault = None if grade.answered else Fault.NO_ANSWER
        return Answer(
            item, shown, reply, grade, fault, incidents, (self._room.num_ctx, self._room.max_tokens)
        )

    def _reply(
        self, item: Item, request: dict[str, Any], schema: dict[str, Any] | None, incidents: set[Incident]
    ) -> Reply:
        if self._patched:
            built = self._patched.build_messages(request)
            messages = built.value
            incidents |= built.incidents
        else:
            messages = experiment.build_messages(request)
        if messages is None:
            return Reply(fault=Fault.PATCH_ERROR)
        chat = partial(self._chat, item, incidents)
        if reasoning := self._job.candidate.reasoning:
            role = reasoning.role or self._task.expertise
            thinking = thinks(self._builder.decoding, self._job.model)
            reply = reasoned(reasoning, role, messages, self._room.for_prompt(), thinking, schema, chat)
        else:
            reply = chat(messages, schema, 0)
        return self._builder.finished(reply)

    def _chat(
        self, item: Item, incidents: set[Incident], built: Messages, schema: Schema | None, turn: int
    ) -> Reply:
        builder = self._builder

        def send(sized: Decoding) -> Reply:
            return self._client.send(builder.request(item, built, schema, turn, sized), sized.stop)

        reply = self._room.reply(builder.messages(built), builder.decoding, send, builder.whole)
        if builder.decoding.think is False and (reply.thought or "</think>" in reply.text):
            incidents.add(Incident.THOUGHT)
        if schema is not None and not follows(
            reply.text, schema, cut=bool(reply.fault or builder.decoding.stop)
        ):
            incidents.add(Incident.UNCONSTRAINED)
        return reply

    def _parsed(self, reply: Reply, request: dict[str, Any], incidents: set[Incident]) -> Reply | None:
        if self._patched:
            parsed = self._patched.parse_answer(reply.text, request)
            text = parsed.value
            incidents |= parsed.incidents
        else:
            text = experiment.parse_answer(reply.text, request)
        if text is None:
            return None
        # Logprobs describe the model's own text. Once a patch has changed that, its text is the answer.
        return reply if text == reply.text else Reply(text)
