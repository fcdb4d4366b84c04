"""The sections that every report has: configurations, scores, gates and errors."""

from collections.abc import Iterator

import yaml

from appliance.report.document import (
    Alert,
    Block,
    Bullets,
    Code,
    Listings,
    Paragraph,
    Plot,
    Section,
    Table,
)
from appliance.report.interval_plot import differences_plot, levels_plot
from appliance.report.sentence import challenger, judged_gates, scored_on_quality
from appliance.report.words import capital, joined, metric_name, percent, percent_range, points, points_range
from appliance.schema.candidate import LEARNT
from appliance.schema.results import BenchmarkScore, Results, Scorecard
from appliance.schema.tally import Fault
from appliance.schema.verdict import Comparison, Gate, Interval

ADVICE: dict[str, str] = {
    Fault.NO_ANSWER: "The reply held no answer. Say in the prompt what form the answer takes, give "
    "examples, or set decoding.constrained: true.",
    Fault.TOKEN_CAP: "The reply was cut off. Raise max_tokens if the spec or the Modelfile sets it. "
    "Otherwise the reply ran away: ask for a shorter answer, or set decoding.constrained: true.",
    Fault.CONTEXT_OVERFLOW: "The prompt did not fit. Raise num_ctx if the spec or the Modelfile sets it. "
    "Otherwise retrieve fewer or smaller chunks, or choose a model with a longer context.",
    Fault.REPETITION: "Ollama aborted a reply that repeated itself. Raise decoding.repeat_penalty or the "
    "temperature a little.",
    Fault.PATCH_ERROR: "The patched code raised an error or broke a limit of its sandbox. Mend the patch.",
}

_ITEMS = {
    "all": "",
    "sealed": "These scores come from held-out items, which the search never read.",
    "search": "These scores come from the items that the search read. The leader's are optimistic.",
}


def contenders(results: Results) -> dict[str, Scorecard]:
    """The scorecards by title, the baseline's first."""
    if results.best is None:
        return {"Result" if results.mode == "eval" else "Baseline": results.baseline}
    return {"Baseline": results.baseline, challenger(results).capitalize(): results.best}


def benchmark_of(card: Scorecard, name: str) -> BenchmarkScore | None:
    return next((benchmark for benchmark in card.benchmarks if benchmark.id == name), None)


def configurations(results: Results) -> Section:
    listings = [
        (
            "All settings" if results.mode == "eval" else title,
            _yaml(card.candidate.model_dump(exclude_none=True, mode="json")),
        )
        for title, card in contenders(results).items()
    ]
    defaults = [
        (use.name, _yaml(use.model_dump(include={"prompt"})))
        for use in results.datasets
        if use.kind == "evalset"
    ]
    shown: list[Block] = [
        Listings(listings),
        Paragraph("Where a configuration sets no prompt, the benchmark's own applies:"),
        Listings(defaults),
    ]
    if results.best is None:
        return Section("Configuration", shown)
    worded = wording([("The wording", results.prompt_diff)] * bool(results.prompt_diff))
    return Section("What changed", [Bullets(results.changes or ["Nothing."]), *worded, *shown])


def wording(diffs: list[tuple[str, str]]) -> list[Block]:
    """Diffs of prompts, each under its title."""
    blocks: list[Block] = [Listings([one], "diff") for one in diffs if not LEARNT.fullmatch(one[1])]
    if len(blocks) < len(diffs):
        withheld = (
            "Wording that was learnt from confidential data is left out of sealed files, and goes with that "
            "data. While the data is there, `appliance report` and the console show it."
        )
        blocks.append(Paragraph(withheld))
    return blocks


def _yaml(settings: object) -> str:
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)


def scores(results: Results) -> Section:
    cards = contenders(results)
    names = [part.id for part in results.exam.parts if any(benchmark_of(c, part.id) for c in cards.values())]
    series = {
        title: [found.quality if (found := benchmark_of(card, name)) else None for name in names]
        for title, card in cards.items()
    }
    metrics = {metric_name(part.metric) for part in results.exam.parts}
    what = metrics.pop() if len(metrics) == 1 else "primary metric"
    blocks: list[Block] = [Paragraph(note)] if (note := _ITEMS[results.scored_on]) else []
    if results.scored_on == "sealed" and not all(part.weight for part in results.exam.parts):
        blocks.append(Paragraph("A benchmark of weight 0 is the exception: it is scored on all its items."))
    blocks += [
        Plot("scores", "Each benchmark's primary metric.", levels_plot(names, series, capital(what))),
        _score_table(results, names),
    ]
    if results.comparison:
        blocks += _difference(results, results.comparison)
    blocks.append(Table(["Measure", *(f">{title}" for title in cards)], list(_measures(results, names))))
    blocks += [Paragraph(f"Method on {use.name}: {use.method}") for use in results.datasets if use.method]
    return Section("Scores", blocks)


def gates(results: Results) -> Section:
    found = judged_gates(results)
    table = Table(
        ["Benchmark", "Result", "Rule", ">Items", ">Quality", ">Difference"], list(map(_gate, found))
    )
    return Section("Must-not-fail gates", [table] if found else [])


