"""The models of `cluster.yaml`, found in an Ollama store on the admin host and held to their digests."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from appliance.cluster.topology.schema import Model
from appliance.schema.base import Frozen
from appliance.schema.errors import BadInput
from appliance.settings import settings
from appliance.system.files import file_digest, write_whole
from appliance.system.home import cache

_DEFAULT_PLACE = ("registry.ollama.ai", "library")


class Stored(Frozen):
    name: str
    digest: str
    """The SHA-256 of the manifest, which is what Ollama reports."""
    store: Path
    manifest: str
    blobs: tuple[str, ...]
    """These and the manifest are paths within the store."""


class _Pins(Frozen):
    format: Literal[1] = 1
    digests: dict[str, str] = {}


def usual_stores() -> list[Path]:
    """Where `ollama pull` and `appliance models import` put models."""
    chosen = [folder] if (folder := settings().ollama_models) else []
    service = Path("/usr/share/ollama/.ollama/models")
    return [*chosen, Path.home() / ".ollama" / "models", service, cache() / "ollama" / "models"]


def read_pins(path: Path) -> dict[str, str]:
    try:
        return _Pins.model_validate_json(path.read_bytes()).digests if path.exists() else {}
    except ValueError:
        raise BadInput(
            f"{path} is damaged or of a newer format. Upgrade, or delete it to pin anew."
        ) from None


def located(models: Sequence[Model], stores: Sequence[Path], pins_file: Path) -> list[Stored]:
    """A model that has no digest in the file is pinned to the one that it has now."""
    pins = read_pins(pins_file)
    found = [
        _located(model.name, model.digest or pins.get(model.name, ""), stores, f"models[{place}]")
        for place, model in enumerate(models)
    ]
    if (now := {one.name: one.digest for one in found}) != pins:
        write_whole(pins_file, _Pins(digests=now).model_dump_json(indent=2))
    return found


def _located(name: str, wanted: str, stores: Sequence[Path], key: str) -> Stored:
    *place, last = name.split("/")
    model, _, tag = last.partition(":")
    manifest = "/".join(["manifests", *_DEFAULT_PLACE[: 2 - len(place)], *place, model, tag or "latest"])
    held = {store: file_digest(store / manifest) for store in stores if os.access(store / manifest, os.R_OK)}
    if not held:
        raise BadInput(
            f'{key}: this machine has no model "{name}". Run `ollama pull {name}` here, or '
            f"`appliance models import`, or set OLLAMA_MODELS. It is not in {', '.join(map(str, stores))}."
        )
    for store, digest in held.items():
        if digest.startswith(wanted):
            return Stored(
                name=name, digest=digest, store=store, manifest=manifest, blobs=_blobs(store, manifest)
            )
    other = next(iter(held.values()))[:12]
    raise BadInput(
        f'{key}: "{name}" is pinned to {wanted[:12]}, and this machine has {other}. '
        f"To deploy that one, write `digest: {other}` there. Runs under way on the old one will fail."
    )


def _blobs(store: Path, manifest: str) -> tuple[str, ...]:
    try:
        parsed = json.loads((store / manifest).read_bytes())
        digests = [layer["digest"] for layer in (parsed["config"], *parsed["layers"])]
        blobs = tuple(f"blobs/{digest.replace(':', '-')}" for digest in digests)
    except (ValueError, KeyError, TypeError, AttributeError):
        blobs = ()
    whole = all(
        re.fullmatch(r"blobs/sha256-[0-9a-f]{64}", blob) and (store / blob).is_file() for blob in blobs
    )
    # A cloud model's manifest has a configuration and no layer.
    if len(blobs) < 2 or not whole:
        raise BadInput(f"{store / manifest} is not a whole local model. Pull or import it again.")
    return blobs
