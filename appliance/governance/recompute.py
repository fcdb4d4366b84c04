"""Working a run's verdict out again from its tallies."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from appliance.schema.results import Results
from appliance.schema.tally import Readings
from appliance.schema.tally_file import Arm, unfolded
from appliance.search.outcome import conclude, strongest
from appliance.search.stopping import faults
from appliance.search.table import Entry, table

TOLERANCE = 1e-6
"""Room for another machine's floating point."""
_NAMES: Any = {"comparison": {"losses": {"__all__": {"name"}}}}
"""Tallies hold no names."""


def disagreements(results: Results, arms: Mapping[Arm, Readings]) -> list[str]:
    """Each stated figure that the tallies do not bear out, in a phrase. Empty if all is as stated."""
    arms = unfolded(arms, [row.arm for row in results.table])
    baseline, best = arms.get("baseline", {}), arms.get("best", {})
    compared = results.mode in ("v1", "compare") or _confirmed(results, baseline, best)
    challenged = compared or results.best or (results.tree and results.tree.winner)
    outcome = conclude(
        results.exam,
        results.mode,
        baseline,
        best if challenged else None,
        compared=compared,
        runner_up=results.runner_up,
        open_rivals=bool(results.open_rivals),
    )
    expected = to_jsonable_python(outcome, exclude=_NAMES)
    stated = results.model_dump(mode="json", include=set(expected), exclude=_NAMES)
    phrases = [phrase for key in expected for phrase in _differences(key, stated[key], expected[key])]
    phrases += faults(results.exam, baseline, best) if results.comparison and not results.replication else []
    return [*phrases, *_of_the_entries(results, arms)] if results.mode == "compare" else phrases


def _of_the_entries(results: Results, arms: Mapping[Arm, Readings]) -> Iterator[str]:
    """A comparison's table, and its choice of the rival that the verdict is about."""
    exam, rows, baseline = results.exam, results.table, arms["baseline"]
    entries = [Entry(row.model, row.name, row.arm, arms[row.arm or ""], baseline) for row in rows]
    if rows[1 + strongest(exam, "compare", baseline, [one.readings for one in entries[1:]])[0]].arm != "best":
        yield "best is not the strongest rival"
    if exam.rivals < len(rows) - 1:
        yield f"exam.rivals is {exam.rivals}, and the table has {len(rows) - 1}"
    found = table(exam, entries, rows[1].agreement is None, rows[0].agreement is not None, paired=False)
    # Fixed and broken items may come from per-sample scores, which a pack need not hold.
    stated, expected = ([row.model_dump(exclude={"fixed", "broken"}) for row in one] for one in (rows, found))
    yield from _differences("table", stated, expected)


def _confirmed(results: Results, baseline: Readings, best: Readings) -> bool:
    """Whether a search claims a comparison, or met all the blocks of one. A budget can end it before that."""
    exam = results.exam
    if not any(part.back for part in exam.parts):
        return False
    if results.comparison or (results.nothing_graded and results.scored_on == "sealed"):
        return True
    met = {(cell.benchmark, cell.block) for cell in baseline.keys() & best.keys()}
    return all(
        (part.id, block) in met
        for part in exam.parts
        for block in (*part.sealed_blocks, *(part.open_blocks if part.gated else ()))
    )


def _differences(key: str, stated: Any, expected: Any) -> Iterator[str]:
    if isinstance(stated, dict) and isinstance(expected, dict) and stated.keys() == expected.keys():
        for part in expected:
            yield from _differences(f"{key}.{part}", stated[part], expected[part])
    elif isinstance(stated, list) and isinstance(expected, list) and len(stated) == len(expected):
        for index, pair in enumerate(zip(stated, expected, strict=True)):
            yield from _differences(f"{key}[{index}]", *pair)
    elif isinstance(stated, dict | list) or isinstance(expected, dict | list):
        yield f"{key} has other parts than the tallies give"
    elif stated != expected and not (
        isinstance(stated, float)
        and isinstance(expected, float)
        and math.isclose(stated, expected, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    ):
        yield f"{key} is {stated}, and the tallies give {expected}"
