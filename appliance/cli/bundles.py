"""The options and the rendering that `appliance evalset` and `appliance corpus` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from appliance.api.backend import call
from appliance.api.transfers import import_file
from appliance.cli.output import say, show, show_json, show_table

if TYPE_CHECKING:
    from appliance.evalsets.findings import Places
    from appliance.registry.datasets import Entry, ImportResult

Kind = Literal["evalset", "corpus"]

_SEALED = {"sealed_names", "sealed_attachments"}


def option(flag: str, metavar: str, summary: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=summary, show_default=False)


Name = Annotated[str, option("--name", "NAME", "Letters, digits, dots, dashes and underscores.")]
Version = Annotated[str, option("--version", "VERSION", "Such as 1 or 2025-12-01. A version never changes.")]
Id = Annotated[str | None, option("--id", "COLUMN", "Your ids. Results hold keyed hashes in their place.")]
NoHeader = Annotated[bool, typer.Option("--no-header", help="The file has no header: columns are 1, 2, ...")]
Sheet = Annotated[str | None, option("--sheet", "NAME", "Default: the one sheet that has the columns.")]
Delimiter = Annotated[str | None, option("--delimiter", "CHAR", "Default: comma, semicolon, tab or bar.")]
Encoding = Annotated[str | None, option("--encoding", "NAME", "Default: UTF-8, UTF-16 or Windows-1252.")]
Classification = Annotated[
    str | None, option("--classification", "LEVEL", "public, internal or confidential (the default).")
]
NoApproval = Annotated[bool, typer.Option("--no-approval", help="Let runs use it without an approval.")]
PublicNames = Annotated[
    bool, typer.Option("--public-names", help="Class, segment and field names are not confidential.")
]
NoSnippets = Annotated[bool, typer.Option("--no-snippets", help="Store no redacted snippets of replies.")]
Pii = Annotated[str | None, option("--pii", "STATUS", "Personal data in it. Default: what the scan finds.")]
Purpose = Annotated[str | None, option("--purpose", "PURPOSE", "evaluation_only, retrieval or training.")]
RetentionDays = Annotated[int | None, option("--retention-days", "N", "Default: 365, and no end if public.")]
AllowedRoles = Annotated[str | None, option("--allowed-roles", "R,...", "Default: eval_worker,data_steward.")]
Description = Annotated[str | None, option("--description", "TEXT", "A note for the manifest.")]
Language = Annotated[str | None, option("--language", "CODE", "Such as de or pt-BR. Default: detected.")]
ManifestFile = Annotated[Path | None, option("--manifest", "FILE", "Settings in YAML. Flags win over it.")]


def split(listed: str) -> list[str]:
    return [part.strip() for part in listed.split(",") if part.strip()]


def run_import(kind: Kind, given: dict[str, Any]) -> None:
    """Import with a command's parsed parameters. Those that the command lacks count as not given."""
    from appliance.evalsets.request import Layout

    as_named = (
        *Layout.model_fields,
        *("name", "version", "task", "description", "pii", "purpose", "retention_days", "language"),
        *("max_tokens", "block_size", "classes_of", "manifest", "join", "schema", "scorer", "rubric"),
    )
    options = {key: given.get(key) for key in as_named} | {
        "choices": split(given.get("choices") or ""),
        "classes": split(given.get("classes") or "") or None,
        "header": not given["no_header"],
        "find_groups": not given.get("no_group"),
        "chats": not given.get("as_text"),
        "ordered_lists": given.get("ordered") or None,
        "data_classification": given["classification"],
        "requires_approval": False if given["no_approval"] else None,
        "public_names": given.get("public_names") or None,
        "allowed_outputs": {"store_redacted_outputs": False if given["no_snippets"] else None},
        "allowed_roles": None if given["allowed_roles"] is None else split(given["allowed_roles"]),
        "prompt": {part: _prompt(given, part) for part in ("system", "template")},
    }
    result = import_file(kind, Path(given["file"]), options)
    _tell_findings(result)
    if given["as_json"]:
        stated = result.manifest.model_dump(exclude=_SEALED)
        show_json(stated | {"created": result.created} | result.findings.model_dump())
    else:
        _show_import(result)


def _prompt(given: dict[str, Any], part: str) -> object:
    if given.get(f"{part}_file") is None:
        return given.get(part)
    if given.get(part) is not None:
        raise typer.BadParameter(f"--{part} is given too. Keep one.", param_hint=f"--{part}-file")
    return {"file": str(given[f"{part}_file"])}


def run_list(kind: Kind, as_json: bool) -> None:
    from appliance.registry.datasets import list_bundles

    entries = call(list_bundles, kind=kind)
    if as_json:
        show_json([flat(entry) for entry in entries])
        return
    show_table(
        ("name", "version", "task", "rows", "classification", "approval", "expires", "status"),
        map(_line, entries),
        empty=f"There is none yet. Add one with `appliance {kind} import`.",
    )


def flat(entry: "Entry") -> dict[str, Any]:
    """The manifest's fields, with the bundle's state beside them."""
    fields = entry.model_dump(mode="json")
    manifest = fields.pop("manifest") or {}
    return {key: value for key, value in manifest.items() if key not in _SEALED} | fields


def _line(entry: "Entry") -> tuple[object, ...]:
    known: tuple[object, ...] = (None,) * 4
    if manifest := entry.manifest:
        task = "examples" if manifest.kind == "corpus" and not manifest.documents else manifest.task
        approval = "needed" if manifest.requires_approval else "no"
        known = (task, f"{manifest.rows:,}", manifest.data_classification, approval)
    return (entry.name, entry.version, *known, entry.expires_at and entry.expires_at.date(), entry.status)


def _tell_findings(result: "ImportResult") -> None:
    from appliance.evalsets.findings import listed

    found = result.findings

    def tell(places: "Places", what: str) -> None:
        if places.count:
            say(f"{what}: {places.count:,} ({listed(found.unit, places.at)}).")

    if found.lengths:
        read = ", ".join(f"{name} ({length:,})" for name, length in found.lengths.items())
        say(f"Read the columns, with their typical length in characters: {read}.")

    for notice in found.notices:
        say(notice)
    tell(found.empty_inputs, "Left out for an empty input")
    tell(found.empty_targets, "Left out for an empty target")
    kept = "left out" if result.manifest.documents else "kept"
    tell(found.duplicates, f"Duplicates of an earlier input, {kept}")
    tell(found.conflicting_duplicates, "Duplicates with a conflicting target")
    if found.repeated_ids:
        say(f"Rows that repeat an earlier id: {found.repeated_ids:,}.")
    if found.personal_data:
        kinds = ", ".join(f"{kind} in {rows:,}" for kind, rows in found.personal_data.items())
        say(f"Rows with likely personal data: {kinds}.")


def _show_import(result: "ImportResult") -> None:
    manifest = result.manifest
    sizes = {
        "row(s)": manifest.rows,
        "group(s)": manifest.groups,
        "class(es)": len(manifest.classes),
        "field(s)": len(manifest.fields),
    }
    facts = [f"{count:,} {what}" for what, count in sizes.items() if count]
    if manifest.kind == "evalset":
        facts += [f"task {manifest.task}", *["no labels"] * (not manifest.labelled)]
    facts += [f"language {manifest.language}"] * bool(manifest.language)
    facts.append(manifest.data_classification)
    facts.append("runs need approval" if manifest.requires_approval else "no approval needed")
    show(f"{'Imported' if result.created else 'Already imported'} {manifest.ref}: {', '.join(facts)}.")
