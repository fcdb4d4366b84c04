"""`appliance evalset expire | withdraw`."""

from typing import TYPE_CHECKING, Annotated

import typer

from appliance.api.backend import call, server_url, untouched_store
from appliance.cli.output import AsJson, say, show, show_json

if TYPE_CHECKING:
    from appliance.governance.retention import Sweep

app = typer.Typer()


@app.command()
def expire(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List them, and delete nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete the items and snippets of expired sets and corpora."""
    from datetime import UTC, datetime

    from appliance.accounts.local_user import local_person
    from appliance.governance import administration, retention

    if server_url():
        sweep = call(administration.due) if dry_run else call(retention.expire)
    else:
        store = untouched_store()
        sweep = retention.expire(store, local_person(store), datetime.now(UTC), dry_run)
    _render(sweep, as_json, "Nothing is due for deletion.")


@app.command()
def withdraw(
    name: Annotated[str, typer.Argument(metavar="NAME", help="An eval set or corpus, or NAME/VERSION.")],
    reason: Annotated[str, typer.Option(help="Why. It goes into the tombstone and the audit log.")],
    version: Annotated[str | None, typer.Option(help="Needed if there are several.")] = None,
    all_versions: Annotated[bool, typer.Option("--all-versions", help="Withdraw every version.")] = False,
    as_json: AsJson = False,
) -> None:
    """Stop the runs on a set or corpus, destroy its key, and delete its items for good."""
    from appliance.accounts.local_user import local_person
    from appliance.governance import retention
    from appliance.governance.policy_file import written_policy
    from appliance.schema.errors import BadInput

    name, slash, suffix = name.partition("/")
    if slash and version not in (None, suffix):
        raise BadInput(f"{name}/{suffix} and --version {version} disagree. Give the version once.")
    version = suffix if slash else version
    if all_versions and version is not None:
        raise BadInput(f"--all-versions and the version {version} disagree. Give one of them.")
    if server_url():
        sweep = call(retention.withdraw, name=name, version=version, reason=reason, all_versions=all_versions)
    else:
        # Nothing here opens the database, so the key is destroyed whatever state that is in.
        store = untouched_store()
        person = local_person(store, written_policy(store))
        sweep = retention.withdraw(store, person, name, version, reason, all_versions)
    _render(sweep, as_json, f"The items of {name} were already deleted.")


def _render(sweep: "Sweep", as_json: bool, nothing: str) -> None:
    if as_json:
        show_json(sweep)
    elif not sweep.deleted:
        show(nothing)
    else:
        for done in sweep.deleted:
            show(done.sentence("Would delete" if sweep.dry_run else "Deleted"))
    for message in sweep.unreadable:
        say(f"Not checked. {message}")
    if sweep.unreadable:
        raise typer.Exit(1)
