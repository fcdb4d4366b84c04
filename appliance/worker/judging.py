"""A worker's way to its judge, and the controls on which a judge is tried before it grades."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import mean
from typing import Any

from appliance.evalsets.item import Item, normalise
from appliance.ollama.client import Client
from appliance.ollama.pinning import loaded
from appliance.ollama.reply import Reply
from appliance.ollama.room import Room
from appliance.ollama.settings import for_helper
from appliance.ollama.wire import Messages
from appliance.schema.candidate import Decoding, ModelRef
from appliance.schema.job import CONTROLS, Job, Pin
from appliance.tasks import judging
from appliance.tasks.base import AskJudge
from appliance.tasks.judge import JudgeTask
from appliance.worker.rooms import Rooms

_JUDGE_TOKENS = 512
_LEAST_GAP = 0.25
"""How much more often a judge must accept an item's own reference than a control. A coin rarely does."""


def judge_of(job: Job, client_for: Callable[[Pin], Client], rooms: Rooms) -> AskJudge | None:
    if not (judge := job.judge):
        return None
    return asking(
        job.judge_ref or ModelRef(name=judge.name), judge, client_for, partial(rooms.of, job, judge)
    )


def asking(
    entry: ModelRef, judge: Pin, client_for: Callable[[Pin], Client], room_for: Callable[[Decoding], Room]
) -> AskJudge:
    def ask(asked: Messages, schema: dict[str, Any]) -> Reply:
        client, (decoding, messages) = client_for(judge), for_helper(entry, judge, asked)
        room = room_for(decoding).expect(_JUDGE_TOKENS)
        # Another size would make Ollama load it again, where it is also the candidate.
        room.widen(num_ctx=loaded(client, judge).num_ctx)
        return room.reply(messages, decoding, partial(client.chat, judge, messages, seed=0, schema=schema))

    return ask


def is_sound(task: JudgeTask, items: Sequence[Item]) -> bool:
    """Whether the judge tells an item's reference from an empty reply, and from another item's reference."""
    tried = items[:CONTROLS]

    def accepted(replies: Sequence[tuple[Item, str]]) -> float:
        return mean(task.rulings(item, judging.response(reply))[0] for item, reply in replies)

    empty = accepted([(item, "") for item in tried])
    if not (tried := [item for item in tried if item.target]):
        return empty < 1 - _LEAST_GAP
    own = accepted([(item, item.target) for item in tried])
    # Another reference may well meet a rubric, which can ask for a tone.
    others = (
        [] if task.manifest.attachments else [(one, other) for one in tried for other in _another(one, tried)]
    )
    return own - empty > _LEAST_GAP and (not others or own - accepted(others) > _LEAST_GAP)


def _another(item: Item, items: Sequence[Item]) -> list[str]:
    """The next reference that differs, if one does."""
    at = items.index(item)
    return [one.target for one in (*items[at:], *items) if normalise(one.target) != normalise(item.target)][
        :1
    ]
