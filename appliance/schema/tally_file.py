"""`tallies.jsonl`: the tallies behind a verdict, from which anyone can work it out again."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from appliance.schema.errors import BadInput
from appliance.schema.tally import Cell, Readings, Tally, of_rival

Arm = str
"""`baseline`, `best`, or `rival-N` for a further entry of a comparison."""
_HEADERS = (b'{"format":1}', b'{"format":2}')
"""Format 2 adds to what a tally counts, and further arms."""


@dataclass(frozen=True, slots=True)
class _Line:
    arm: Arm
    benchmark: str
    block: int
    seed: int
    perturbed: bool
    tally: Tally


def dump(arms: Mapping[Arm, Readings]) -> Iterator[bytes]:
    adapter = TypeAdapter(_Line)
    yield _HEADERS[-1] + b"\n"
    for arm, readings in arms.items():
        for cell in sorted(readings):
            yield adapter.dump_json(_Line(arm, *cell, readings[cell]), exclude_defaults=True) + b"\n"


def load(lines: Iterable[bytes]) -> dict[Arm, dict[Cell, Tally]]:
    adapter, remaining = TypeAdapter(_Line), iter(lines)
    if next(remaining, b"").strip() not in _HEADERS:
        raise BadInput("tallies.jsonl has a format that this appliance does not read. Upgrade the appliance.")
    arms: dict[Arm, dict[Cell, Tally]] = {}
    for number, text in enumerate(remaining, start=2):
        try:
            line = adapter.validate_json(text)
        except ValidationError:
            raise BadInput(f"tallies.jsonl, line {number}, is not a tally. The file is damaged.") from None
        arms.setdefault(line.arm, {})[Cell(line.benchmark, line.block, line.seed, line.perturbed)] = (
            line.tally
        )
    return arms


def unfolded(arms: Mapping[Arm, Readings], order: Sequence[Arm | None]) -> Mapping[Arm, Readings]:
    """With the rivals that lie inside the baseline's tallies as arms of their own. `order` starts with it."""
    baseline = arms.get("baseline", {})
    inside = order[1:] if any(tally.rivals for tally in baseline.values()) else ()
    return {**arms, **{arm: of_rival(baseline, index) for index, arm in enumerate(inside) if arm}}
