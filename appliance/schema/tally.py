"""What leaves a worker: additive counts, indexed into a manifest's vocabularies, with no free text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, lru_cache
from itertools import zip_longest
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, ConfigDict, TypeAdapter

from appliance.schema.base import digest


class Fault(StrEnum):
    """The candidate's own failures. The item scores zero."""

    NO_ANSWER = "no_answer"
    TOKEN_CAP = "token_cap"
    CONTEXT_OVERFLOW = "context_overflow"
    REPETITION = "repetition"
    PATCH_ERROR = "patch_error"


class Incident(StrEnum):
    """What befell an item, whether or not it then got an answer."""

    THOUGHT = "thought"
    """The model thought although it was asked not to."""
    UNCONSTRAINED = "unconstrained"
    """The reply does not follow the schema that it was held to."""
    SPLIT = "split"
    """A judge preferred whichever of two replies stood in one place."""
    # The rest is what patched code did or tried.
    NETWORK = "network"
    FILE = "file"
    PROCESSES = "processes"
    MEMORY = "memory"
    DISK = "disk"
    TIMEOUT = "timeout"
    PRINTED = "printed"
    CRASH = "crash"


_SHARED = AfterValidator(lru_cache(4096)(lambda counts: counts))
"""Small blocks have the same few counts over and over, so those that are read share one copy."""


@dataclass(frozen=True, slots=True)
class Tally:
    """The counts for one block, or any sum of them.

    A slotted dataclass of sparse tuples, because a run holds hundreds of thousands.
    """

    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    items: int = 0
    distinct: int = 0
    """Items that are not duplicates of an earlier one."""
    sums: tuple[float, ...] = ()
    """Per metric of the manifest, the sum of the items' scores."""
    classes: Annotated[tuple[tuple[int, int, int, int], ...], _SHARED] = ()
    """Rows of (class, items that have it, answers that gave it, right answers)."""
    segments: tuple[tuple[int, int, float], ...] = ()
    """Rows of (segment, items, sum of the first metric)."""
    fields: tuple[tuple[int, int, int | float], ...] = ()
    """Rows of (field, items that have it, right answers). A list can be partly right."""
    confusions: Annotated[tuple[tuple[tuple[int, int], int], ...], _SHARED] = ()
    """Rows of ((an item's class, the wrong class that was given), answers)."""
    retrieved: tuple[float, ...] = ()
    """The items that name their sources, and the sum of the shares of those that retrieval found."""
    errors: tuple[tuple[Fault, int], ...] = ()
    incidents: tuple[tuple[Incident, int], ...] = ()
    tokens: int = 0
    """Prompt and reply tokens together."""
    seconds: float = 0.0
    """The model's own time, without queueing or loading."""
    num_ctx: int = 0
    max_tokens: int = 0
    """With `num_ctx`, the largest that a request was sent with. A sum keeps the largest too."""
    written: int = 0
    writing: float = 0.0
    """With `written`, the replies' own part of `tokens` and `seconds`."""
    memory: int = 0
    off_gpu: int = 0
    """With `memory`, the loaded model's bytes, and those not on a GPU. A sum keeps the largest."""
    rivals: "tuple[Tally, ...]" = ()
    """Where other candidates answered in the same job, their tallies."""
    fixed: int = 0
    broken: int = 0
    """With `fixed`, for one of `rivals`: the items on which it scored higher than the baseline, and lower."""


class Cell(NamedTuple):
    """Where a candidate's tally belongs."""

    benchmark: str
    block: int
    seed: int = 0
    perturbed: bool = False


Readings = Mapping[Cell, Tally]
"""One candidate's tallies."""


def tally_digest(tally: Tally) -> str:
    """What a worker signs for a tally. Defaults are left out, so a new field changes no earlier digest."""
    return digest(_adapter().dump_python(tally, mode="json", exclude_defaults=True))


@cache
def _adapter() -> TypeAdapter[Tally]:
    return TypeAdapter(Tally)


def total(tallies: Iterable[Tally]) -> Tally:
    """The sum of tallies of one benchmark, without their `rivals`."""
    parts = list(tallies)
    return Tally(
        items=sum(part.items for part in parts),
        distinct=sum(part.distinct for part in parts),
        sums=tuple(map(sum, zip_longest(*(part.sums for part in parts), fillvalue=0.0))),
        classes=_add_rows(part.classes for part in parts),
        segments=_add_rows(part.segments for part in parts),
        fields=_add_rows(part.fields for part in parts),
        errors=_add_rows(part.errors for part in parts),
        incidents=_add_rows(part.incidents for part in parts),
        tokens=sum(part.tokens for part in parts),
        seconds=sum(part.seconds for part in parts),
        num_ctx=max((part.num_ctx for part in parts), default=0),
        max_tokens=max((part.max_tokens for part in parts), default=0),
        confusions=_add_rows(part.confusions for part in parts),
        retrieved=tuple(map(sum, zip(*(part.retrieved for part in parts if part.retrieved), strict=True))),
        written=sum(part.written for part in parts),
        writing=sum(part.writing for part in parts),
        memory=max((part.memory for part in parts), default=0),
        off_gpu=max((part.off_gpu for part in parts), default=0),
        fixed=sum(part.fixed for part in parts),
        broken=sum(part.broken for part in parts),
    )


def of_rival(readings: Readings, index: int) -> Readings:
    return {cell: tally.rivals[index] for cell, tally in readings.items()}


def _add_rows(tables: Iterable[Sequence[tuple[Any, ...]]]) -> tuple[Any, ...]:
    sums: dict[Any, list[Any]] = {}
    for table in tables:
        for key, *counts in table:
            sums[key] = [a + b for a, b in zip(sums[key], counts, strict=True)] if key in sums else counts
    return tuple((key, *counts) for key, counts in sorted(sums.items()))
