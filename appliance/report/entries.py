"""The table of models, as cells. Cheap to import: the terminal and the console show it too."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from appliance.report.document import Block, Bullets, Quoted, Table
from appliance.report.words import joined, percent, points, points_range
from appliance.schema.results import ModelRow


def table(rows: Sequence[ModelRow], quality: str = "Quality") -> Table:
    """A column is left out where no row has a figure for it."""
    columns: dict[str, Callable[[ModelRow], str | None]] = {
        f">{quality}": lambda row: _share(row.quality, row.low, row.high),
        ">Difference": lambda row: f"{points(d.estimate)} ({points_range(d)})" if (d := row.delta) else None,
        ">Agreement": lambda row: _share(row.agreement, row.agreement_low, row.agreement_high),
        ">Fixed": lambda row: _figure(row.fixed, ","),
        ">Broken": lambda row: _figure(row.broken, ","),
        ">Retrieval recall": lambda row: (
            None if row.retrieval_recall is None else percent(row.retrieval_recall)
        ),
        ">Items": lambda row: f"{row.items:,}" if len({one.items for one in rows}) > 1 else None,
        ">Errors": lambda row: _figure(sum(row.errors.values()) or None, ","),
        ">s/item": lambda row: _figure(
            row.seconds_per_item, ",.3f" if (row.seconds_per_item or 0) < 1 else ",.2f"
        ),
        ">Tokens/s": lambda row: _figure(row.tokens_per_second, ",.0f"),
        ">Memory": lambda row: _memory(row.memory_bytes),
        "Fits GPU": lambda row: {True: "yes", False: "no", None: None}[row.fits_gpu],
    }
    cells = {title: list(map(cell, rows)) for title, cell in columns.items()}
    kept = {title: column for title, column in cells.items() if any(column)}
    lines = [[row.name, *(column[at] or "-" for column in kept.values())] for at, row in enumerate(rows)]
    return Table(["Model", *kept], lines)


def blocks(rows: Sequence[ModelRow], quality: str = "Quality") -> list[Block]:
    """The table, and what is said of it."""
    said = [*filter(None, [standing(rows)]), *notes(rows)]
    if rows[1:]:
        said.append("The first row is the baseline, which the others are set against. Intervals are 95%.")
    return [table(rows, quality), *[Bullets(said)] * bool(said)]


def standing(rows: Sequence[ModelRow]) -> str | None:
    """Which entries cannot be told from the best, and the smallest and the fastest of those."""
    if not (near := [row for row in rows if row.near_best]):
        return None
    best = max(near, key=lambda row: row.delta.estimate if row.delta else 0)
    if len(near) == 1:
        return f"{best.name} is the best, and clearly ahead of the rest."
    others = joined([row.name for row in near if row is not best])
    said = f"{best.name} scores best, and {others} cannot be told from it."
    picks = [
        f"the {word} is {min(near, key=attrgetter(figure)).name}"
        for word, figure in (("smallest", "memory_bytes"), ("fastest", "seconds_per_item"))
        if all(getattr(row, figure) for row in near)
    ]
    return f"{said} Of those, {joined(picks)}." if picks else said


def notes(rows: Sequence[ModelRow]) -> list[str]:
    """What a reader needs in order to read the table."""
    found = []
    if rows[0].agreement is not None:
        found.append("The baseline samples, so its row shows how far it agrees with itself.")
    if any(row.arm is None for row in rows):
        searched = joined([row.name for row in rows if row.arm is None])
        found.append(f"The figures of {searched} are from the search's items, before any tweak.")
    return found


def _share(estimate: float | None, low: float | None, high: float | None) -> str | None:
    if estimate is None or low is None or high is None:
        return None
    return f"{percent(estimate)} ({percent(low)} to {percent(high)})"


def _figure(value: float | None, form: str) -> str | None:
    return None if value is None else format(value, form)


def _memory(size: int | None) -> str | None:
    return Quoted(f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB") if size else None
