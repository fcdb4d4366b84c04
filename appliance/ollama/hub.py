"""Downloads a model from the Hugging Face hub into the cache folder."""

import re
from pathlib import Path

from appliance.schema.errors import ApplianceError, BadInput
from appliance.system.home import cache

HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(/(?P<file>(\w[\w.-]*/)*\w[\w.-]*\.gguf))?")

# Data only: a repository's code and pickles are never fetched.
_WANTED = re.compile(
    r"model[^/]*\.safetensors|[^/]+\.json|tokenizer\.model|chat_template\.jinja|\d+_Pooling/config\.json"
)


class Unavailable(BadInput):
    """The hub does not give this model, at least not now."""


def download(source: str) -> Path:
    """The folder of OWNER/MODEL, or the file OWNER/MODEL/FILE.gguf."""
    import huggingface_hub as hub

    match = HUB_NAME.fullmatch(source)
    assert match
    repository, folder = match["repository"], cache() / "hub"
    try:
        if match["file"]:
            return Path(hub.hf_hub_download(repository, match["file"], cache_dir=folder))
        # Unlike a file listing, this request has a time limit, so a silent firewall cannot hang it.
        found = hub.model_info(repository, timeout=30)
        files = [file.rfilename for file in found.siblings or ()]
        wanted = [file for file in files if _WANTED.fullmatch(file)]
        if not any(file.endswith(".safetensors") for file in wanted):
            raise BadInput(f"{repository} has no safetensors weights. {_instead(repository, files)}")
        # `snapshot_download` would list the files again, by a route that not every mirror has.
        paths = [
            hub.hf_hub_download(repository, file, revision=found.sha, cache_dir=folder) for file in wanted
        ]
        return next(Path(path).parent for path in paths if path.endswith(".safetensors"))
    except ApplianceError:
        raise
    except Exception as error:  # The hub's client has changed its HTTP library, and its errors, twice.
        if isinstance(error, OSError) and error.filename:
            raise
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise Unavailable(
                f"{source} is no file or folder here, and the Hugging Face hub does not give it "
                f"(HTTP {status}). Check the name. For a gated or private model, set HF_TOKEN."
            ) from None
        raise Unavailable(
            f"Cannot download {source} from the Hugging Face hub ({status or type(error).__name__}). "
            "Check the network, or copy the model's folder here and import that."
        ) from None


def _instead(repository: str, files: list[str]) -> str:
    if ggufs := [file for file in files if file.endswith(".gguf")]:
        return f"Name one of its {len(ggufs)} GGUF files, as in {repository}/{ggufs[0]}."
    return "Import a GGUF file of this model instead."
