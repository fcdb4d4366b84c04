"""What the tallies show beside the scores, and a reader should know."""

from collections import Counter
from collections.abc import Iterator, Mapping

from appliance.schema.candidate import Candidate
from appliance.schema.tally import Incident, Readings, Tally, total
from appliance.search.changes import changes, phrase

_OF_THE_PATCH = {
    Incident.NETWORK: "tried to use the network, which the sandbox does not have",
    Incident.FILE: "tried to reach files outside its workspace, which the sandbox hides",
    Incident.PROCESSES: "tried to start processes, which the sandbox limits",
    Incident.MEMORY: "ran into the sandbox's memory limit",
    Incident.DISK: "filled its workspace",
    Incident.TIMEOUT: "ran into the sandbox's time limit",
    Incident.PRINTED: "printed text, which was dropped",
    Incident.CRASH: "crashed or returned a value of the wrong shape",
}
_MUCH_SLOWER = 2


def summed(readings: Readings) -> Tally:
    """Over all benchmarks, so only its counts, limits and costs mean anything."""
    return total(readings.values())


def incidents(arms: Mapping[Candidate, Tally]) -> Iterator[str]:
    patched: Counter[Incident] = Counter()
    for candidate, tally in arms.items():
        counts, name = dict(tally.incidents), candidate.model.name
        patched.update({incident: n for incident, n in counts.items() if incident in _OF_THE_PATCH})
        if count := counts.get(Incident.THOUGHT):
            yield f"{name} thought in spite of think: false, on {count:,} prompts. It was given the room."
        if count := counts.get(Incident.UNCONSTRAINED):
            yield (
                f"Constrained output did not apply to {name}: Ollama ignored the schema on {count:,} of the "
                "prompts. The replies were graded as they came. A newer Ollama may apply it."
            )
        if count := counts.get(Incident.SPLIT):
            yield f"For {name}, the judge's pick changed with the order on {count:,} pairs, which are ties."
    for incident, count in sorted(patched.items()):
        yield f"The patch {_OF_THE_PATCH[incident]} ({incident}, on {count:,} of the prompts)."


def applied_changes(baseline: Candidate, best: Candidate, tally: Tally) -> tuple[str, ...]:
    """How `best` differs, without a claim to a constraint that the server ignored."""
    ignored = Incident.UNCONSTRAINED in dict(tally.incidents)
    return tuple(
        "constrained output asked for, but not applied"
        if ignored and change.path == "decoding.constrained"
        else phrase(change)
        for change in changes(baseline, best)
    )


def slowness(baseline: Readings, best: Readings, name: str, timed_here: bool) -> Iterator[str]:
    """On the items that both met."""
    before, after = (
        sum(arm[cell].seconds for cell in baseline.keys() & best.keys()) for arm in (baseline, best)
    )
    if before and after >= _MUCH_SLOWER * before:
        source = "" if timed_here else " Some of these timings are an earlier run's."
        yield f"The {name} is much slower: it takes {after / before:,.1f} times as long per item.{source}"
