"""One question to a model that helps a run: an agent, or the rewriter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from appliance.ollama.client import Client
from appliance.ollama.pinning import loaded, with_texts
from appliance.ollama.room import Room, prompt_tokens
from appliance.ollama.settings import AGENTS, for_helper
from appliance.schema.candidate import ModelRef
from appliance.schema.job import Pin


@dataclass(frozen=True, repr=False)
class Question:
    messages: Sequence[Mapping[str, Any]]
    schema: Mapping[str, Any]
    max_tokens: int
    """For the reply. A model that thinks is given more."""
    turn: int
    """Counts the asker's questions from 0, so that the same one asked again can get another answer."""


def ask_once(client: Client, entry: ModelRef, model: Pin, question: Question, seed: int) -> str | None:
    """One request. A reply that outruns its room is unusable, and rules do the work."""
    decoding, messages = for_helper(entry, with_texts(client, model), question.messages, AGENTS)
    room = Room(model, decoding).expect(question.max_tokens)
    # Another size would make Ollama load the model under test again.
    room.widen(num_ctx=loaded(client, model).num_ctx)
    room.fit(prompt_tokens(messages, model))
    reply = client.chat(model, messages, room.sized(decoding), seed=seed, schema=question.schema)
    return None if reply.fault else reply.text
