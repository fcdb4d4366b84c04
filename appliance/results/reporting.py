"""A completed run's report as it stands today, with its replications. The sealed copy is never touched."""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from appliance.governance import audit, evidence
from appliance.governance.destination import delivering
from appliance.runs import records
from appliance.runs.replication import replications
from appliance.schema.base import Frozen, Name
from appliance.schema.errors import BadInput
from appliance.schema.evidence import STATEMENT
from appliance.schema.person import Person
from appliance.store.store import Store

if TYPE_CHECKING:
    from appliance.report.document import Document


class Report(Frozen):
    run_id: str
    headline: str
    markdown: str
    """It links to each plot as `plots/NAME.png`."""
    html: str
    """One page that loads nothing."""
    plots: dict[Name, str] = Field(description="By name, a PNG in base64.")
    replications: tuple[str, ...]

    def files(self) -> dict[str, bytes]:
        plots = {f"plots/{name}.png": base64.b64decode(png) for name, png in self.plots.items()}
        return {"report.html": self.html.encode(), "report.md": self.markdown.encode(), **plots}


class Brief(Frozen):
    markdown: str


def report(store: Store, person: Person, run_id: str) -> Report:
    """Draw a completed run's report again: plots, Markdown and HTML, with its replications."""
    from appliance.report.markdown import markdown
    from appliance.report.page import page

    drawn = document(store, person, run_id)
    return Report(
        run_id=run_id,
        headline=drawn.headline,
        markdown=markdown(drawn),
        html=page(drawn),
        plots={plot.name: base64.b64encode(plot.png).decode() for plot in drawn.plots},
        replications=tuple(run.run_id for run in replications(store, person, run_id)),
    )


def document(store: Store, person: Person, run_id: str) -> "Document":
    from appliance.report.render import current_document

    run, results = records.completed(store, person, run_id)
    audit.record(store, person, "run.report", sets=run.plan.refs, run=run.id)
    return current_document(results, replications(store, person, run.id))


def evidence_pack(store: Store, person: Person, run_id: str) -> bytes:
    """A sealed run's evidence pack, as a zip file, for a client that cannot reach the object store."""
    file = io.BytesIO()
    evidence.pack(store, person, run_id, file)
    return file.getvalue()


def save(made: Report, own: Store | None, out: Path) -> list[str]:
    """Write a report's files into a folder, in place of an earlier report's. `own` is the caller's store."""
    if (out / STATEMENT).exists():
        raise BadInput(
            f"{out} holds a sealed run, whose report must stay as it is. Give --out another folder."
        )
    files = made.files()
    for name, content in files.items():
        with delivering(own, out / name) as file:
            file.write(content)
    return list(files)


def brief(store: Store, person: Person, run_id: str) -> Brief:
    """A run's verdict and its table of models, in Markdown."""
    from appliance.report.for_ci import markdown

    return Brief(markdown=markdown(records.show(store, person, run_id)))
