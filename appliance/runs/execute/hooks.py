"""What a feature may add to a run that is under way."""

from collections.abc import Sequence
from typing import Protocol

from appliance import features
from appliance.runs.execute.journal import Journal
from appliance.schema.results import Results
from appliance.schema.review import Review
from appliance.schema.run import Run
from appliance.schema.tree import AgentLog
from appliance.search.field import Proposal
from appliance.search.lab import History, Situation
from appliance.store.store import Store


class Source(Protocol):
    @property
    def log(self) -> AgentLog: ...

    def __call__(self, situation: Situation, room: int) -> Sequence[Proposal]:
        """Proposals for the next batch, in which it may fill `room` places."""


class Running(Protocol):
    def sources(self, store: Store, run: Run, journal: Journal) -> Sequence[Source]: ...

    def searched(self, store: Store, run: Run, history: History) -> None:
        """Hear of a finished search. A resumed run tells it again."""

    def reviewed(self, store: Store, run: Run, journal: Journal, results: Results, review: Review) -> Review:
        """The review with its additions, before the report is drawn."""


def running() -> list[Running]:
    return features.hooks("running")
