"""`appliance workers scale`, `sync` and `recycle`, which run on the admin host."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from appliance.cli.cluster import FileOption
from appliance.cli.output import AsJson, say, show, show_json

if TYPE_CHECKING:
    from appliance.cluster.operations.scaling import Scaled
    from appliance.cluster.site import Site

app = typer.Typer()


@app.command()
def scale(
    count: Annotated[int, typer.Argument(help="How many workers there should be.")],
    file: FileOption = None,
    as_json: AsJson = False,
) -> None:
    """Add or remove workers, and write the number into cluster.yaml. After a failure, run it again."""
    from appliance.cluster.operations.sync import overrule

    _show(overrule(_site(file), count, say), as_json)


@app.command()
def sync(file: FileOption = None, as_json: AsJson = False) -> None:
    """Renew the workers' credentials, scale to the count set in the GUI, and recycle those that are due."""
    from appliance.cluster.operations import sync as syncing

    _show(syncing.sync(_site(file), say), as_json)


@app.command()
def recycle(
    names: Annotated[list[str] | None, typer.Argument(help="Such as worker-02.", show_default=False)] = None,
    every: Annotated[bool, typer.Option("--all", help="Every worker, one after the other.")] = False,
    file: FileOption = None,
    as_json: AsJson = False,
) -> None:
    """Return workers to the clean image, each once its job has ended."""
    from appliance.cluster.operations import ledger, recycling
    from appliance.cluster.topology.hosts import hosts_of
    from appliance.schema.errors import BadInput

    if every == bool(names):
        raise BadInput("Name the workers to recycle, or give --all.")
    site = _site(file)
    chosen = names or [host.name for host in hosts_of(site.cluster, "worker")]
    with ledger.opened(site.folder) as opened:
        recycled = recycling.recycle(site, opened, chosen, say)
    if as_json:
        show_json({"recycled": recycled})
    else:
        show(f"Recycled {', '.join(recycled)}.")


def _site(file: Path | None) -> "Site":
    from appliance.cluster.site import Site
    from appliance.cluster.topology import description

    return Site(description.locate(file))


def _show(outcome: "Scaled", as_json: bool) -> None:
    if as_json:
        show_json(outcome)
        return
    changes = [
        f" {what.capitalize()}: {', '.join(who)}." for what, who in outcome if what != "workers" and who
    ]
    show(f"Workers: {outcome.workers}." + "".join(changes))
