"""The planner and the screener. They choose from a menu of valid edits, so no reply can leave the space."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Union

from pydantic import Field, create_model

from appliance.agents.agent import Agent, Tools, one_line, one_of
from appliance.agents.briefing import briefing_for, menu_for, planner_view, screener_view
from appliance.schema.base import Frozen
from appliance.schema.paper import Passage
from appliance.schema.plan import MOST_RETRIEVALS
from appliance.schema.tally import Readings
from appliance.schema.tree import AgentLog, Origin
from appliance.search.changes import edited
from appliance.search.expanders import EXPANDERS
from appliance.search.field import Proposal
from appliance.search.lab import Situation

Retrieve = Callable[[str], Sequence[Passage]]

_SMALL = [name for name, expander in EXPANDERS.items() if expander.small]
_MOST_PROPOSALS = 3
_TOKENS_EACH = 256
_Sentence = Annotated[str, Field(min_length=10, max_length=200)]


class _Query(Frozen):
    query: Annotated[str, Field(min_length=3, max_length=120)]


class _Proposer:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    @property
    def log(self) -> AgentLog:
        return self.agent.log


class Planner(_Proposer):
    """It is told of the leader's mistakes by name, so its own words are stored only as `seal` gives them."""

    def __init__(
        self,
        agent: Agent,
        retrieve: Retrieve,
        mistakes: Callable[[Readings], Sequence[str]],
        seal: Callable[[str], str],
    ) -> None:
        super().__init__(agent)
        self._retrieve, self._mistakes, self._seal = retrieve, mistakes, seal
        self._passages: Sequence[Passage] = ()
        self._retrievals = 0

    def __call__(self, situation: Situation, room: int) -> list[Proposal]:
        menu = _Menu(situation, menu_for(situation), self._seal)
        if not menu.labels or not self.agent.calls_left:
            return []
        briefing, most = briefing_for(situation, menu.labels), min(room, _MOST_PROPOSALS)
        if not self._retrievals:
            topics = ", ".join(filter(None, (EXPANDERS[name].topic for name in situation.problem.expanders)))
            self._look_up(f"Improving a language model at {' and '.join(briefing.tasks)} tasks: {topics}")

        def reply(**others: type[Frozen]) -> Any:
            tools: Tools = {"propose": proposing(menu.pick(self._passages), most), **others}
            view = planner_view(briefing, self._passages, self._mistakes(situation.readings))
            return self.agent.call(view, tools, most * _TOKENS_EACH)

        may_retrieve = self._passages and self._retrievals < MOST_RETRIEVALS and self.agent.calls_left > 1
        called = reply(retrieve=_Query) if may_retrieve else reply()
        if isinstance(called, _Query):
            self._look_up(one_line(called.query))
            called = reply()
        return menu.proposals(self.agent, "planner", called.proposals) if called else []

    def _look_up(self, query: str) -> None:
        self._retrievals += 1
        self._passages = self._retrieve(query) or self._passages


class Screener(_Proposer):
    """It waits until the search has found something better than the baseline, or has begun to refine."""

    def __call__(self, situation: Situation, room: int) -> list[Proposal]:
        menu = _Menu(situation, menu_for(situation, _SMALL, parents=1))
        if not menu.labels or not (situation.leader.id or situation.stage == "refine"):
            return []
        view = screener_view(briefing_for(situation, menu.labels))
        called: Any = self.agent.call(view, {"tweak": proposing(menu.pick(), 1)}, _TOKENS_EACH)
        return menu.proposals(self.agent, "screener", called.proposals) if called else []


def _choosing(labels: Sequence[str], passages: Sequence[Passage] = (), **fields: Any) -> type[Frozen]:
    """One proposal. The change comes first, so that a model that cannot think argues for what it chose."""
    fields = {"change": (one_of(labels), ...), **fields, "hypothesis": (_Sentence, ...)}
    if passages:
        cited: Any = tuple[one_of([passage.id for passage in passages]), ...]  # type: ignore[misc]
        fields["cites"] = (cited, Field(default=(), max_length=2))
    return create_model("Wording" if "instruction" in fields else "Choice", __base__=Frozen, **fields)


def proposing(pick: Any, most: int) -> type[Frozen]:
    """The arguments of `propose` and of `tweak`."""
    proposals = (tuple[pick, ...], Field(min_length=1, max_length=most))
    return create_model("Proposals", __base__=Frozen, proposals=proposals)


class _Menu:
    """The search's edits and, where prompts may change, one sentence of the agent's own for the leader's."""

    def __init__(
        self, situation: Situation, edits: Mapping[str, Proposal], seal: Callable[[str], str] = str
    ) -> None:
        self._situation, self._edits, self._seal = situation, edits, seal
        own = f"your own instruction (node {situation.leader.id})"
        self._own = [own] if "prompt_tweak" in situation.problem.expanders else []
        self.labels = [*edits, *self._own]

    def pick(self, passages: Sequence[Passage] = ()) -> Any:
        kinds = [_choosing(list(self._edits), passages)] if self._edits else []
        kinds += [_choosing(self._own, passages, instruction=(_Sentence, ...))] if self._own else []
        return Union[tuple(kinds)]  # noqa: UP007

    def proposals(self, agent: Agent, source: Origin, picks: Sequence[Any]) -> list[Proposal]:
        found = [
            replace(
                proposal,
                source=source,
                hypothesis=self._seal(one_line(pick.hypothesis)),
                citations=tuple(dict.fromkeys(getattr(pick, "cites", ()))),
            )
            for pick in picks
            if (proposal := self._edits.get(pick.change) or self._worded(one_line(pick.instruction)))
        ]
        if not found:
            agent.discard()
        return found

    def _worded(self, sentence: str) -> Proposal | None:
        leader = self._situation.leader
        instruction = leader.candidate.prompt.instruction
        # A placeholder would move the item, the passages or the labels, and that is no small change.
        if len(sentence.split()) < 3 or {"{", "}"} & set(sentence):
            return None
        if (sentence := self._seal(sentence)) in instruction:
            return None
        candidate = edited(leader.candidate, "prompt.instruction", f"{instruction} {sentence}".lstrip())
        return Proposal(leader.id, candidate, "prompt_tweak")
