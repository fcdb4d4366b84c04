"""The sections that the reporter writes, their plain forms, and the passages that a report cites."""

from collections.abc import Sequence

from appliance.report.document import Block, Bullets, Code, Paragraph, Quoted, Section, Table
from appliance.report.findings import contenders
from appliance.report.words import counted, metric_name, percent, percent_range
from appliance.schema.results import Results
from appliance.schema.review import Review, Topic, Written
from appliance.schema.tree import AgentLog

TITLES: dict[Topic, str] = {"summary": "Summary", "literature": "In the literature"}

_MOST_BENCHMARKS = 5


def plain_summary(results: Results) -> list[str]:
    """What the reporter is told beside the headline. It names no class, segment or item."""
    lines = []
    for title, card in contenders(results).items():
        who = card.model if results.mode == "eval" else f"The {title.lower()}"
        lines += [
            f"{who} scores {percent(b.quality.estimate)} {metric_name(b.metric)} on {b.id} "
            f"(95% interval {percent_range(b.quality)})."
            for b in card.benchmarks[:_MOST_BENCHMARKS]
        ]
        lines.append(f"{who} uses {card.tokens_per_item:,.0f} tokens per item.")
    if results.tree:
        lines.append(f"The search tried {counted(len(results.tree.nodes) - 1, 'candidate')}.")
    return lines


def written_section(written: Written, results: Results) -> Section:
    assert results.review
    title = TITLES[written.topic]
    if written.text:
        model = next((log.model for log in results.review.agents if log.role == "reporter"), "a model")
        note = f"Written by {model}. The critic checked its numbers, citations and claims."
        return Section(title, [Paragraph(written.text), Paragraph(note)])
    note = "This is the plain section, since the reporter wrote none that passed the critic."
    if written.topic == "summary":
        return Section(title, [Bullets(plain_summary(results)), Paragraph(note)])
    lines = [f"[{p.id}] {p.source}" for p in results.review.passages if p.id in written.shown]
    return Section(
        title, [Paragraph("These passages came up for this run:"), Bullets(lines), Paragraph(note)]
    )


def cited_passages(review: Review) -> Section:
    blocks: list[Block] = []
    for passage in review.passages:
        blocks += [Paragraph(f"[{passage.id}] {passage.source}:"), Bullets([f"“{passage.text}”"])]
    return Section("Cited passages", blocks)


def agents_table(logs: Sequence[AgentLog]) -> list[Block]:
    rows = [
        [
            log.role,
            Code(log.model),
            f"{log.calls:,}",
            f"{log.unusable:,}",
            Quoted(", ".join(log.refused) or "-"),
        ]
        for log in logs
    ]
    return [Table(["Agent", "Model", ">Calls", ">Unusable", "Refused tools"], rows)] if rows else []
