"""`appliance audit`."""

import csv
import json
import re
import sys
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from appliance.api.backend import call, local_store, server_url
from appliance.cli.output import AsJson, inert, say, show, show_json, show_table

if TYPE_CHECKING:
    from appliance.governance.auditing import LogCheck

app = typer.Typer()

_COLUMNS = ("seq", "at", "person", "action", "sets", "detail")
_FAULTS_SHOWN = 20


@app.command("list")
def list_entries(
    of_set: Annotated[str | None, typer.Option("--set", metavar="NAME", help="Or NAME/VERSION.")] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="From this day or time, in UTC.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Up to and including this one.")] = None,
    action: Annotated[str | None, typer.Option(help="Such as refusal, run.export or evalset.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV for a spreadsheet.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print who did what, oldest first."""
    from appliance.governance import auditing
    from appliance.schema.errors import BadInput

    if as_csv and as_json:
        raise BadInput("--csv and --json are two formats. Pass one.")
    start, end = _moment("--since", since, time.min), _moment("--until", until, time.max)
    if start and end and start > end:
        raise BadInput(f"--since {since} is after --until {until}. Swap them.")
    found = call(auditing.entries, of_set=of_set, since=start, until=end, action=action)
    rows = (
        (
            str(entry.seq),
            f"{entry.at:%Y-%m-%dT%H:%M:%SZ}",
            entry.person,
            entry.action,
            " ".join(entry.sets),
            json.dumps(entry.detail, ensure_ascii=False) if entry.detail else "",
        )
        for entry in found.entries
    )
    if as_json:
        show_json(found.entries)
    elif as_csv:
        csv.writer(sys.stdout, quoting=csv.QUOTE_ALL).writerows([_COLUMNS, *(map(_cell, r) for r in rows)])
    else:
        show_table(_COLUMNS, rows, "No entry matches.")
    if found.unreadable:
        say(f"Entry {found.unreadable[0]} is unreadable and not listed. Run `appliance audit verify`.")
        raise typer.Exit(1)


@app.command()
def checkpoint(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Keep this file on another machine.")],
    as_json: AsJson = False,
) -> None:
    """Check the log, and write a signed checkpoint of it."""
    from appliance.governance import auditing
    from appliance.governance.destination import delivering

    with delivering(None if server_url() else local_store(), out) as file:
        earlier = auditing.kept_checkpoint(out) if out.is_file() and out.stat().st_size else None
        taken = call(auditing.take_checkpoint, earlier=earlier)
        file.write(taken.signed.encode())
    if as_json:
        show_json({"path": out.absolute(), **taken.checkpoint.model_dump(), "faults": taken.check.faults})
    else:
        show(f"Wrote {out}, which vouches for the log up to entry {taken.checkpoint.seq}.")
    _fail_on_faults(taken.check)


@app.command()
def verify(
    kept: Annotated[
        list[Path] | None,
        typer.Option("--checkpoint", metavar="FILE", help="One kept elsewhere. Repeatable."),
    ] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="Trust these public keys only.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find any edit, gap or cut in the log."""
    from appliance.governance import auditing

    checkpoints = tuple(map(auditing.kept_checkpoint, kept or ()))
    check = call(auditing.verify, kept=checkpoints, key=auditing.kept_keys(key) if key else None)
    if as_json:
        show_json(check)
    elif check.ok:
        show(f"The audit log is intact: {check.entries:,} {'entry' if check.entries == 1 else 'entries'}.")
    _fail_on_faults(check)


def _fail_on_faults(check: "LogCheck") -> None:
    if check.ok:
        return
    say("The audit log fails verification. Compare it with a backup.")
    for fault in check.faults[:_FAULTS_SHOWN]:
        say(f"  {fault.message}")
    if len(check.faults) > _FAULTS_SHOWN:
        say(f"  And {len(check.faults) - _FAULTS_SHOWN:,} more, which --json lists.")
    raise typer.Exit(1)


def _moment(flag: str, text: str | None, time_of_day: time) -> datetime | None:
    from appliance.schema.errors import BadInput

    if text is None:
        return None
    try:
        if len(text) <= len("2025-12-01"):
            return datetime.combine(date.fromisoformat(text), time_of_day, UTC)
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise BadInput(f'{flag} "{text}" is not a date. Write 2025-12-01 or 2025-12-01T14:30.') from None
    # Times are listed to the second, so the end of a range takes in the whole of its second.
    microsecond = moment.microsecond or time_of_day.microsecond
    return moment.replace(tzinfo=moment.tzinfo or UTC, microsecond=microsecond)


def _cell(text: str) -> str:
    """Text that no spreadsheet takes for a formula, even one that splits the line at semicolons."""
    text = inert(text).replace("\n", " ").replace("\t", " ")
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", text)
