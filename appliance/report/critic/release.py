"""Checking a whole report, and saying in it what was found."""

from collections.abc import Iterator
from dataclasses import replace

from appliance.report.critic.claims import overclaims, sentences
from appliance.report.critic.ledger import Ledger
from appliance.report.critic.names import Names
from appliance.report.document import (
    Alert,
    Block,
    Bullets,
    Code,
    Document,
    Facts,
    Paragraph,
    Picture,
    Plot,
    Quoted,
    Section,
    Table,
)
from appliance.report.words import counted
from appliance.report.written import agents_table, cited_passages, written_section
from appliance.schema.paper import PASSAGE_ID
from appliance.schema.results import Results
from appliance.schema.review import Objection, Review

TITLE = "The critic"

_MOST_SHOWN = 40


def released(draft: Document, results: Results) -> Document:
    """The draft's sound parts, with the reporter's sections before them and the findings after them."""
    review, names = results.review or Review(), Names(results)
    found = list(review.objections)
    sections = [written_section(written, results) for written in review.written]
    top = Section("Headline", [Paragraph(draft.headline), Bullets(draft.cautions)])
    found += _in_text(top, results, names)
    for section in draft.sections:
        faults = list(_in_text(section, results, names))
        blocks: list[Block] = [
            Paragraph(Alert(f"The critic objects: {fault.problem}.")) for fault in faults[:3]
        ]
        for block in section.blocks:
            if isinstance(block, Plot) and (flaws := figure_flaws(block)):
                faults += [
                    Objection(check="figure", where=block.name, problem=f, outcome="withheld") for f in flaws
                ]
                blocks.append(Paragraph(Alert(f"The figure {block.name} is withheld: {flaws[0]}.")))
            else:
                blocks.append(block)
        found += faults
        sections.append(Section(section.title, blocks))
    flagged = sum(fault.outcome == "flagged" and fault.check != "figure" for fault in found)
    caution = [f"The critic has {counted(flagged, 'open objection')} to this report. See {TITLE}."] * bool(
        flagged
    )
    sections += [cited_passages(review), _findings(found, review, len(draft.plots))]
    return replace(draft, cautions=[*caution, *draft.cautions], sections=[s for s in sections if s.blocks])


def figure_flaws(plot: Plot) -> list[str]:
    if not isinstance(drawn := plot.png, Picture):
        return ["nothing is known of how it was drawn"]
    flaws = ["it shows no data"] * (not drawn.points)
    flaws += [f"its {axis} axis has no label" for axis in drawn.unlabelled]
    return flaws + ["it shows no interval"] * bool(drawn.points and plot.estimates and not drawn.intervals)


def _in_text(section: Section, results: Results, names: Names) -> Iterator[Objection]:
    ledger = Ledger(results, section.title)
    stored = {passage.id for passage in results.review.passages} if results.review else set()
    found = []
    for block in section.blocks:
        for text in _texts(block):
            unknown = [
                name for name in PASSAGE_ID.findall(text) if f"[{name}]" in text and name not in stored
            ]
            found += [
                ("citation", f"[{name}] is no stored passage")
                for name in unknown
                if not isinstance(text, Quoted)
            ]
            if isinstance(text, Code | Quoted):
                continue
            line = names.masked(text)
            found += [("number", problem) for problem in ledger.wrong(line)]
            # A replication's sentences give the original's verdict.
            if isinstance(block, Paragraph) and not results.replication:
                found += [("claim", p) for one in sentences(line) for p in overclaims(one, results)]
    return (
        Objection(check=check, where=section.title, problem=problem)
        for check, problem in dict.fromkeys(found)
    )


def _texts(block: Block) -> list[str]:
    match block:
        case Paragraph(text) | Plot(_, text):
            return [text]
        case Bullets(lines):
            return list(lines)
        case Facts(pairs):
            return [value for _, value in pairs]
        case Table(_, rows):
            return [cell for row in rows for cell in row]
        case _:
            return []


def _findings(found: list[Objection], review: Review, figures: int) -> Section:
    seen = (
        f" A vision model also looked at {len(review.figures_seen)} of them." if review.figures_seen else ""
    )
    lead = (
        "Numbers were checked against the results, citations against stored passages, claims against the "
        f"verdict, and {counted(figures, 'figure')} for data, labels and intervals.{seen} "
        f"That gave {counted(len(found), 'finding') if found else 'no finding'}."
    )
    # What still stands comes first.
    found = sorted(found, key=lambda fault: fault.outcome in ("rewritten", "replaced"))
    rows = [
        [f.where, f.check, f.problem, Alert(f.outcome) if f.outcome == "flagged" else f.outcome]
        for f in found
    ]
    blocks: list[Block] = [Paragraph(lead)]
    blocks += [Table(["Where", "Check", "Finding", "Outcome"], rows[:_MOST_SHOWN])] if rows else []
    return Section(TITLE, [*blocks, *agents_table(review.agents)])
