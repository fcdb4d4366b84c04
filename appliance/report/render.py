"""Writes a run's report. It is drawn from the results alone, so it can hold no item and no reply."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from appliance.report import findings, judge, overview, provenance, replication
from appliance.report.breakdown import breakdown
from appliance.report.critic.release import released
from appliance.report.document import Document
from appliance.report.markdown import markdown
from appliance.report.page import page
from appliance.report.search import search
from appliance.report.sentence import headline
from appliance.report.settings import settings
from appliance.schema.results import Results
from appliance.schema.run import Summary
from appliance.system.files import write_whole

_TITLES = {"eval": "Evaluation", "compare": "Comparison", "v1": "Test of one change", "v2": "Tree search"}


def write_report(results: Results, folder: Path) -> Document:
    """Write `report.md`, `report.html` and `plots/*.png`. Equal results give equal files."""
    document = drawn(results)
    for plot in document.plots:
        write_whole(folder / "plots" / f"{plot.name}.png", plot.png)
    write_whole(folder / "report.md", markdown(document))
    write_whole(folder / "report.html", page(document))
    return document


def current_document(results: Results, replications: Sequence[Summary]) -> Document:
    """The report, with the replications that were made since it was sealed."""
    sealed = _kept(results.model_dump_json())
    cautions = [
        f"The replication {run.run_id} did not repeat this result. See Replications."
        for run in replications
        if run.replication and run.replication.holds is False
    ]
    added = [replication.mentions(replications)] if replications else []
    return replace(sealed, cautions=[*cautions, *sealed.cautions], sections=[*added, *sealed.sections])


@lru_cache(maxsize=8)
def _kept(results: str) -> Document:
    return drawn(Results.model_validate_json(results))


def drawn(results: Results) -> Document:
    """The report as the critic releases it."""
    document = released(draft(results), results)
    return replace(document, sections=[*document.sections, overview.next_steps(results)])


def draft(results: Results) -> Document:
    sections = [replication.section(results.replication), overview.models(results), judge.section(results)]
    sections += [] if results.exam.by_agreement else [findings.scores(results)]
    sections += [
        findings.gates(results),
        findings.losses(results),
        findings.errors(results),
        breakdown(results),
    ]
    sections += [
        findings.configurations(results),
        settings(results),
        provenance.notes(results),
        search(results),
    ]
    failed = results.nothing_graded or any(gate.status == "failed" for gate in results.gates)
    repeated = results.replication
    kind = f"Replication of {repeated.of}" if repeated else _TITLES[results.mode]
    return Document(
        title=f"{kind}, run {results.run_id}",
        headline=headline(results),
        tone="failed" if failed or (repeated and repeated.holds is False) else results.verdict or "plain",
        cautions=provenance.cautions(results),
        sections=[section for section in sections if section.blocks],
        footer=provenance.footer(results),
    )
