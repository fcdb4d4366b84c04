"""One eval set, ready for any arm. Its requests are those that `appliance run` sends for that arm."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from appliance.evalsets.item import Item
from appliance.ollama.client import Client
from appliance.ollama.pinning import at_any, confirm, with_texts, withheld
from appliance.ollama.reply import Reply
from appliance.ollama.room import CEILING, Room, prompt_tokens
from appliance.ollama.settings import thinks
from appliance.ollama.wire import Messages
from appliance.routing.schema.trial import Timing
from appliance.routing.worker.async_client import AsyncClient, Listener
from appliance.sandbox.box import SandboxBroken
from appliance.schema.errors import ApplianceError
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import Job, Pin
from appliance.schema.reasoning import TURNS, Expertise, Strategy, Topology
from appliance.tasks import task_for
from appliance.tasks.judging import JudgeFailed
from appliance.worker.judging import judge_of
from appliance.worker.prompting import Asked
from appliance.worker.reasoning import Deliberation
from appliance.worker.request import RequestBuilder
from appliance.worker.retrieval import Corpora
from appliance.worker.rooms import Rooms
from appliance.worker.transfer import BundleCache
from appliance.worker.worker import place_of

Move = tuple[str, Strategy]


@contextmanager
def no_text() -> Iterator[None]:
    """Whatever goes wrong in the block leaves it as an error that quotes no item and no reply."""
    try:
        yield
    except Failed as error:
        # A route spec has these limits at its top level.
        advice = error.failure.advice.replace("resources.", "")
        raise ApplianceError(f"Stopped: {advice}.") from None
    except ApplianceError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
        place = f"{type(error).__name__} at {place_of(error)}"
        raise ApplianceError(f"The appliance hit a fault ({place}). Please report it.") from None


class Workload:
    """`jobs` has one per model and strategy. `metric` is an index into the manifest's."""

    def __init__(self, jobs: Mapping[Move, Job], metric: int, grant: Callable[[], str]) -> None:
        jobs = {move: _with_texts(job, grant) for move, job in jobs.items()}
        self._job, self._metric, self._grant = next(iter(jobs.values())), metric, grant
        self._bundles, self._clients = BundleCache(), ExitStack()
        self._learnt = Rooms()
        self._task = task_for(
            self._job.bundle.manifest, judge_of(self._job, self._judge_client, self._learnt)
        )
        self._examples = Corpora(self._bundles).examples(self._job)
        self.pins = {model: job.model for (model, _), job in jobs.items()}
        self.builders = {move: RequestBuilder(job, self._task) for move, job in jobs.items()}
        self.rooms = {move: self._room(job, self.builders[move]) for move, job in jobs.items()}

    def _room(self, job: Job, builder: RequestBuilder) -> Room:
        """A timed request is never asked again, so it gets all its room at once."""
        room = self._learnt.of(job, job.model, builder.decoding, apart=builder.first_tokens_only)
        room.expect(builder.usual_tokens).widen(max_tokens=0 if builder.first_tokens_only else CEILING)
        frame = builder.tokens(builder.asked(Item(""), self._examples))
        room.fit(frame + self._learnt.longest(self._bundles.open(job.bundle)), max(map(len, TURNS.values())))
        return room

    def items(self, blocks: Sequence[int]) -> list[Item]:
        return self._bundles.open(self._job.bundle).blocks(blocks)

    def query(self, item: Item) -> str:
        """The text that the router embeds."""
        return self._task.question(item)

    def begin(self, item: Item, topology: Topology, role: Expertise, earlier: Messages = ()) -> "Attempt":
        """`earlier` is a conversation that went before the item."""
        asked = next(iter(self.builders.values())).asked(item, self._examples)
        *start, last = asked.messages()
        return Attempt(
            self, item, asked, Deliberation(topology, role, [*start, *earlier, last], asked.schema)
        )

    def graded(self, item: Item, reply: Reply) -> tuple[float, bool]:
        """The score, and whether the reply held an answer."""
        if reply.fault:
            return 0.0, False
        try:
            with self._clients:
                grade = self._task.grade(item, reply)
        except JudgeFailed:
            raise Failed(Failure.JUDGE_FAILED) from None
        except SandboxBroken:
            raise Failed(Failure.SANDBOX_BROKEN) from None
        return grade.scores[self._metric], grade.answered

    def _judge_client(self, judge: Pin) -> Client:
        """A new one for each grade, since measuring can outlast a grant."""
        client = Client(judge.endpoints[0], self._job.timeout, grant=self._grant())
        confirm(self._clients.enter_context(client), judge)
        return client


def _with_texts(job: Job, grant: Callable[[], str]) -> Job:
    def whole(model: Pin, endpoint: str) -> Pin:
        with Client(endpoint, job.timeout, grant=grant()) as client:
            return with_texts(client, model)

    pins = {role: pin for role, pin in (("model", job.model), ("judge", job.judge)) if pin and withheld(pin)}
    return job.model_copy(
        update={role: at_any(pin.endpoints, partial(whole, pin)) for role, pin in pins.items()}
    )


class Attempt:
    """One answer in the making."""

    def __init__(self, workload: Workload, item: Item, asked: Asked, deliberation: Deliberation) -> None:
        self._workload, self._item, self._asked, self.deliberation = workload, item, asked, deliberation
        self.reply = Reply()

    def body(self, move: Move) -> dict[str, Any]:
        """The next turn's request."""
        model, builder, room = (
            self._workload.pins[move[0]],
            self._workload.builders[move],
            self._workload.rooms[move],
        )
        built, schema = self.deliberation.ask(
            move[1], room.for_prompt(growing=False), thinks(builder.decoding, model)
        )
        room.fit(prompt_tokens(builder.messages(self._asked, built), model))
        return builder.request(
            self._item, self._asked, built, schema, self.deliberation.turn, room.sized(builder.decoding)
        )

    def hear(self, move: Move, reply: Reply) -> None:
        self.deliberation.hear(reply)
        self.reply = self._workload.builders[move].finished(self.deliberation.reply)

    async def step(
        self, client: AsyncClient, endpoint: str, move: Move, listener: Listener | None = None
    ) -> Timing:
        """Take the next turn. The listener hears it only if its text is the answer as it stands."""
        body, builder = self.body(move), self._workload.builders[move]
        cut_here = bool(builder.decoding.stop) and self._workload.pins[move[0]].can_think
        as_it_stands = self.deliberation.at_last_turn and not (
            self.deliberation.wrapped or builder.concludes or cut_here
        )
        reply, timing = await client.chat(
            endpoint, body, builder.decoding.stop, listener if as_it_stands else None
        )
        self.hear(move, reply)
        return timing
