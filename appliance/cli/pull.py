"""`appliance evalset pull`."""

import re
from typing import Annotated

import typer

from appliance.cli.output import AsJson, show, show_json

app = typer.Typer()


@app.command()
def pull(
    task: Annotated[str, typer.Argument(metavar="TASK", help="An lm-eval task or group, such as gsm8k.")],
    more_files: Annotated[list[str] | None, typer.Argument(metavar="[PATH]...", hidden=True)] = None,
    data_files: Annotated[
        list[str] | None,
        typer.Option(metavar="[SPLIT=]PATH ...", help="Local files or folders to read in place of the hub."),
    ] = None,
    num_fewshot: Annotated[
        int | None, typer.Option(metavar="N", help="Examples in each prompt. Default: the task's own number.")
    ] = None,
    version: Annotated[str | None, typer.Option(metavar="V", help="Default: from the content.")] = None,
    name: Annotated[str | None, typer.Option(metavar="N", help="Default: the task's name.")] = None,
    as_json: AsJson = False,
) -> None:
    """Save a public lm-eval benchmark as an eval set, for offline use."""
    from appliance.api import transfers
    from appliance.schema.errors import BadInput

    if more_files and not data_files:
        raise BadInput(
            f'Pull one task at a time. If "{more_files[0]}" is a file, put --data-files before it.'
        )
    by_split: dict[str, list[str]] = {}
    for given in (*(data_files or ()), *(more_files or ())):
        named = re.fullmatch(r"([\w-]+)=(.+)", given)
        split, path = named.groups() if named else ("test", given)
        by_split.setdefault(split, []).append(path)

    manifest = transfers.pull(task, version=version, data_files=by_split, num_fewshot=num_fewshot, name=name)
    if as_json:
        show_json(manifest)
        return
    show(f"{manifest.ref}: {manifest.rows:,} items. Metrics: {', '.join(manifest.metrics)}.")
    show(manifest.description)
    show(f"In a spec: {{id: {manifest.name}, source: public, dataset_version: {manifest.version}}}")
