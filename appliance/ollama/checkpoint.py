"""Reads a safetensors folder or a GGUF file into what Ollama needs to make a model of it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from appliance.ollama.model_files import MAX_JSON_BYTES, json_object, model_files
from appliance.schema.errors import BadInput
from appliance.system.files import read_limited


@dataclass(frozen=True)
class Checkpoint:
    files: dict[str, Path]
    """By the name under which Ollama gets each."""
    embeds: bool
    quantized: bool = False
    quantize: str = "none"
    """What is left for Ollama to do."""
    jinja: str = ""
    """The chat template, if there is one."""
    bos: str = ""
    """Empty where the tokenizer adds this token itself."""
    eos: str = ""


def read_checkpoint(path: Path, scratch: Path, quantize: str = "none") -> Checkpoint:
    """The model at `path`. One that the appliance can convert is written into the folder `scratch`.

    `auto` gives 8 bits to a chat model's safetensors, and leaves all else as it is.
    """
    from appliance.ollama.conversion import convert

    if not path.is_dir():
        checkpoint = _gguf(path)
        if checkpoint.quantized and quantize not in ("auto", "none"):
            raise BadInput("This GGUF file is quantized already. Leave --quantize out.")
        return checkpoint if quantize == "auto" else replace(checkpoint, quantize=quantize)

    checkpoint, target = _folder(path), scratch / "model.gguf"
    if quantize == "auto":
        quantize = "none" if checkpoint.embeds else "q8_0"
    if convert(path, target, eight_bit=quantize == "q8_0"):
        checkpoint = _gguf(target)
    return checkpoint if checkpoint.quantized else replace(checkpoint, quantize=quantize)


def _folder(path: Path) -> Checkpoint:
    files = model_files(path)
    weights = [file for file in files.values() if file.suffix == ".safetensors"]
    if not weights or "config.json" not in files:
        missing = "config.json" if weights else ".safetensors file"
        raise BadInput(f"{path} has no {missing}. Give a model's whole folder, or a GGUF file.")
    if not files.keys() & {"tokenizer.json", "tokenizer.model"}:
        raise BadInput(f"{path} has no tokenizer.json. Copy it there from the model's repository.")
    _check_weights(weights)
    if "Bert" in str(json_object(path / "config.json").get("architectures")):
        if "modules.json" not in files:
            raise BadInput(
                f"{path} has no modules.json, so nothing says how to pool its embeddings. "
                "Import a sentence-transformers model."
            )
        return Checkpoint(files, embeds=True)

    tokenizer = json_object(path / "tokenizer_config.json") if "tokenizer_config.json" in files else {}
    jinja = tokenizer.get("chat_template")
    if "chat_template.jinja" in files:
        jinja = read_limited(path / "chat_template.jinja", MAX_JSON_BYTES).decode(errors="replace")
    elif isinstance(jinja, list):
        jinja = next(
            (t.get("template") for t in jinja if isinstance(t, dict) and t.get("name") == "default"), ""
        )
    bos = "" if tokenizer.get("add_bos_token") else _token(tokenizer.get("bos_token"))
    return Checkpoint(files, False, jinja=str(jinja or ""), bos=bos, eos=_token(tokenizer.get("eos_token")))


def _check_weights(weights: list[Path]) -> None:
    from safetensors import SafetensorError, safe_open

    for file in weights:
        try:
            safe_open(file, framework="numpy")
        except SafetensorError:
            raise BadInput(
                f"{file} is cut short, or is no safetensors file (a Git LFS pointer?). Download it again."
            ) from None


def _gguf(path: Path) -> Checkpoint:
    from gguf import GGUFReader, LlamaFileType

    try:
        fields = GGUFReader(path).fields
    except (ValueError, LookupError, OverflowError, RecursionError):
        raise BadInput(
            f"{path} is not a whole GGUF file. Give a GGUF file, or the folder of a safetensors model."
        ) from None

    def value(key: str, default: Any = None) -> Any:
        return fields[key].contents() if key in fields else default

    def token(kind: str) -> str:
        index, tokens = value(f"tokenizer.ggml.{kind}_token_id"), fields.get("tokenizer.ggml.tokens")
        return str(tokens.contents(index)) if tokens and index in range(len(tokens.data)) else ""

    if value("split.count", 1) > 1:
        raise BadInput(f"{path} is one part of a split model. Join the parts with llama-gguf-split --merge.")
    whole = (LlamaFileType.ALL_F32, LlamaFileType.MOSTLY_F16, LlamaFileType.MOSTLY_BF16)
    return Checkpoint(
        model_files(path),
        embeds=f"{value('general.architecture')}.pooling_type" in fields,
        quantized=value("general.file_type") not in whole,
        jinja=str(value("tokenizer.chat_template", "")),
        bos="" if value("tokenizer.ggml.add_bos_token", True) else token("bos"),
        eos=token("eos"),
    )


def _token(entry: object) -> str:
    return str((entry.get("content") if isinstance(entry, dict) else entry) or "")
