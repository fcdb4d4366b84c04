"""The settings that a candidate's requests are sent with, once the bundle and the model are known."""

import re
from dataclasses import replace

from appliance.evalsets.item import Item
from appliance.ollama.reply import Reply
from appliance.ollama.settings import deployed, from_modelfile, thinks, with_system
from appliance.ollama.wire import Messages
from appliance.schema.base import digest
from appliance.schema.candidate import Candidate, Decoding
from appliance.schema.job import Job, Pin
from appliance.schema.manifest import Manifest
from appliance.schema.reasoning import ROOM
from appliance.schema.tally import Fault
from appliance.worker.graders.answers import without_thinking
from appliance.worker.graders.base import Grader

_CUE = re.compile(r".*\banswer(?:\*\*)?(?: is\b:?|:)(?:\*\*)?", re.IGNORECASE | re.DOTALL)


class Manner:
    """How a job's requests are sent, and what is made of the last reply before it is read."""

    def __init__(self, job: Job, grader: Grader) -> None:
        candidate, manifest = job.candidate.merged(), job.bundle.manifest
        self._job, self._grader = job, grader
        self._own_system = candidate.prompt.system is not None
        self._talks = talks(candidate)
        self.decoding = decoding_for(candidate, job.model, manifest)
        self.usual_tokens = usual_tokens(candidate, manifest)
        at_once = not (thinks(self.decoding, job.model) or self._talks)
        self.alternatives = grader.alternatives if at_once else 0
        self.concludes = self._talks and bool(line_stops(manifest))
        """Whether only the end of the reply is the answer."""
        self.first_tokens_only = bool(grader.max_tokens) and at_once
        if self.first_tokens_only and grader.max_tokens:
            self.decoding = self.decoding.model_copy(update={"max_tokens": None})
            self.usual_tokens = grader.max_tokens

    def messages(self, built: Messages) -> Messages:
        return with_system(built, self._job.model, replaced=self._own_system)

    def seed(self, item: Item, turn: int) -> int:
        """Under one seed all replies would draw the same random numbers, and be lucky or unlucky together."""
        seed = self._job.seed
        if not seed and (own := from_modelfile(self._job.model).get("seed", -1)) >= 0:
            return int(own)
        return int(digest([seed, item.key, turn])[:7], 16) if self.decoding.temperature else seed

    def whole(self, text: str) -> bool:
        """Whether a reply that was cut has given its answer already."""
        said = without_thinking(text).strip()
        if self.first_tokens_only:
            return bool(said)
        return not (
            self._talks or self._job.to_the_end or self._job.patch
        ) and self._grader.opens_with_answer(said)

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


def conclusion(text: str) -> str:
    """What follows the last "answer:" or "answer is", or else the last line."""
    text = without_thinking(text).strip()
    cue = _CUE.match(text)
    return (text[cue.end() :] if cue else text.rpartition("\n")[2]).strip()
