"""The requests of a reasoning topology. What one turn passes to the next stays in this process."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from appliance.ollama.reply import Reply
from appliance.ollama.wire import Messages
from appliance.schema.reasoning import TURNS, Duty, Expertise, Reasoning, Strategy, Topology
from appliance.schema.tally import Fault
from appliance.tasks.replies.json_text import parsed
from appliance.tasks.replies.text import without_thinking

Schema = Mapping[str, Any]
Chat = Callable[[Messages, Schema | None, int], Reply]
"""Sends a turn's messages, with its schema. The number is the turn's index."""

_ROLES: dict[Expertise, str] = {
    "maths": "You are a mathematician, and exact in every calculation.",
    "code": "You are a senior programmer, and write correct, complete code.",
    "general": "You are a careful expert with wide general knowledge.",
}
_DUTIES: dict[Duty, str] = {
    "solve": "",
    "solve_anew": "Solve this by another method than the most obvious one.",
    "challenge": "Argue against the proposed answer. If another is better, give it.",
    "defend": "Weigh the objection. Defend the proposed answer, or correct it.",
    "review": "Review the proposed answer as its author's senior. Name any mistake, and correct it.",
    "decide": "Check the work above, and settle the question yourself, in the form that was asked for.",
}
_LABELS: dict[Duty, str] = {
    "solve": "Proposed answer",
    "solve_anew": "Independent answer",
    "challenge": "Objection",
    "defend": "Reply to the objection",
    "review": "Review",
}
_STRATEGIES: dict[Strategy, str] = {
    "flash": "Answer at once, with no explanation.",
    "concise": "Reason in two or three short sentences, then end with the final answer.",
    "deepthink": "Think it through step by step, check each step, then end with the final answer.",
}
_CHARACTERS_PER_TOKEN = 2.5
"""On the low side, since figures and code make short tokens and a note must not overflow the context."""
_LEAST_NOTE = 200


@dataclass(frozen=True, slots=True, repr=False)
class Note:
    """What an earlier turn said."""

    duty: Duty
    text: str

    @classmethod
    def of(cls, duty: Duty, reply: Reply) -> "Note":
        return cls(duty, without_thinking(reply.said).strip() or "(none)")


def turn_messages(
    asked: Messages,
    duty: Duty,
    strategy: Strategy,
    role: Expertise,
    notes: Sequence[Note],
    room: int,
) -> Messages:
    """The question's messages, made into one turn's. All turns of a role begin alike, and share a cache.

    `room` is the most tokens that they may take.
    """
    messages = [dict(message) for message in asked]
    if messages and messages[0]["role"] == "system":
        messages[0]["content"] = f"{_ROLES[role]}\n\n{messages[0]['content']}"
    else:
        messages.insert(0, {"role": "system", "content": _ROLES[role]})
    if messages[-1]["role"] != "user":
        messages.append({"role": "user", "content": ""})
    order = f"{_DUTIES[duty]} {_STRATEGIES[strategy]}".strip()
    free = room * _CHARACTERS_PER_TOKEN
    free -= len(order) + sum(len(message["content"]) for message in messages)
    each = max(int(free / max(len(notes), 1)), _LEAST_NOTE)
    # The end of a note holds its conclusion.
    shown = (f"{_LABELS[note.duty]}:\n{note.text[-each:]}" for note in notes)
    messages[-1]["content"] = "\n\n".join(filter(None, (messages[-1]["content"], *shown, order)))
    return messages


class Deliberation:
    """One answer's way through a topology. Each turn may have a model and a strategy of its own."""

    def __init__(self, topology: Topology, role: Expertise, asked: Messages, schema: Schema | None) -> None:
        self._turns, self._role, self._asked, self._schema = TURNS[topology], role, asked, schema
        self._notes: list[Note] = []
        self.wrapped = False
        """Whether the reply that was last asked for holds the answer inside a JSON object."""
        self.reply = Reply()
        """The latest turn's, with the tokens and seconds of all."""

    @property
    def turn(self) -> int:
        return len(self._notes)

    @property
    def at_last_turn(self) -> bool:
        return self.turn == len(self._turns) - 1

    @property
    def done(self) -> bool:
        return self.turn == len(self._turns) or self.reply.fault is Fault.CONTEXT_OVERFLOW

    def ask(self, strategy: Strategy, room: int, thinks: bool) -> tuple[Messages, Schema | None]:
        turn, schema = self._turns[self.turn], self._schema if self.at_last_turn else None
        # Held to the task's schema alone, a reply would have no room to reason in.
        self.wrapped = schema is not None and strategy != "flash" and not thinks
        read = [self._notes[earlier] for earlier in turn.reads]
        messages = turn_messages(self._asked, turn.duty, strategy, self._role, read, room)
        return messages, _with_room(schema) if schema is not None and self.wrapped else schema

    def hear(self, reply: Reply) -> None:
        """A note that was cut short is still used."""
        self._notes.append(Note.of(self._turns[self.turn].duty, reply))
        self.reply = replace(
            reply,
            text=_unwrapped(reply.text) if self.wrapped else reply.text,
            tokens=self.reply.tokens + reply.tokens,
            seconds=self.reply.seconds + reply.seconds,
            written=self.reply.written + reply.written,
            writing=self.reply.writing + reply.writing,
        )


def reasoned(
    reasoning: Reasoning,
    role: Expertise,
    asked: Messages,
    room: int,
    thinks: bool,
    schema: Schema | None,
    chat: Chat,
) -> Reply:
    """The last turn's reply, with the tokens and seconds of all."""
    talk = Deliberation(reasoning.topology, role, asked, schema)
    while not talk.done:
        talk.hear(chat(*talk.ask(reasoning.strategy, room, thinks), talk.turn))
    return talk.reply


def _with_room(schema: Schema) -> Schema:
    return {
        "type": "object",
        "properties": {"reasoning": {"type": "string"}, "answer": schema},
        "required": ["reasoning", "answer"],
        "additionalProperties": False,
    }


def _unwrapped(text: str) -> str:
    value = parsed(text)
    if isinstance(value, dict) and "answer" in value:
        return json.dumps(value["answer"], ensure_ascii=False)
    return text
