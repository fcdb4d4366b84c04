"""The files of a model on disk."""

import json
from pathlib import Path
from typing import Any

from appliance.schema.errors import BadInput
from appliance.system.files import read_limited

MAX_JSON_BYTES = 128 * 2**20


def model_files(path: Path) -> dict[str, Path]:
    """The files that make up the model at `path`."""
    if not path.is_dir():
        return {"model.gguf": path}
    weights = sorted(path.glob("model*.safetensors")) or sorted(path.glob("*.safetensors"))
    patterns = ("*.json", "tokenizer.model", "chat_template.jinja", "*_Pooling/config.json")
    others = [file for pattern in patterns for file in sorted(path.glob(pattern))]
    return {file.relative_to(path).as_posix(): file for file in weights + others}


def json_object(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(read_limited(path, MAX_JSON_BYTES))
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise BadInput(f"{path} holds no JSON object. Download it again.")
    return document
