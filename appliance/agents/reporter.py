"""The reporter writes a report's opening sections, and writes again where the critic objects."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import Field, create_model

from appliance.agents.agent import Agent, one_line, one_of
from appliance.agents.checks.prose import objections
from appliance.papers import collection, library
from appliance.report.sentence import headline
from appliance.report.written import plain_summary
from appliance.schema.base import Frozen
from appliance.schema.paper import Passage
from appliance.schema.results import Results
from appliance.schema.review import Objection, Topic, Written
from appliance.store.store import Store

_TASKS: dict[Topic, str] = {
    "summary": "Write a summary of two or three sentences for a manager. Give the verdict if there is one, "
    "and the main figure with its 95% interval. Copy each number with its unit.",
    "literature": "In one or two sentences, say what the passages found that bears on this experiment. Each "
    "sentence names the passage that it rests on, and says only what that passage says.",
}
_SEARCH = "Give a few words with which to search the library for papers that bear on this experiment."
_TRIES: dict[Topic, int] = {"summary": 3, "literature": 2}
_MOST_FINDINGS = 5
_PASSAGES = 3


class _Summary(Frozen):
    text: str = Field(min_length=20, max_length=900)


class _Cite(Frozen):
    query: str = Field(min_length=3, max_length=120)


def sections(
    store: Store, agent: Agent, results: Results
) -> Iterator[tuple[Written, list[Objection], Sequence[Passage]]]:
    """Each with the faults of its rejected drafts, and the passages that it was shown."""
    numbers = "\n".join([*plain_summary(results), headline(results, names=False)])
    yield *_write(agent, "summary", numbers, (), results), ()
    if library.cards(store):
        call = agent.call({"numbers": numbers, "section": _SEARCH}, {"cite": _Cite}, 80)
        query = one_line(call.query) if isinstance(call, _Cite) else ""
        if shown := collection.retrieve(store, query or "; ".join(results.changes), _PASSAGES).passages:
            yield *_write(agent, "literature", numbers, shown, results), shown


def _write(
    agent: Agent, topic: Topic, numbers: str, passages: Sequence[Passage], results: Results
) -> tuple[Written, list[Objection]]:
    """The first draft that passes, if any does, and what was wrong with those before it."""
    view = {
        "passages": "\n".join(f"[{p.id}] {one_line(p.source)}: {one_line(p.text)}" for p in passages),
        "numbers": numbers,
        "section": _TASKS[topic],
    }
    tool = _Summary if topic == "summary" else _statements(passages)
    text = None
    found: list[Objection] = []
    for _ in range(min(_TRIES[topic], agent.calls_left)):
        if (call := agent.call(view, {"write": tool}, 400)) is None:
            continue
        draft = _text(call)
        if not (faults := objections(topic, draft, results, passages)[:_MOST_FINDINGS]):
            text = draft
            break
        agent.discard()
        found += faults
        view["findings"] = "\n".join(["Your last draft was rejected:", *(f"- {f.problem}" for f in faults)])
    outcome = {"outcome": "rewritten" if text else "replaced"}
    written = Written(topic=topic, text=text, shown=tuple(passage.id for passage in passages))
    return written, [fault.model_copy(update=outcome) for fault in dict.fromkeys(found)]


def _statements(passages: Sequence[Passage]) -> type[Frozen]:
    statement: Any = create_model(
        "statement",
        __base__=Frozen,
        passage=(one_of([passage.id for passage in passages]), ...),
        sentence=(Annotated[str, Field(min_length=20, max_length=400)], ...),
    )
    listed = Annotated[list[statement], Field(min_length=1, max_length=3)]
    return create_model("literature", __base__=Frozen, statements=(listed, ...))


def _text(call: Frozen) -> str:
    if isinstance(call, _Summary):
        return one_line(call.text)
    statements = call.model_dump()["statements"]
    return " ".join(f"{one_line(one['sentence']).rstrip('.')} [{one['passage']}]." for one in statements)
