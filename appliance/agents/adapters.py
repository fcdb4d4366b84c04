"""The weights that a LoRA adapter is trained on, and loading the result into Ollama.

From 0.34.1 Ollama makes no model with an adapter. So it gets whole weights, with the adapter merged in.
"""

import shutil
from pathlib import Path
from typing import Any

from appliance.ollama import hub
from appliance.ollama.checkpoint import read_checkpoint
from appliance.ollama.client import Client
from appliance.ollama.conversion import convertible
from appliance.ollama.library import create_model
from appliance.ollama.loader import KNOWN_NAMES, local_path
from appliance.ollama.model_files import json_object, model_files
from appliance.ollama.parameters import read_parameters
from appliance.schema.errors import BadInput
from appliance.schema.failure import Failed

_ARCHITECTURES = ("llama", "qwen2", "qwen3")
_SHAPE = {"block_count": "num_hidden_layers", "embedding_length": "hidden_size"}
_INHERITED = ("template", "system", "messages", "renderer", "parser", "license")


def base_weights(endpoint: str, model: str, source: str | None) -> Path:
    """The safetensors folder behind an Ollama model, downloaded if need be. Only its shape can be checked."""
    info = _shown(endpoint, model).get("model_info") or {}
    if (architecture := info.get("general.architecture")) not in _ARCHITECTURES:
        raise BadInput(
            f'"{model}" has the architecture {architecture}, and the appliance tunes only '
            f"{', '.join(_ARCHITECTURES)}. Tune another model."
        )
    source = source or next((repository for repository, name in KNOWN_NAMES.items() if name == model), None)
    if source is None:
        raise BadInput(
            f'Ollama\'s copy of "{model}" cannot be trained. Pass --weights with the safetensors folder '
            "that it was made from, or with its OWNER/MODEL on the Hugging Face hub."
        )
    folder = local_path(source) or hub.download(source)
    files = model_files(folder)
    if not ({"config.json", "tokenizer.json"} <= files.keys() and any(".safetensors" in f for f in files)):
        raise BadInput(f"{source} is no folder with config.json, tokenizer.json and safetensors weights.")
    config = json_object(folder / "config.json")
    for theirs, ours in _SHAPE.items():
        if (held := info.get(f"{architecture}.{theirs}")) != config.get(ours):
            raise BadInput(
                f'{source} does not hold the weights of "{model}": its {ours} is {config.get(ours)}, '
                f"and the model's is {held}. Pass the right --weights."
            )
    if not convertible(folder):
        raise BadInput(
            f"The appliance cannot write {source} as GGUF, so Ollama could not load it once tuned. "
            "Tune another model: docs/models.md lists those that it converts."
        )
    return folder


def add_tuned(endpoint: str, name: str, base: str, weights: Path, merged: Path) -> None:
    """Make the model `name` of the tensors in the folder `merged`.

    All else is the original's: the tokenizer in its folder `weights`, and the Modelfile of `base`.
    """
    for inside, file in model_files(weights).items():
        if ".safetensors" not in inside:
            shutil.copyfile(file, merged / inside)
    shown = _shown(endpoint, base)
    settings = {key: shown[key] for key in _INHERITED if shown.get(key)}
    if "{%" in settings.get("template", ""):
        # Ollama shows the weights' own Jinja template where it uses that, and the new weights hold it too.
        del settings["template"]
    settings["parameters"] = read_parameters(shown.get("parameters") or "")
    create_model(endpoint, name, read_checkpoint(merged, merged, "auto"), settings)


def _shown(endpoint: str, model: str) -> dict[str, Any]:
    try:
        with Client(endpoint, timeout=30) as client:
            return dict(client.describe("show", {"model": model}))
    except Failed as error:
        raise BadInput(
            f'Cannot read "{model}" at {endpoint}: {error.failure.advice}. '
            "If that is a gateway or a pool, pass --ollama with the address of Ollama itself."
        ) from None
