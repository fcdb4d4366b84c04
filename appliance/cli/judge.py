"""`appliance judge check`."""

from pathlib import Path
from typing import Annotated

import typer

from appliance.api.backend import call
from appliance.cli.output import AsJson, say, show, show_json

app = typer.Typer()


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help="Replies or pairs, with their known grades.")],
    judge: Annotated[
        str, typer.Option(metavar="MODEL", help="NAME, or ollama://NAME@URL.", show_default=False)
    ],
    as_json: AsJson = False,
) -> None:
    """Measure a judge against grades that you know. Reports give its latest check."""
    from appliance.report.judge import facts
    from appliance.results import judge_checks
    from appliance.schema.candidate import ModelRef
    from appliance.schema.documents import validate

    model = validate(ModelRef, judge, "--judge")
    found = judge_checks.check(call, file, model, lambda done, of: say(f"Judged {done:,} of {of:,}."))
    if as_json:
        show_json(found)
    else:
        show("\n".join(f"{title:<13} {text}" for title, text in (("Judge", found.judge), *facts(found))))
