"""`appliance models`."""

import sys
from typing import Annotated

import typer

from appliance.api.backend import call, server_url
from appliance.cli.output import AsJson, say, show, show_json, show_table

app = typer.Typer()

_Endpoint = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Default: the Ollama running here, or else the appliance's own."),
]


@app.command("list")
def list_(endpoint: _Endpoint = None, as_json: AsJson = False) -> None:
    """List the models that an Ollama holds."""
    from appliance.ollama.library import held_models
    from appliance.ollama.server import any_ollama

    if server_url():
        from appliance.runs.plan import allowlist

        models = call(allowlist.models, endpoint=endpoint)
    else:
        with any_ollama(endpoint, say) as url:
            models = held_models(url)
    if as_json:
        show_json(models)
        return
    rows = [
        (
            model.name,
            model.family or None,
            model.parameters or None,
            model.quantization or None,
            "off site" if model.remote else f"{model.size_bytes / 1e6:,.0f} MB",
            model.digest[:12],
        )
        for model in models
    ]
    header = ("name", "family", "parameters", "quantization", "size", "digest")
    show_table(header, rows, "No models yet. Load one with `appliance models import`.")


@app.command("import")
def import_(
    source: Annotated[
        str, typer.Argument(help="OWNER/MODEL on the Hugging Face hub, a safetensors folder or a GGUF file.")
    ],
    name: Annotated[str | None, typer.Option(help="Its name in Ollama. Default: after the source.")] = None,
    quantize: Annotated[
        str, typer.Option(help="auto (q8_0 for a chat model's safetensors), none, q8_0, q4_K_M or q4_K_S.")
    ] = "auto",
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite a model of that name.")] = False,
    endpoint: _Endpoint = None,
    as_json: AsJson = False,
) -> None:
    """Load a model into Ollama."""
    from appliance.ollama.library import held_model
    from appliance.ollama.loader import import_model
    from appliance.ollama.server import any_ollama, running_ollama

    if server_url():
        say("This talks to Ollama itself, from this machine, and not through the server.")
    with any_ollama(endpoint, say) as url:
        name = import_model(url, source, name, quantize, say, replace)
        model = held_model(url, name)
    if as_json:
        show_json(model)
    elif endpoint or running_ollama():
        show(f"{name} is ready. In a spec: model: ollama://{name}@{url}")
    else:
        show(
            f"{name} is ready. Start Ollama with `appliance models serve`, and in a spec write model: {name}"
        )


@app.command()
def token(
    endpoint: Annotated[
        str | None, typer.Argument(metavar="[URL]", help="With none, list the endpoints that have one.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Forget the endpoint's token.")] = False,
) -> None:
    """Keep a bearer token, typed or piped in, for an Ollama behind a proxy."""
    from getpass import getpass

    from appliance.ollama import tokens
    from appliance.ollama.server import checked_endpoint

    if endpoint is None and not remove:
        show_table(("endpoint",), [(one,) for one in tokens.endpoints()], "No tokens are kept here.")
        return
    url = checked_endpoint(endpoint or "", "URL")
    if server_url():
        say("This is for this machine alone. Run it on the server and on its workers too.")
    if remove:
        tokens.keep(url, None)
        show(f"The token for {url} is removed.")
        return
    given = (
        getpass("Token: ")
        if sys.stdin.isatty()
        else sys.stdin.buffer.read(10_000).decode("utf-8-sig", "replace")
    )
    tokens.keep(url, given.strip().removeprefix("Bearer "))
    show(f"Requests to {url} now carry the token.")
    if url.startswith("http:"):
        say("Without https, whoever can read the network on the way there can read the token.")


@app.command()
def serve(port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 11434) -> None:
    """Run an Ollama in the foreground, installing it first if need be."""
    from contextlib import suppress

    from appliance.ollama import server

    with suppress(KeyboardInterrupt):
        server.serve(port, say)
