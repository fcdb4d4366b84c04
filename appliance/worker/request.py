"""From a candidate and an item to a chat request. Whatever sends one builds it here."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from appliance.evalsets.item import Item
from appliance.ollama.reply import Reply
from appliance.ollama.room import prompt_tokens, text_tokens
from appliance.ollama.settings import deployed, from_modelfile, thinks, with_system
from appliance.ollama.wire import Messages, chat_body
from appliance.schema.base import digest
from appliance.schema.candidate import Candidate, Decoding
from appliance.schema.job import Job, Pin
from appliance.schema.manifest import Manifest
from appliance.schema.reasoning import ROOM
from appliance.schema.tally import Fault
from appliance.tasks.base import Task
from appliance.tasks.replies.text import conclusion, without_thinking
from appliance.worker.prompting import Asked, asked


class RequestBuilder:
    """How a job's requests are sent, and what is made of the last reply before it is read."""

    def __init__(self, job: Job, task: Task) -> None:
        candidate, manifest = job.candidate.merged(), job.bundle.manifest
        self._job, self._task, self._candidate = job, task, candidate
        self._talks = talks(candidate)
        self.decoding = decoding_for(candidate, job.model, manifest)
        self.usual_tokens = usual_tokens(candidate, manifest)
        at_once = not (thinks(self.decoding, job.model) or self._talks)
        self.alternatives = task.alternatives if at_once else 0
        self.concludes = self._talks and bool(line_stops(manifest))
        """Whether only the end of the reply is the answer."""
        self.first_tokens_only = bool(task.max_tokens) and at_once
        if self.first_tokens_only and task.max_tokens:
            self.decoding = self.decoding.model_copy(update={"max_tokens": None})
            self.usual_tokens = task.max_tokens

    def asked(self, item: Item, fixed: Sequence[Item] = (), similar: Sequence[Item] = ()) -> Asked:
        candidate = self._candidate
        return asked(candidate.prompt, self._task, item, candidate.decoding.constrained, fixed, similar)

    def request(
        self,
        item: Item,
        asking: Asked,
        built: Messages,
        schema: Mapping[str, Any] | None,
        turn: int,
        sized: Decoding,
    ) -> dict[str, Any]:
        """The body of one turn. `sized` is `decoding` with the limits that a `Room` has given it."""
        messages, seed = self.messages(asking, built), self._seed(item, turn)
        return chat_body(self._job.model, messages, sized, seed, schema, self.alternatives, asking.tools)

    def messages(self, asking: Asked, built: Messages) -> Messages:
        return with_system(built, self._job.model, replaced=asking.own_system)

    def tokens(self, asking: Asked) -> int:
        """An estimate of the prompt's, on the high side."""
        tools = text_tokens(json.dumps(asking.tools)) if asking.tools else 0
        return prompt_tokens(self.messages(asking, asking.messages()), self._job.model) + tools

    def _seed(self, item: Item, turn: int) -> int:
        """Under one seed all replies would draw the same random numbers, and be lucky or unlucky together."""
        seed = self._job.seed
        if not seed and (own := from_modelfile(self._job.model).get("seed", -1)) >= 0:
            return int(own)
        draw = [self._job.draw] * bool(self._job.draw)
        return int(digest([seed, item.key, turn, *draw])[:7], 16) if self.decoding.temperature else seed

    def whole(self, text: str) -> bool:
        """Whether a reply that was cut has given its answer already."""
        said = without_thinking(text).strip()
        if self.first_tokens_only:
            return bool(said)
        return not (self._talks or self._job.to_the_end or self._job.patch) and self._task.opens_with_answer(
            said
        )

    def finished(self, reply: Reply) -> Reply:
        if self.concludes:
            reply = replace(reply, text=conclusion(reply.text))
        if self.first_tokens_only and reply.fault is Fault.TOKEN_CAP:
            reply = replace(reply, fault=None)
        # The logprobs would be those of the trace.
        return replace(reply, alternatives=()) if reply.thought else reply


def decoding_for(candidate: Candidate, model: Pin, manifest: Manifest) -> Decoding:
    """What the model is sent, less the limits that are ours. `deepthink` uses a model's own thinking."""
    decoding = deployed(candidate.merged().decoding, model)
    deep = candidate.reasoning and candidate.reasoning.strategy == "deepthink"
    think = True if deep and model.can_think and not thinks(decoding, model) else decoding.think
    stop = manifest.harness.stop if manifest.harness else ()
    if talks(candidate):
        stop = tuple(string for string in stop if string not in line_stops(manifest))
    return decoding.model_copy(update={"think": think, "stop": decoding.stop + stop})


def samples(candidate: Candidate, model: Pin) -> bool:
    """Whether it may answer an item differently each time."""
    fixed = from_modelfile(model).get("seed", -1) >= 0
    return bool(deployed(candidate.merged().decoding, model).temperature) and not fixed


def usual_tokens(candidate: Candidate, manifest: Manifest) -> int:
    """The first cap on a reply, thinking aside."""
    return manifest.max_tokens + (ROOM[candidate.reasoning.strategy] if candidate.reasoning else 0)


def talks(candidate: Candidate) -> bool:
    """Whether it writes out its reasoning before the answer."""
    return candidate.reasoning is not None and candidate.reasoning.strategy != "flash"


def line_stops(manifest: Manifest) -> tuple[str, ...]:
    """An lm-eval task's stop strings that end a short answer, and would cut reasoning at its first line."""
    stops = manifest.harness.stop if manifest.harness else ()
    return tuple(string for string in stops if not any(map(str.isalnum, string)))
