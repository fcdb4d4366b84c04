"""Putting one job's items to one model."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from appliance.evalsets.item import Item
from appliance.ollama.client import Client
from appliance.ollama.pinning import loaded
from appliance.ollama.reply import Reply
from appliance.ollama.room import CEILING, Room
from appliance.ollama.settings import thinks
from appliance.ollama.wire import Messages
from appliance.sandbox.patched import PatchedExperiment
from appliance.schema.candidate import Decoding
from appliance.schema.errors import ApplianceError
from appliance.schema.job import Job, Pin
from appliance.schema.tally import Fault, Incident
from appliance.tasks import task_for
from appliance.tasks.base import Grade, Task
from appliance.worker.constraint import follows
from appliance.worker.pace import LEAST, MOST, Pace
from appliance.worker.perturb import perturbed
from appliance.worker.prompting import Asked
from appliance.worker.reasoning import Schema, reasoned
from appliance.worker.request import RequestBuilder
from appliance.worker.retrieval import Corpora
from appliance.worker.rooms import Rooms, own_tokens
from appliance.worker.template import experiment
from appliance.worker.transfer import BundleCache

_ASKING_AGAIN = 4
"""The most requests that each one in flight costs until a model's room is found."""
_UNGRADED = Grade(scores=(), answered=False)

Send = Callable[[Mapping[str, Any], tuple[str, ...]], Reply]
Done = TypeVar("Done")
Given = TypeVar("Given")


@dataclass(frozen=True, slots=True, repr=False)
class Answer:
    item: Item
    examples: Sequence[Item]
    retrieved: Sequence[Item]
    """With `examples`, the rows or chunks of a corpus that the prompt held."""
    reply: Reply
    read: Reply | None
    """What a grader is to read. None where the candidate failed."""
    fault: Fault | None
    incidents: set[Incident]
    limits: tuple[int, int]
    """The context and the cap that it had."""
    grade: Grade = _UNGRADED

    def graded(self, grade: Grade) -> "Answer":
        return replace(self, grade=grade, fault=self.fault or (None if grade.answered else Fault.NO_ANSWER))


@dataclass(frozen=True, repr=False)
class Bench:
    """What a worker has at hand for a job."""

    client_for: Callable[[Pin], Client]
    bundles: BundleCache
    corpora: Corpora
    rooms: Rooms
    answered: Callable[[], None]
    paces: dict[str, Pace]
    """By endpoint."""

    def paced(
        self,
        job: Job,
        model: Pin,
        work: Callable[[Given], Done],
        things: Sequence[Given],
        on_cpu: bool = False,
    ) -> list[Done]:
        """`each`, with as many in flight as the model's server can take."""
        if on_cpu and job.in_flight in (None, 2):
            # Ollama prepares a request on one core, which stalls a model that runs on all of them.
            # A pair that is sent together stalls it once.
            return each(work, (things[start : start + 2] for start in range(0, len(things), 2)), 2)
        if job.in_flight:
            return each(work, [things], job.in_flight)
        client = self.client_for(model)
        pace = self.paces.setdefault(client.endpoint, Pace())
        pace.begin((model.digest, job.candidate, job.bundle.manifest.ref), job.timeout)
        client.on_busy = pace.busy
        return each(work, [things], MOST + 1, pace.slot)


def answers(job: Job, task: Task, bench: Bench, grading: bool) -> list[Answer]:
    """An answer per item of the job, in stored order. A system failure raises, and yields none."""
    reader, client = bench.bundles.open(job.bundle), bench.client_for(job.model)

    def read(blocks: Sequence[int]) -> list[Item]:
        items = reader.blocks(blocks)
        return [perturbed(item, task, job.seed) for item in items] if job.perturbed else items

    items, fixed = read(job.blocks), bench.corpora.examples(job)
    similar = bench.corpora.similar(job, bench.client_for(job.embedder), read) if job.embedder else {}
    with examining(job, task, client.send, bench.rooms) as examiner:
        held = loaded(client, job.model)
        examiner.make_room(items, fixed, similar, bench.rooms.longest(reader), held.num_ctx)
        # Neighbours that share their first examples share a prefix, which Ollama does not evaluate again.
        order = sorted(items, key=lambda item: [row.input for row in reversed(similar.get(item.key, []))])

        def answer(item: Item) -> Answer:
            done = examiner.answer(item, fixed, similar.get(item.key, []))
            done = graded(done, task) if grading else done
            bench.answered()
            return done

        by_key = {done.item.key: done for done in bench.paced(job, job.model, answer, order, held.on_cpu)}
    return [by_key[item.key] for item in items]


