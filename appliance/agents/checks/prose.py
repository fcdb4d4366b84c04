"""Checking what the reporter wrote."""

import re
from collections.abc import Iterator, Sequence

from appliance.agents.checks.citations import MARK, NAMED, cited, unfounded
from appliance.agents.checks.numbers import facts, states, wrong_numbers
from appliance.report.critic.claims import overclaims, sentences
from appliance.report.critic.names import Names
from appliance.report.written import TITLES
from appliance.schema.paper import Passage
from appliance.schema.results import Results
from appliance.schema.review import Check, Objection, Topic

_THIS_RUN = re.compile(
    r"\b(?:baseline|finalist|verdict|the change|(?:this|our) (?:run|experiment|results?)|here)\b", re.I
)
_VERDICT_WORDS = {"switch": "switch|adopt", "keep": "keep|retain", "inconclusive": "inconclusive"}


def objections(topic: Topic, text: str, results: Results, stored: Sequence[Passage]) -> list[Objection]:
    """Empty if the text may be released. `stored` holds the passages that it may cite."""
    found = [*_statements(topic, text, results, stored), *_as_a_whole(topic, text, results)]
    return [
        Objection(check=check, where=TITLES[topic], problem=problem)
        for check, problem in dict.fromkeys(found)
    ]


def _statements(
    topic: Topic, text: str, results: Results, stored: Sequence[Passage]
) -> Iterator[tuple[Check, str]]:
    passages, known = {passage.id: passage for passage in stored}, facts(results)
    for sentence in sentences(Names(results).masked(text) if topic == "summary" else text):
        yield from (("citation", problem) for problem in unfounded(sentence, passages))
        sources, bare = cited(sentence, passages), NAMED.sub("", MARK.sub("", sentence))
        if sources and not _THIS_RUN.search(bare):
            # It tells what a paper found, so the paper's numbers apply and the verdict does not.
            quoted = " ".join(f"{p.text} {p.doi} {p.year} {p.page}" for p in sources)
            problems = wrong_numbers(bare, [], quoted)
            yield from (
                ("number", p.replace("among the run's figures", "in the cited passage")) for p in problems
            )
            continue
        yield from (("number", problem) for problem in wrong_numbers(bare, known, "; ".join(results.changes)))
        yield from (("claim", problem) for problem in overclaims(bare, results))
        if topic == "literature" and not MARK.search(sentence):
            yield "citation", "a sentence cites no passage"


def _as_a_whole(topic: Topic, text: str, results: Results) -> Iterator[tuple[Check, str]]:
    said = [MARK.sub("", sentence).casefold() for sentence in sentences(text)]
    if len(set(said)) < len(said):
        yield "wording", "it repeats a sentence"
    if not re.search(r"[.!?][\"”)]?$", text):
        yield "wording", "it breaks off in a sentence"
    if topic != "summary":
        return
    if results.verdict and not re.search(_VERDICT_WORDS[results.verdict], text, re.I):
        yield "wording", f"it leaves out the verdict, {results.verdict}"
    if results.comparison:
        wanted = [results.comparison.delta]
    else:
        wanted = [benchmark.quality for benchmark in (results.best or results.baseline).benchmarks]
    if not any(states(text, interval) for interval in wanted):
        yield "wording", "it leaves out the main figure or its interval"
    if any(gate.status != "passed" for gate in results.gates) and "gate" not in text.lower():
        yield "wording", "it leaves out a gate that did not pass"
    if results.reason == "class_lost" and not re.search(r"class|segment", text, re.I):
        yield "wording", "it leaves out the class or segment that was lost"
