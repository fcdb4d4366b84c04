"""Writes a safetensors folder as one GGUF file, which every Ollama takes. From 0.34.1 it converts none."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from appliance.ollama.conversion.bert import bert
from appliance.ollama.conversion.folder import read_folder
from appliance.ollama.conversion.gpt2 import gpt2
from appliance.ollama.conversion.llama import llama
from appliance.ollama.conversion.writer import Model, write_gguf
from appliance.schema.errors import BadInput

_ARCHITECTURES = {"bert": bert, "gpt2": gpt2, "llama": llama, "qwen2": llama, "qwen3": llama}
"""By `model_type`. Each gives None for a variant that it would not reproduce."""


def convertible(path: Path) -> bool:
    with _explained(path):
        return _model(path) is not None


def convert(path: Path, target: Path, eight_bit: bool) -> bool:
    """Write the folder's model to `target`. False, with nothing written, if it is of a kind unknown here."""
    with _explained(path):
        if model := _model(path):
            write_gguf(model, target, eight_bit)
    return model is not None


def _model(path: Path) -> Model | None:
    folder = read_folder(path)
    build = _ARCHITECTURES.get(folder.config.get("model_type", ""))
    return build(folder) if build and "quantization_config" not in folder.config else None


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, struct.error) as error:
        raise BadInput(
            f"{path} is not the model that its config.json describes ({error!r}). "
            "Download it again, or import a GGUF file of it."
        ) from None
