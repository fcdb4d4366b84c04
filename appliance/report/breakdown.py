"""Scores per class, segment and field."""

from collections.abc import Iterator, Mapping, Sequence

from appliance.report.document import Block, Heading, Paragraph, Plot, Quoted, Section, Table
from appliance.report.findings import benchmark_of, contenders
from appliance.report.interval_plot import levels_plot
from appliance.report.words import capital, metric_name, percent, percent_range
from appliance.schema.exam import Part
from appliance.schema.manifest import WIN_RATE
from appliance.schema.results import BenchmarkScore, ClassScore, Results, SliceScore
from appliance.schema.verdict import wilson

MOST_PLOTTED = 25
"""A plot shows the weakest rows. Its table has all of them."""

_MOST_IN_A_MATRIX = 10
_TOKENS = (
    "The names of classes, segments and fields are confidential, so numbers stand for them here. "
    "The command appliance report, and the console, show the names for as long as the set exists."
)

_Rows = Mapping[str, Mapping[str, SliceScore]]
"""By contender, then by name."""


def breakdown(results: Results) -> Section:
    blocks: list[Block] = []
    for number, part in enumerate(results.exam.parts, 1):
        cards = contenders(results).items()
        found = {title: score for title, card in cards if (score := benchmark_of(card, part.id))}
        blocks += _benchmark(part, number, found)
    scores = results.baseline.benchmarks
    named = ((b.id, row.name) for b in scores for rows in (b.classes, b.segments, b.fields) for row in rows)
    if any(name.startswith(f"{benchmark}#") for benchmark, name in named):
        blocks.insert(0, Paragraph(_TOKENS))
    return Section("In detail", blocks)


def _benchmark(part: Part, number: int, found: Mapping[str, BenchmarkScore]) -> Iterator[Block]:
    classes = {title: {row.name: row for row in score.classes} for title, score in found.items()}
    recalls = {title: {name: _recall(row) for name, row in rows.items()} for title, rows in classes.items()}
    plotted = False
    if names := _weakest_first(recalls):
        yield Heading(f"{part.id}, per class")
        yield _plot(f"classes_{number}", recalls, names, "Recall")
        yield _class_table(classes, names)
        yield from _confusions(part, *list(found.items())[-1])
        plotted = True

    first = part.metric if part.metric == WIN_RATE else part.metrics[0]
    for kind, metric in (
        ("segment", metric_name(first)),
        ("tool" if part.task == "tools" else "field", "accuracy"),
    ):
        slices = {
            title: {row.name: row for row in (score.segments if kind == "segment" else score.fields)}
            for title, score in found.items()
        }
        if names := _weakest_first(slices):
            yield Heading(f"{part.id}, per {kind}: {metric}")
            # Each plot costs more time than all the text, so a benchmark gets one.
            if not plotted:
                yield _plot(f"{kind}s_{number}", slices, names, capital(metric))
                plotted = True
            yield _slice_table(kind, slices, names)


def _confusions(part: Part, title: str, score: BenchmarkScore) -> Iterator[Block]:
    if not score.confusions:
        return
    yield Heading(f"{part.id}, confusion matrix: {title.lower()}")
    wrong = {(one.true, one.given): one.items for one in score.confusions}
    commonest = sorted(wrong, key=lambda pair: -wrong[pair])
    kept = set(list(dict.fromkeys(name for pair in commonest for name in pair))[:_MOST_IN_A_MATRIX])
    rows = [row for row in score.classes if row.name in kept or len(score.classes) <= _MOST_IN_A_MATRIX]

    def cell(true: ClassScore, given: ClassScore) -> str:
        count = round(true.recall * true.items) if true is given else wrong.get((true.name, given.name), 0)
        return Quoted(f"{count:,}" if count else "·")

    some = " These are the classes that are confused most." * (len(rows) < len(score.classes))
    yield Paragraph(f"A row is the true class, and a column the class that was given.{some}")
    cells = [[true.name, *(cell(true, given) for given in rows)] for true in rows]
    yield Table(["True class", *(f">{row.name}" for row in rows)], cells)


def _recall(row: ClassScore) -> SliceScore:
    return SliceScore(name=row.name, items=row.items, score=row.recall)


def _weakest_first(rows: _Rows) -> list[str]:
    """Ordered by the last contender that has each name."""
    latest = {name: row for by_name in rows.values() for name, row in by_name.items()}
    return sorted(latest, key=lambda name: (not latest[name].items, latest[name].score, name))


def _plot(stem: str, rows: _Rows, names: Sequence[str], what: str) -> Plot:
    shown = names[:MOST_PLOTTED]
    series = {
        title: [wilson(r.score, r.items) if (r := by_name.get(name)) and r.items else None for name in shown]
        for title, by_name in rows.items()
    }
    which = "Weakest first" if shown == names else f"The weakest {len(shown)} of {len(names):,}"
    caption = f"{which}. The intervals are Wilson's, and take the items as independent."
    return Plot(stem, caption, levels_plot(shown, series, what))


def _items(rows: Mapping[str, Mapping[str, SliceScore | ClassScore]], name: str) -> str:
    counts = (f"{by_name[name].items:,}" for by_name in rows.values() if name in by_name)
    return " / ".join(dict.fromkeys(counts))


def _class_table(classes: Mapping[str, Mapping[str, ClassScore]], names: Sequence[str]) -> Table:
    def cells(row: ClassScore | None) -> list[str]:
        if row is None:
            return ["-"] * 3
        return [percent(row.precision), percent(row.recall) if row.items else "-", percent(row.f1)]

    paired = len(classes) > 1
    titles = [
        f">{title} {measure}" if paired else f">{measure.capitalize()}"
        for title in classes
        for measure in ("precision", "recall", "F1")
    ]
    rows = [
        [name, _items(classes, name), *(cell for rows in classes.values() for cell in cells(rows.get(name)))]
        for name in names
    ]
    return Table(["Class", ">Items", *titles], rows)


def _slice_table(kind: str, slices: _Rows, names: Sequence[str]) -> Table:
    def cell(row: SliceScore | None) -> str:
        if row is None:
            return "-"
        return f"{percent(row.score)} ({percent_range(wilson(row.score, row.items))})"

    return Table(
        [kind.capitalize(), ">Items", *(f">{title} (95% interval)" for title in slices)],
        [[name, _items(slices, name), *(cell(rows.get(name)) for rows in slices.values())] for name in names],
    )
