"""What is settled before a report is drawn: its agents' words, its passages, and the tallies' agreement."""

from collections.abc import Mapping, Sequence

from appliance.agents import reporter
from appliance.agents.agent import Agent
from appliance.agents.critic import looked_at
from appliance.agents.running import Agents
from appliance.governance.recompute import disagreements
from appliance.papers import library
from appliance.report.critic import prose
from appliance.report.render import drawn
from appliance.report.written import briefing
from appliance.runs.execute.journal import Journal
from appliance.schema.errors import ApplianceError
from appliance.schema.paper import Passage
from appliance.schema.results import Results
from appliance.schema.review import Objection, Review, Topic, Written
from appliance.schema.run import Run
from appliance.schema.tally import Readings
from appliance.schema.tally_file import Arm
from appliance.store.store import Store

_PASSAGES = 3


def reviewed(
    store: Store, run: Run, results: Results, arms: Mapping[Arm, Readings], journal: Journal
) -> Results:
    """The results with their review, and with the agents' requests counted."""
    found = [Objection(check="number", where="Scores", problem=text) for text in disagreements(results, arms)]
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
    crew, written, seen = Agents(store, run, journal, timed=False), [], []
    if writer := crew.agent("reporter"):
        for section, faults, shown in _reported(store, writer, results):
            written.append(section)
            found += faults
            passages |= {p.id: p for p in shown if section.text is None or p.id in section.text}
    if looker := crew.agent("critic"):
        for plot in drawn(results).plots:
            if (opinion := looked_at(looker, plot.name, plot.png)) is not None:
                seen.append(plot.name)
                found += opinion
    review = Review(
        written=tuple(written),
        passages=tuple(passages.values()),
        objections=tuple(found),
        figures_seen=tuple(seen),
        agents=tuple(agent.log for agent in (writer, looker) if agent),
    )
    return results.model_copy(update={"review": review, "requests": journal.requests})


def _stored(store: Store, name: str) -> Passage | None:
    """A damaged paper must not cost a finished run its report."""
    try:
        return library.passage(store, name)
    except ApplianceError:
        return None


def _reported(
    store: Store, agent: Agent, results: Results
) -> list[tuple[Written, list[Objection], Sequence[Passage]]]:
    def critic(topic: Topic, text: str, passages: Sequence[Passage]) -> list[Objection]:
        return prose.objections(topic, text, results, passages)

    numbers = briefing(results)
    sections: list[tuple[Written, list[Objection], Sequence[Passage]]] = []
    sections.append((*reporter.write(agent, "summary", numbers, (), critic), ()))
    if library.cards(store):
        from appliance.papers.collection import retrieve

        wanted = reporter.query(agent, numbers) or "; ".join(results.changes)
        if shown := retrieve(store, wanted, _PASSAGES).passages:
            sections.append((*reporter.write(agent, "literature", numbers, shown, critic), shown))
    return sections
