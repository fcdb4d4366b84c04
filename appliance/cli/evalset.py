"""`appliance evalset import | list | show | verify`."""

from pathlib import Path
from typing import Annotated

import typer

from appliance.api.backend import call
from appliance.cli import bundles
from appliance.cli.bundles import option
from appliance.cli.output import AsJson, show, show_json, show_table
from appliance.tasks import IMPORTABLE

app = typer.Typer()

_Version = Annotated[str | None, option("--version", "VERSION", "Or write NAME/VERSION.")]
_TASKS = f"One of {', '.join(IMPORTABLE)}. Default: inferred from the targets."


@app.command("import")
def import_(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TSV, JSON, JSONL, xlsx or Parquet.")],
    name: bundles.Name,
    version: bundles.Version,
    input: Annotated[
        list[str], option("--input", "COLUMN", "A text or a chat for the model. May be repeated.")
    ],
    target: Annotated[
        str | None, option("--target", "COLUMN", "The expected answer. Default: a chat's last turn, or none.")
    ] = None,
    join: Annotated[Path | None, option("--join", "FILE", "A second file with the targets, by --id.")] = None,
    task: Annotated[str | None, option("--task", "TASK", _TASKS)] = None,
    id: bundles.Id = None,
    segment: Annotated[
        str | None, option("--segment", "COLUMN", "A category to break scores down by.")
    ] = None,
    group: Annotated[
        str | None, option("--group", "COLUMN", "Rows with the same value are related, and count once.")
    ] = None,
    no_group: Annotated[
        bool, typer.Option("--no-group", help="Do not group threads, or by a column such as customer_id.")
    ] = False,
    as_text: Annotated[
        bool, typer.Option("--as-text", help="Send a chat as one text, not as turns.")
    ] = False,
    tools: Annotated[
        str | None, option("--tools", "COLUMN|FILE", "The tools that the model is offered.")
    ] = None,
    source: Annotated[
        str | None, option("--source", "COLUMN", "The document or passage that retrieval should find.")
    ] = None,
    schema: Annotated[Path | None, option("--schema", "FILE", "json: a JSON Schema for the reply.")] = None,
    ordered: Annotated[bool, typer.Option("--ordered", help="json: the order of a list counts.")] = False,
    scorer: Annotated[
        Path | None, option("--scorer", "FILE", "Python with score(reply, target, row).")
    ] = None,
    rubric: Annotated[Path | None, option("--rubric", "FILE", "Named criteria for a judge, in YAML.")] = None,
    language: bundles.Language = None,
    classes: Annotated[str | None, option("--classes", "NAME,...", "label, labels: all the classes.")] = None,
    classes_of: Annotated[
        str | None, option("--classes-of", "SET", "label: offer the model all the classes of that set.")
    ] = None,
    choices: Annotated[
        str | None, option("--choices", "COLUMN,...", "choice: the options' columns, or one with a list.")
    ] = None,
    entry_point: Annotated[
        str | None, option("--entry-point", "COLUMN", "code: the function that the tests' check() takes.")
    ] = None,
    setup: Annotated[str | None, option("--setup", "COLUMN", "code: source that the tests need.")] = None,
    no_header: bundles.NoHeader = False,
    sheet: bundles.Sheet = None,
    delimiter: bundles.Delimiter = None,
    encoding: bundles.Encoding = None,
    system: Annotated[str | None, option("--system", "TEXT", "The default system text.")] = None,
    template: Annotated[
        str | None, option("--template", "TEXT", "The default message, with {input} or {COLUMN}.")
    ] = None,
    system_file: Annotated[Path | None, option("--system-file", "FILE", "--system, from a file.")] = None,
    template_file: Annotated[
        Path | None, option("--template-file", "FILE", "--template, from a file.")
    ] = None,
    max_tokens: Annotated[int | None, option("--max-tokens", "N", "A reply's usual length.")] = None,
    block_size: Annotated[
        int | None, option("--block-size", "N", "Default: 5 items, and 1 if public.")
    ] = None,
    classification: bundles.Classification = None,
    no_approval: bundles.NoApproval = False,
    no_snippets: bundles.NoSnippets = False,
    public_names: bundles.PublicNames = False,
    pii: bundles.Pii = None,
    purpose: bundles.Purpose = None,
    retention_days: bundles.RetentionDays = None,
    allowed_roles: bundles.AllowedRoles = None,
    description: bundles.Description = None,
    manifest: bundles.ManifestFile = None,
    as_json: AsJson = False,
) -> None:
    """Turn a file into an immutable eval set."""
    bundles.run_import("evalset", context.params)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the eval sets."""
    bundles.run_list("evalset", as_json)


@app.command("show")
def show_(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="Alone, it stands for the version imported last.")
    ],
    version: _Version = None,
    as_json: AsJson = False,
) -> None:
    """Print the manifest of an eval set or corpus. Items are never printed."""
    from appliance.registry.datasets import show_bundle
    from appliance.schema.documents import to_yaml

    fields = bundles.flat(call(show_bundle, **_reference(name, version)))
    if as_json:
        show_json(fields)
        return
    del fields["blocks"]["uneven"]
    show(to_yaml({key: value for key, value in fields.items() if value not in (None, "", [], {})}).rstrip())


@app.command()
def verify(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Default: every bundle.")] = None,
    version: _Version = None,
    as_json: AsJson = False,
) -> None:
    """Check that eval sets and corpora are as they were imported. Exits with 1 if one is damaged."""
    from appliance.registry.datasets import verify_bundles
    from appliance.schema.errors import ApplianceError

    reference = {"version": version} if name is None else _reference(name, version)
    entries = call(verify_bundles, **reference)
    if as_json:
        shown = {"name", "version", "status", "problem"}
        show_json([entry.model_dump(include=shown) | {"ok": not entry.problem} for entry in entries])
    else:
        rows = [(e.name, e.version, e.problem or ("deleted" if e.tombstone else "intact")) for e in entries]
        show_table(("name", "version", "result"), rows, empty="There is no bundle to check.")
    if damaged := [f"{entry.name}/{entry.version}" for entry in entries if entry.problem]:
        raise ApplianceError(
            f"Damaged: {', '.join(damaged)}. Restore from a backup, or import the data under a new version."
        )


def _reference(text: str, version: str | None) -> dict[str, str | None]:
    name, _, inline = text.partition("/")
    if inline and version not in (None, inline):
        raise typer.BadParameter(f"the name says {inline}. Give the version once.", param_hint="--version")
    return {"name": name, "version": inline or version}