def losses(results: Results) -> Section:
    rows = [
        [
            loss.benchmark,
            f"{loss.kind} {loss.name}",
            f"{loss.items:,}",
            percent(loss.before),
            percent(loss.after),
            "accepted by the spec" if loss.accepted else Alert("blocks a switch"),
        ]
        for loss in (results.comparison.losses if results.comparison else ())
    ]
    note = "A class is measured by its recall. These figures are over all the items that both sides answered."
    titles = ["Benchmark", "Lost", ">Items", *(f">{title}" for title in contenders(results)), "Result"]
    return Section("Lost classes and segments", [Paragraph(note), Table(titles, rows)] if rows else [])


def errors(results: Results) -> Section:
    cards = contenders(results)
    rows = []
    for part in results.exam.parts:
        found = [benchmark_of(card, part.id) for card in cards.values()]
        for code in sorted({code for score in found if score for code in score.errors}):
            counts = [f"{s.errors.get(code, 0):,} of {s.items:,}" if s else "-" for s in found]
            rows.append([part.id, Code(code), *counts, ADVICE.get(code, "")])
    if not rows:
        return Section("Errors", [Paragraph("None: every reply held an answer that could be graded.")])
    titles = [">Items"] if len(cards) == 1 else [f">{title}" for title in cards]
    return Section(
        "Errors",
        [
            Paragraph("These items scored zero because no answer could be graded. They are in the scores."),
            Table(["Benchmark", "Code", *titles, "What to do"], rows),
        ],
    )


def _score_table(results: Results, names: list[str]) -> Table:
    cards = contenders(results)
    several = len(names) > 1
    rows = []
    for part in (part for part in results.exam.parts if part.id in names):
        found = [benchmark_of(card, part.id) for card in cards.values()]
        items = " / ".join(dict.fromkeys(f"{score.items:,}" for score in found if score))
        levels = [f"{percent(s.quality.estimate)} ({percent_range(s.quality)})" if s else "-" for s in found]
        rows.append([part.id, metric_name(part.metric), *[f"{part.weight:g}"] * several, items, *levels])
    titles = [f">{title} (95% interval)" for title in cards]
    return Table(["Benchmark", "Metric", *[">Weight"] * several, ">Items", *titles], rows)


def _difference(results: Results, comparison: Comparison) -> list[Block]:
    weights = ", ".join(f"{term} {weight:g}" for term, weight in results.exam.scorer.weights if weight)
    rows = [("Quality", comparison.quality_delta)]
    caption = "The verdict rests on the first row: the same items, paired. A point is a hundredth."
    if not scored_on_quality(results):
        rows.insert(0, ("Weighted score", comparison.delta))
        caption += f" The score's weights: {weights}."
    if len(comparison.by_benchmark) > 1:
        rows += [(f"on {name}", delta) for name, delta in comparison.by_benchmark.items()]
    what = f"{challenger(results).capitalize()} minus baseline"
    names, deltas = zip(*rows, strict=True)
    return [
        Plot("difference", caption, differences_plot(names, deltas, what, results.exam.scorer.margin)),
        Table(
            [what, ">Points", ">95% interval"],
            [[name, points(delta.estimate), points_range(delta)] for name, delta in rows],
        ),
    ]


def _measures(results: Results, names: list[str]) -> Iterator[list[str]]:
    cards = list(contenders(results).values())
    if len(names) > 1:
        yield ["Quality, the weighted mean", *(percent(card.quality) for card in cards)]
    for name in names:
        found = [benchmark_of(card, name) for card in cards]
        for metric in dict.fromkeys(m for s in found if s for m in s.metrics if m != s.metric):
            values = [percent(s.metrics[metric]) if s and metric in s.metrics else "-" for s in found]
            yield [f"{metric_name(metric)} on {name}", *values]
    if any(card.robustness is not None for card in cards):
        values = ["-" if card.robustness is None else percent(card.robustness) for card in cards]
        yield ["Robustness: quality on perturbed items", *values]
    yield ["Tokens per item", *(f"{card.tokens_per_item:,.1f}" for card in cards)]
    seconds = ["not timed" if c.seconds_per_item is None else f"{c.seconds_per_item:,.3f}" for c in cards]
    yield ["Model seconds per item", *seconds]


def _gate(gate: Gate) -> list[str]:
    rules = [f"at least {percent(gate.min_quality)}"] if gate.min_quality is not None else []
    if gate.tolerance is not None:
        rules.append(f"no proven loss, and a lower bound above {points(-gate.tolerance)} points")
    if gate.nothing_graded:
        rules.append("some reply that can be graded")
    status = gate.status if gate.status == "passed" else Alert(gate.status)
    return [
        gate.title,
        status,
        joined(rules),
        f"{gate.items:,}",
        percent(gate.quality),
        _delta(gate.delta),
    ]


def _delta(delta: Interval | None) -> str:
    return f"{points(delta.estimate)} ({points_range(delta)})" if delta else "-"
