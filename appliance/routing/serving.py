"""`route serve`: a trained router as a model, with a deadline for each request."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from appliance.evalsets.item import Item
from appliance.ollama.gateway.rules import Refusal
from appliance.routing import checkpoints
from appliance.routing.model.router import Router
from appliance.routing.model.scheduler import Request
from appliance.routing.schema.router import SavedRouter
from appliance.routing.schema.spec import LONGEST_BUDGET
from appliance.routing.setup import Setup
from appliance.routing.worker.live import Live, warm_up
from appliance.routing.worker.workload import no_text
from appliance.schema.base import digest
from appliance.schema.person import Person
from appliance.serving.listening import Place, listen
from appliance.serving.model import Asking, Listener, Said, malformed
from appliance.serving.permit import check_standing, cleared_to_serve
from appliance.store.store import Store

_DEADLINE_HEADER = "X-Deadline"


def serve(store: Store, person: Person, router: str, deadline: float | None, place: Place) -> None:
    checkpoint = checkpoints.find(store, router)
    setup = checkpoints.reopened(store, person, checkpoint)
    approval_id = cleared_to_serve(store, person, setup.plan, "route", checkpoint.name)

    async def run() -> None:
        workload = setup.workload()
        async with setup.client() as client:
            await warm_up(workload, client, setup.embedder, checkpoint.menu)
            live = Live(workload, client, setup.embedder, checkpoint.menu, Router.of(checkpoint, False, 0))
            await live.note_memory()
            allowed = partial(check_standing, store, person, setup.plan, "evaluation", approval_id)
            await listen(store, _Routed(checkpoint, setup, live, deadline), place, allowed)

    with no_text():
        asyncio.run(run())


class _Routed:
    def __init__(self, checkpoint: SavedRouter, setup: Setup, live: Live, deadline: float | None) -> None:
        self.name, self.tag = checkpoint.name, str(checkpoint.version)
        self._setup, self._live, self._menu = setup, live, checkpoint.menu
        self._deadline = deadline or self._menu.budget.high
        self.routes: Mapping[str, Callable[[], object]] = {"/api/load": self._load}
        self.shown: dict[str, Any] = {
            "modified_at": checkpoint.created_at.isoformat(),
            "digest": digest(checkpoint),
            "details": {"format": "router", "family": "router", "families": ["router"]},
            "model_info": {
                "general.architecture": "router",
                "router.version": checkpoint.version,
                "router.models": list(self._menu.endpoints),
                "router.trained_deadlines": [self._menu.budget.low, self._menu.budget.high],
            },
            "parameters": f"deadline {self._deadline:g}",
            "capabilities": ["completion"],
        }

    async def check(self) -> None:
        await asyncio.gather(self._live.note_memory(), asyncio.to_thread(self._setup.confirm_models))

    async def answer(self, asking: Asking, listener: Listener | None) -> Said:
        turns = asking.chat.turns
        for key in ("tools", "format", "response_format", "logprobs"):
            if asking.body.get(key):
                raise malformed(f"A router answers as it was measured, so it takes no {key}. Leave that out.")
        if any(turn["role"] == "tool" or "tool_calls" in turn for turn in turns):
            raise malformed("A router takes text alone. Leave tool calls out.")
        if turns[-1]["role"] != "user":
            raise malformed("The last message must be the user's, and hold the question.")
        routed = Request(self._live.now(), self._seconds(asking))
        reply = await self._live.answer(routed, Item(asking.chat.question), turns[:-1], listener)
        _check_ending(routed)
        assert routed.plan is not None
        topology, role = self._menu.plans[routed.plan]
        moves = [dict(zip(("model", "strategy"), self._menu.moves[at], strict=True)) for at in routed.moves]
        return Said(
            replace(reply, seconds=routed.seconds, tokens=routed.tokens, written=routed.written),
            {"route": {"topology": topology, "role": role, "turns": moves, "on_time": routed.on_time}},
        )

    def _seconds(self, asking: Asking) -> float:
        if not isinstance(options := asking.body.get("options") or {}, dict):
            raise malformed("options must be an object.")
        given = (
            asking.headers.get(_DEADLINE_HEADER) if options.get("deadline") is None else options["deadline"]
        )
        if given is None:
            return self._deadline
        with suppress(TypeError, ValueError, OverflowError):
            if not isinstance(given, bool) and 0 < (seconds := float(given)) <= LONGEST_BUDGET:
                return seconds
        raise malformed(
            f"A deadline is a number of seconds, above 0 and at most {LONGEST_BUDGET:,}. "
            f"Give it as options.deadline, or in the header {_DEADLINE_HEADER}."
        )

    def _load(self) -> dict[str, Any]:
        watcher, now = self._live.scheduler.watcher, self._live.now()
        lanes = [lane._asdict() | watcher.reading(lane, now)._asdict() for lane in watcher.lanes]
        return {"window_seconds": watcher.window, "requests_per_second": watcher.rate(now), "lanes": lanes}


def _check_ending(routed: Request) -> None:
    if routed.ending == "declined":
        raise Refusal(
            503,
            "declined",
            f"The router expects no useful answer within {routed.budget:g} s at this load. "
            "Try again later, or give a longer deadline.",
        )
    if routed.ending == "cancelled":
        raise Refusal(
            504, "late", f"There was no answer within the deadline of {routed.budget:g} s. Give a longer one."
        )
