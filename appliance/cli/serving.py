"""The options of a command that offers a model, and what it prints."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from appliance.cli import tls
from appliance.cli.output import say, show_json

if TYPE_CHECKING:
    from appliance.serving.listening import Place, Served

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
NoToken = Annotated[bool, typer.Option("--no-token", help="On loopback, answer every local user.")]


def place(
    host: str, port: int, certificate: Path | None, key: Path | None, no_token: bool, as_json: bool
) -> "Place":
    from appliance.serving.listening import Place

    def ready(served: "Served") -> None:
        if as_json:
            print(json.dumps(served.model_dump()), flush=True)
        else:
            # A service's output goes to a log.
            shown = served.token if sys.stderr.isatty() else f"in keys/served-{served.model}.token"
            token = f" Callers send the bearer token {shown}" if served.token else ""
            say(f'The model "{served.model}" is at {served.url}, for Ollama and OpenAI clients.{token}')

    return Place(host, port, tls.context(certificate, key), not no_token, ready)


@contextmanager
def handling_text(as_json: bool) -> Iterator[None]:
    """For work that holds items, and may have to wait for an approval."""
    from appliance.serving.permit import AwaitingApproval
    from appliance.worker.leak_guards import forbid_core_dumps

    forbid_core_dumps()
    try:
        yield
    except AwaitingApproval as waiting:
        if as_json:
            show_json({"status": "awaiting_approval", "approval_id": waiting.approval_id})
        raise
