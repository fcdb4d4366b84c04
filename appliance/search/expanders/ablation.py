"""Undo a change made on the way here, or take away something that the baseline came with."""

from collections.abc import Iterator

from appliance.schema.candidate import Candidate
from appliance.search.changes import changes
from appliance.search.expanders.base import Edit, Expander
from appliance.search.lab import Problem


def _removals(problem: Problem, candidate: Candidate) -> Iterator[Edit]:
    yield from ((change.path, change.before) for change in changes(problem.baseline, candidate))
    yield from (("retrieval", None), ("examples", None), ("reasoning", None), ("prompt.instruction", ""))
    yield from ((f"prompt.{part}", "") for part in ("system", "task") if getattr(candidate.prompt, part))


ABLATION = Expander("ablation", "undoing a change, or removing a part of the baseline's prompt", _removals)
