"""The models that an endpoint holds, and adding one."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from appliance.ollama.checkpoint import Checkpoint
from appliance.ollama.tokens import authorization
from appliance.ollama.wire import release
from appliance.schema.base import Frozen
from appliance.schema.errors import ApplianceError, BadInput
from appliance.schema.failure import Failure
from appliance.schema.grant import full_name
from appliance.system.http import direct_client


class HeldModel(Frozen):
    name: str
    digest: str
    family: str
    parameters: str
    quantization: str
    size_bytes: int
    remote: bool
    """The server forwards its prompts off site, so runs refuse it."""


def held_models(endpoint: str, grant: str | None = None, timeout: float = 30) -> list[HeldModel]:
    """The endpoint's models, by name. A gateway asks for a grant."""
    with _client(endpoint, timeout, grant) as client:
        reply = _checked(client.get("/api/tags"))
    try:
        return sorted(map(_held, reply.json()["models"] or ()), key=lambda model: model.name)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise BadInput(f"{endpoint} does not answer as Ollama does. Check the address.") from None


def held_model(endpoint: str, name: str) -> HeldModel | None:
    """The model that Ollama would take `name` for."""
    return next((one for one in held_models(endpoint) if full_name(one.name) == full_name(name)), None)


def create_model(endpoint: str, name: str, checkpoint: Checkpoint, settings: Mapping[str, Any]) -> None:
    """Upload the checkpoint and have Ollama make a model of it. `settings` are keys of /api/create."""
    body = {"model": name, "stream": False, **settings}
    if checkpoint.quantize != "none":
        body["quantize"] = checkpoint.quantize
    with _client(endpoint, timeout=None) as client:
        if checkpoint.quantize != "none" or "model.gguf" not in checkpoint.files:
            # A newer server would keep safetensors as they are, even where it cannot run them.
            version = _checked(client.get("/api/version")).json()["version"]
            if release(version) >= (0, 34, 1):
                raise BadInput(f"Ollama {version} neither converts nor quantizes. {_remedy(checkpoint)}")
        blobs = {inside: _upload(client, path) for inside, path in checkpoint.files.items()}
        reply = client.post("/api/create", json=body | {"files": blobs})
    _admitted(reply)
    if reply.is_error:
        raise BadInput(f'Ollama could not make "{name}": {_cause(reply)}. {_remedy(checkpoint)}')


def _remedy(checkpoint: Checkpoint) -> str:
    if "model.gguf" not in checkpoint.files:
        return (
            "The appliance cannot convert this kind of model either. Get it with `ollama pull`, or import "
            "a GGUF file of it, which llama.cpp's convert_hf_to_gguf.py writes."
        )
    if checkpoint.quantize != "none":
        return "Leave --quantize out, or import a GGUF file that llama.cpp's llama-quantize has made."
    return "Check that the model's files are whole."


def remove_model(endpoint: str, name: str, grant: str) -> None:
    """Ollama deletes the files that no other model shares. A model that is not there is no fault."""
    with _client(endpoint, timeout=60, grant=grant) as client:
        reply = client.request("DELETE", "/api/delete", json={"model": name})
    if reply.status_code != 404:
        _checked(reply)


def _held(entry: dict[str, Any]) -> HeldModel:
    details = entry.get("details") or {}
    return HeldModel(
        name=entry["name"],
        digest=entry["digest"],
        family=details.get("family", ""),
        parameters=details.get("parameter_size", ""),
        quantization=details.get("quantization_level", ""),
        size_bytes=entry.get("size", 0),
        remote=bool(entry.get("remote_host")) or entry["name"].endswith((":cloud", "-cloud")),
    )


def _upload(client: httpx.Client, path: Path) -> str:
    with path.open("rb") as file:
        blob = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        if client.head(f"/api/blobs/{blob}").is_error:
            file.seek(0)
            _checked(client.post(f"/api/blobs/{blob}", content=iter(lambda: file.read(1 << 20), b"")))
    return blob


@contextmanager
def _client(endpoint: str, timeout: float | None, grant: str | None = None) -> Iterator[httpx.Client]:
    try:
        with direct_client(endpoint, timeout, authorization(endpoint, grant)) as client:
            yield client
    except httpx.TransportError as error:
        raise ApplianceError(
            f"No answer from Ollama at {endpoint}: {error}. Start it, or run `appliance models serve`."
        ) from None


def _admitted(reply: httpx.Response) -> None:
    """A proxy's own words are left out, because they may quote the token."""
    if reply.status_code in (401, 403):
        raise ApplianceError(f"Cannot use {reply.url}: {Failure.DENIED.advice}.")


def _checked(reply: httpx.Response) -> httpx.Response:
    _admitted(reply)
    if not reply.is_success:
        raise ApplianceError(f"{reply.url} answered: {_cause(reply)}. Check that this is Ollama's address.")
    return reply


def _cause(reply: httpx.Response) -> str:
    try:
        return str(json.loads(reply.content)["error"])[:300]
    except (ValueError, KeyError, TypeError):
        return f"HTTP {reply.status_code}"