def unsent(job: Job, bench: Bench) -> dict[str, Any]:
    """The first request for the job's first item. With no embedder, a note stands for what it finds."""
    task, reader, client = (
        task_for(job.bundle.manifest),
        bench.bundles.open(job.bundle),
        bench.client_for(job.model),
    )
    item, fixed, bodies = reader.blocks(job.blocks)[0], bench.corpora.examples(job), list[dict[str, Any]]()
    similar = {item.key: [Item("[What is retrieved will stand here.]")] * bool(job.candidate.retrieval)}
    if job.embedder:
        similar = bench.corpora.similar(job, bench.client_for(job.embedder), reader.blocks)

    def keep(body: Mapping[str, Any], stop: tuple[str, ...]) -> Reply:
        bodies.append(dict(body))
        return Reply()

    with examining(job, task, keep, bench.rooms) as examiner:
        examiner.make_room(
            [item], fixed, similar, bench.rooms.longest(reader), loaded(client, job.model).num_ctx
        )
        examiner.answer(item, fixed, similar.get(item.key, []))
    if not bodies:
        raise ApplianceError("The patch fails on the first item, so there is no request. Mend the patch.")
    return bodies[0]


@contextmanager
def examining(job: Job, task: Task, send: Send, rooms: Rooms) -> Iterator["Examiner"]:
    with PatchedExperiment(job.patch) if job.patch and job.candidate.patch else nullcontext() as patched:
        yield Examiner(job, task, send, patched, rooms)


def graded(answer: Answer, task: Task) -> Answer:
    return answer.graded(task.grade(answer.item, answer.read) if answer.read else task.zero(answer.item))


def each(
    work: Callable[[Given], Done],
    waves: Iterable[Sequence[Given]],
    threads: int,
    slot: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> list[Done]:
    """In order, one wave after another. Once one has failed or the user has left, the rest are spared."""
    stop, done = threading.Event(), list[Done]()

    def take_turns(waiting: deque[tuple[int, Given]], found: dict[int, Done]) -> None:
        while waiting and not stop.is_set():
            with slot():
                try:
                    place, given = waiting.popleft()
                except IndexError:
                    return
                try:
                    if not stop.is_set():
                        found[place] = work(given)
                except BaseException:
                    stop.set()
                    raise

    with ThreadPoolExecutor(threads) as pool:
        try:
            for wave in waves:
                waiting, found = deque(enumerate(wave)), dict[int, Done]()
                for turn in [pool.submit(take_turns, waiting, found) for _ in wave[:threads]]:
                    turn.result()
                done += (found[place] for place in range(len(wave)))
        finally:
            stop.set()
    return done


class Examiner:
    def __init__(
        self, job: Job, task: Task, send: Send, patched: PatchedExperiment | None, rooms: Rooms
    ) -> None:
        self._job, self._send, self._patched = job, send, patched
        self._manifest = job.bundle.manifest
        self._task = task
        self._builder = builder = RequestBuilder(job, self._task)
        # Under a tight cap on requests there is none to ask again with, so a reply gets all its room at once.
        needed = sum(map(self._manifest.blocks.rows, job.blocks)) * (job.candidate.turns + bool(job.judge))
        tight = job.allowance is not None and job.allowance < needed + _ASKING_AGAIN * (
            job.in_flight or LEAST
        )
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
            return self._builder.tokens(
                self._builder.asked(item, fixed, similar.get(item.key, []))
            ) - own_tokens(item)

        self._room.widen(num_ctx=loaded_with)
        frame = max(map(around, items if similar else items[:1]), default=0)
        self._room.fit(frame + longest, self._job.candidate.turns)

    def answer(self, item: Item, fixed: Sequence[Item], similar: Sequence[Item]) -> Answer:
        asked, incidents = self._builder.asked(item, fixed, similar), set[Incident]()
        reply = self._reply(item, asked, incidents)
        read = None if reply.fault else self._parsed(reply, asked.fields, incidents)
        fault = None if read else reply.fault or Fault.PATCH_ERROR
        return Answer(
            item, fixed, similar, reply, read, fault, incidents, (self._room.num_ctx, self._room.max_tokens)
        )

    def _reply(self, item: Item, asked: Asked, incidents: set[Incident]) -> Reply:
        built = self._patched and self._patched.build_messages(asked.fields)
        if built:
            incidents |= built.incidents
            if built.value is None:
                return Reply(fault=Fault.PATCH_ERROR)
        messages, chat = (
            asked.messages(built.value if built else None),
            partial(self._chat, item, asked, incidents),
        )
        if reasoning := self._job.candidate.reasoning:
            role = reasoning.role or self._task.expertise
            thinking = thinks(self._builder.decoding, self._job.model)
            reply = reasoned(reasoning, role, messages, self._room.for_prompt(), thinking, asked.schema, chat)
        else:
            reply = chat(messages, asked.schema, 0)
        return self._builder.finished(reply)

    def _chat(
        self,
        item: Item,
        asked: Asked,
        incidents: set[Incident],
        built: Messages,
        schema: Schema | None,
        turn: int,
    ) -> Reply:
        builder = self._builder

        def send(sized: Decoding) -> Reply:
            return self._send(builder.request(item, asked, built, schema, turn, sized), sized.stop)

        reply = self._room.reply(builder.messages(asked, built), builder.decoding, send, builder.whole)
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
        return reply if text == reply.text else Reply(text, calls=reply.calls)
