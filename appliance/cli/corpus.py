"""`appliance corpus import | list`."""

from pathlib import Path
from typing import Annotated

import typer

from appliance.cli import bundles
from appliance.cli.bundles import option
from appliance.cli.output import AsJson

app = typer.Typer()


@app.command("import")
def import_(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A table, a text, HTML, docx or PDF file, or a folder.")
    ],
    name: bundles.Name,
    version: bundles.Version,
    input: Annotated[
        list[str] | None, option("--input", "COLUMN", "A table's text. May be repeated.")
    ] = None,
    target: Annotated[str | None, option("--target", "COLUMN", "Answers, for labelled examples.")] = None,
    id: bundles.Id = None,
    no_header: bundles.NoHeader = False,
    sheet: bundles.Sheet = None,
    delimiter: bundles.Delimiter = None,
    encoding: bundles.Encoding = None,
    language: bundles.Language = None,
    classification: bundles.Classification = None,
    no_approval: bundles.NoApproval = False,
    no_snippets: bundles.NoSnippets = False,
    pii: bundles.Pii = None,
    purpose: bundles.Purpose = None,
    retention_days: bundles.RetentionDays = None,
    allowed_roles: bundles.AllowedRoles = None,
    description: bundles.Description = None,
    manifest: bundles.ManifestFile = None,
    as_json: AsJson = False,
) -> None:
    """Turn documents or labelled examples into an immutable corpus."""
    bundles.run_import("corpus", context.params)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the corpora."""
    bundles.run_list("corpus", as_json)
