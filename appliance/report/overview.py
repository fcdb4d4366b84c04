"""A report's first section, with a row for each model, and its last, which says what to do next."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes

from appliance.report import entries
from appliance.report.canvas import BLUE, GREY, label, png
from appliance.report.document import Bullets, Paragraph, Plot, Quoted, Section
from appliance.report.words import capital, counted, metric_name
from appliance.schema.results import ModelRow, Results

_MOST_NAMED = 15


def models(results: Results) -> Section:
    if not (rows := results.table):
        return Section("Models", [])
    metrics = {metric_name(part.metric) for part in results.exam.parts if part.weight}
    what = capital(metrics.pop()) if len(metrics) == 1 else "Quality"
    blocks = entries.blocks(rows, what)
    drawn = [row for row in rows if row.seconds_per_item and (row.quality, row.agreement) != (None, None)]
    if len(drawn) > 1:
        caption = (
            "Up and to the left is what you want. Seconds are the model's own, without queueing or loading."
        )
        blocks.append(Plot("speed", caption, _speed_plot(drawn, what)))
    if results.cache_hits and rows[1:]:
        blocks.append(
            Paragraph("Some timings are an earlier run's, from the cache. --fresh takes them again.")
        )
    return Section("Models", blocks)


def next_steps(results: Results) -> Section:
    return Section("What to do next", [Bullets([Quoted(step) for step in _steps(results)])])


def _steps(results: Results) -> Iterator[str]:
    run, comparison = results.run_id, results.comparison
    if results.verdict == "switch":
        yield f"Deploy the winner: appliance runs winner {run} --modelfile"
    elif results.verdict == "keep":
        yield "Stay with the baseline. A spec with mode: v2 searches its prompt, retrieval and decoding."
    elif comparison and comparison.more_items:
        yield f"To settle it, import a new version with about {counted(comparison.more_items, 'more item')}."
    elif results.exam.by_agreement:
        yield "To learn which is better, compare again with --judge MODEL, or import expected answers."
    elif results.mode == "eval":
        yield f"Set other models beside this one: appliance compare {results.exam.parts[0].id} MODEL MODEL"
    if results.judge and not results.judge.check:
        yield f"Check the judge on known grades: appliance judge check FILE --judge {results.judge.name}"
    seen = "replies that differ" if results.exam.by_agreement else "wrong answers"
    yield f"See the {seen}: appliance runs inspect {run}"
    yield f"Keep signed evidence: appliance runs export {run} --out evidence.zip"


def _speed_plot(rows: Sequence[ModelRow], what: str) -> bytes:
    def draw(axes: Axes) -> None:
        spots = []
        for number, row in enumerate(rows, 1):
            bounds = (row.quality, row.low, row.high)
            if row.quality is None:
                bounds = (row.agreement, row.agreement_low, row.agreement_high)
            level, low, high = (100 * (bound or 0) for bound in bounds)
            seconds, colour = row.seconds_per_item or 0, GREY if row.arm == "baseline" else BLUE
            axes.vlines(seconds, low, high, colour, linewidth=1.4)
            axes.plot(seconds, level, "s" if row.arm == "baseline" else "o", color=colour, markersize=5)
            spots.append((level, seconds, label(row.name, f"(row {number} of the table)")))
        axes.set_xlim(0, 1.35 * max(seconds for _, seconds, _ in spots))
        width, height = axes.get_xlim()[1], axes.get_ylim()[1] - axes.get_ylim()[0]
        placed: list[tuple[float, float]] = []
        for level, seconds, name in sorted(spots, reverse=True)[:_MOST_NAMED]:
            # A name goes below those that it would run into.
            at = min([level, *(y - height / 20 for x, y in placed if abs(x - seconds) < width / 4)])
            placed.append((seconds, at))
            line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5} if at < level else None
            axes.annotate(name, (seconds, level), (seconds + width / 60, at), va="center", arrowprops=line)
        axes.set(xlabel="Seconds per item", ylabel=f"{what} (%), with 95% interval")
        axes.grid()

    return png(3.0, draw)
