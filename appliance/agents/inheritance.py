"""Carrying another search's winner into this one's space."""

from appliance.schema.candidate import Candidate, Examples, Retrieval
from appliance.schema.reasoning import Reasoning
from appliance.search.changes import edited, setting
from appliance.search.expanders import EXPANDERS
from appliance.search.lab import Problem
from appliance.search.mutations import edits, effective


def inherited(problem: Problem, winner: Candidate, wording: bool) -> Candidate:
    """The baseline, with each of the winner's settings that this search could reach by itself.

    So it names no model, endpoint, corpus, example or patch that the run was not cleared for.
    """
    start, expanders = problem.baseline, problem.expanders
    if winner.model.name != start.model.name:
        for path, model in edits(problem, start, "model_swap"):
            start = edited(start, path, model) if model.name == winner.model.name else start
    if wording and "prompt_tweak" in expanders:
        start = edited(start, "prompt", winner.prompt)
    if "rag_toggle" in expanders:
        start = edited(start, "retrieval", _retrieval(problem, winner.retrieval))
    if "few_shot" in expanders and winner.examples and _in_pool(problem, winner.examples):
        start = edited(start, "examples", winner.examples)
    if not winner.examples and "ablation" in expanders:
        start = edited(start, "examples", None)
    for part in ("strategy", "topology"):
        if winner.reasoning and part in expanders:
            update: dict[str, object] = {part: getattr(winner.reasoning, part)}
            start = edited(start, "reasoning", (start.reasoning or Reasoning()).model_copy(update=update))
    # In the expanders' own order, since top_p has no edits at temperature 0.
    for expander in (name for name in EXPANDERS if name in expanders):
        for path, value in edits(problem, start, expander):
            option = expander != "ablation" and path.startswith(("decoding.", "retrieval."))
            start = edited(start, path, value) if option and setting(winner, path) == value else start
    return effective(problem, start)


def _retrieval(problem: Problem, theirs: Retrieval | None) -> Retrieval | None:
    """A winner that retrieved from another corpus gets this run's."""
    return theirs and (problem.baseline.retrieval or problem.retrieval)


def _in_pool(problem: Problem, examples: Examples) -> bool:
    pool = problem.example_pool
    same_corpus = pool and (pool.corpus, pool.version) == (examples.corpus, examples.version)
    return bool(pool and same_corpus and {*examples.ids} <= {*pool.ids})
