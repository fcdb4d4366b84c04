"""The hook on a run: the planner and the screener propose, pairs are kept, and the report is reviewed."""

from collections.abc import Sequence
from functools import partial

from appliance.agents import pairs, reporter
from appliance.agents.agent import Agent
from appliance.agents.critic import looked_at
from appliance.agents.preferences import preferences
from appliance.agents.proposers import Planner, Screener
from appliance.governance import learnt
from appliance.papers import collection, library
from appliance.papers.schema import Matches
from appliance.runs.execute.asking import Asker
from appliance.runs.execute.hooks import Source
from appliance.runs.execute.journal import Journal
from appliance.runs.execute.mistakes import mistakes, secrets_of
from appliance.schema.base import digest
from appliance.schema.errors import ApplianceError
from appliance.schema.paper import Passage
from appliance.schema.results import Results
from appliance.schema.review import Objection, Review
from appliance.schema.run import Run
from appliance.schema.tree import AgentName
from appliance.search.lab import History
from appliance.store import memo_rows
from appliance.store.store import Store

_PASSAGES = 3


def sources(store: Store, run: Run, journal: Journal) -> list[Source]:
    asker = Asker(store, run, journal)

    def retrieve(query: str) -> tuple[Passage, ...]:
        """What it finds is stored, since papers may be added before the run is replayed."""
        key = f"retrieved-{digest(query)}-{run.id}"
        if memo_rows.recall(store, key) is None:
            found = collection.retrieve(store, query, _PASSAGES) if asker.affords() else Matches()
            asker.count(found.by == "meaning")
            memo_rows.remember(store, key, found.model_dump_json())
        found = Matches.model_validate_json(memo_rows.recall(store, key) or "")
        if found.notice:
            journal.notice(found.notice)
        return found.passages

    secrets = secrets_of(store, run.plan)
    planner, screener = _agent(run, asker, "planner", secrets), _agent(run, asker, "screener")
    told, seal = partial(mistakes, store, run.plan), partial(learnt.sealed, store, secrets)
    return [Planner(planner, retrieve, told, seal), Screener(screener)] if planner and screener else []


def searched(store: Store, run: Run, history: History) -> None:
    pairs.keep(store, run, preferences(history))


def reviewed(store: Store, run: Run, journal: Journal, results: Results, review: Review) -> Review:
    found = list(review.objections)
    passages: dict[str, Passage] = {}
    for node in results.tree.nodes if results.tree else ():
        for name in node.citations:
            if passage := passages.get(name) or _stored(store, name):
                passages[name] = passage
            else:
                problem = f"node {node.id} cites [{name}], which is no stored passage"
                found.append(
                    Objection(check="citation", where="Hypotheses", problem=problem, outcome="withheld")
                )
    asker, written, seen = Asker(store, run, journal, timed=False), [], []
    if writer := _agent(run, asker, "reporter"):
        for section, faults, shown in reporter.sections(store, writer, results):
            written.append(section)
            found += faults
            passages |= {p.id: p for p in shown if section.text is None or p.id in section.text}
    if critic := _agent(run, asker, "critic"):
        # It loads matplotlib.
        from appliance.report.render import drawn

        for plot in drawn(results).plots:
            if (opinion := looked_at(critic, plot.name, plot.png)) is not None:
                seen.append(plot.name)
                found += opinion
    return Review(
        written=tuple(written),
        passages=tuple(passages.values()),
        objections=tuple(found),
        figures_seen=tuple(seen),
        agents=tuple(agent.log for agent in (writer, critic) if agent),
    )


def _agent(run: Run, asker: Asker, name: AgentName, secrets: Sequence[str] = ()) -> Agent | None:
    """None unless it takes part in the run."""
    if (settings := run.plan.agents.get(name)) is None:
        return None
    failed = f"The {name} gave no reply ({{}}), so rules do its work."
    return Agent(
        name,
        settings.model.name,
        partial(asker.answer, settings.model, failed=failed, secrets=secrets),
        settings.calls,
    )


def _stored(store: Store, name: str) -> Passage | None:
    """A damaged paper must not cost a finished run its report."""
    try:
        return library.passage(store, name)
    except ApplianceError:
        return None
