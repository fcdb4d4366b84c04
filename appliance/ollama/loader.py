"""Loads a model into Ollama from the Hugging Face hub, a safetensors folder or a GGUF file."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from appliance.ollama import hub
from appliance.ollama.checkpoint import Checkpoint, read_checkpoint
from appliance.ollama.library import create_model, held_model
from appliance.ollama.model_files import model_files
from appliance.schema.base import digest
from appliance.schema.errors import BadInput
from appliance.settings import expanded
from appliance.system.files import write_whole
from appliance.system.home import cache

QUANTIZATIONS = ("auto", "none", "q8_0", "q4_K_M", "q4_K_S")

KNOWN_NAMES = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "smollm2:135m",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "smollm2:360m",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "smollm2:1.7b",
    "sentence-transformers/all-MiniLM-L6-v2": "all-minilm",
}
"""Hub models that take the name they have in Ollama's library."""

_NAME = re.compile(r"(\w[\w-]{0,79}/)?\w[\w.-]{0,79}(:\w[\w.-]{0,79})?", re.ASCII)


def import_model(
    endpoint: str,
    source: str | Path,
    name: str | None = None,
    quantize: str = "auto",
    say: Callable[[str], None] = lambda _: None,
    replace: bool = False,
) -> str:
    """Load `source` and return its name on the endpoint. The same import again changes nothing.

    Another model of the same name is kept, and the import refused, unless `replace` is set.
    """
    path = local_path(str(source))
    name = _checked_name(name or _default_name(str(source), path))
    quantize = _checked_quantization(quantize)
    recipe = [_fingerprint(path) if path else str(source), quantize]

    if not replace and (held := held_model(endpoint, name)):
        if _receipt(recipe, held.digest).exists():
            return name
        raise BadInput(
            f'{endpoint} already has a model "{name}" that this import did not make. '
            "Choose another --name, or pass --replace."
        )

    if path is None:
        say(f"Downloading {source} from the Hugging Face hub")
        path = hub.download(str(source))
    say(f"Loading {source} into Ollama as {name}")
    with scratch_folder() as scratch:
        checkpoint = read_checkpoint(path, scratch, quantize)
        create_model(endpoint, name, checkpoint, _chat_settings(checkpoint, say))
    if made := held_model(endpoint, name):
        write_whole(_receipt(recipe, made.digest), name)
    return name


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Room for a model's weights. The system's temporary folder is often held in memory."""
    cache().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache(), prefix="converting-") as scratch:
        yield Path(scratch)


def local_path(source: str) -> Path | None:
    path = expanded(source)
    if source and path.exists():
        return path.resolve()
    match = hub.HUB_NAME.fullmatch(source)
    if match and not match["repository"].endswith(".gguf"):
        return None
    raise BadInput(
        f'"{source}" is no file or folder, and no hub name of the form OWNER/MODEL. '
        "For a model from Ollama's own library, use `ollama pull`."
    )


def _default_name(source: str, path: Path | None) -> str:
    if path is None and source in KNOWN_NAMES:
        return KNOWN_NAMES[source]
    last = Path(source).absolute().name.lower().removesuffix(".gguf")
    return re.sub(r"[^a-z0-9_.-]+", "-", last).strip(".-")[:80]


def _checked_name(name: str) -> str:
    if not _NAME.fullmatch(name) or name.lower().endswith((":cloud", "-cloud")):
        raise BadInput(
            f'"{name}" cannot name a local model. Pass a --name of letters, digits, "_", "." and "-", '
            'with an optional :TAG, that does not end in "cloud".'
        )
    return name


def _checked_quantization(quantize: str) -> str:
    for known in QUANTIZATIONS:
        if known.lower() == quantize.lower():
            return known
    raise BadInput(f'"{quantize}" is no quantization. Choose from {", ".join(QUANTIZATIONS)}.')


def _fingerprint(path: Path) -> list[object]:
    return [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in model_files(path).values()]


def _receipt(recipe: object, model_digest: str) -> Path:
    """A file that exists if this recipe once gave the model with this digest."""
    return cache() / "imports" / digest([recipe, model_digest])


def _chat_settings(checkpoint: Checkpoint, say: Callable[[str], None]) -> dict[str, Any]:
    from appliance.ollama.chat_format import PLAIN, chat_format

    if checkpoint.embeds:
        return {}
    if not checkpoint.jinja:
        say('This model has no chat template. It will be asked to continue "Input: ... Output:".')
    found = chat_format(checkpoint.jinja, checkpoint.bos, checkpoint.eos) if checkpoint.jinja else PLAIN
    if found is None:
        say(
            "This model's chat template cannot be translated, so Ollama guesses one. "
            "Check it with `ollama show --template` before you trust a score."
        )
        return {}
    return {"template": found.go_template, "parameters": {"stop": list(found.stop)}}
